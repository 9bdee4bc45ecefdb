# Airflow and Great Expectations do not install on Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-lowest test-platforms lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	@$(PYTHON) -c '' || { echo 'Install $(PYTHON), or name it with PYTHON=...' >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/drift-tasks demo

# These would take CI past its time, and `test-platforms` runs them.
PLATFORM_TESTS := tests/airflow/test_celery.py tests/airflow/test_clouds.py tests/platforms/test_stores.py \
	tests/platforms/test_dialects.py

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadscope $(addprefix --ignore=,$(PLATFORM_TESTS))

# Airflow 3.2.1 and every floor of pyproject.toml, with what else was newest on the day of that release.
# Great Expectations came to Python 3.14 later.
test-lowest: .venv/lowest/.installed
	.venv/lowest/bin/pytest tests/airflow $(addprefix --ignore=,$(PLATFORM_TESTS))

FLOORS := import re, tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*(re.sub(',.*', '', d).replace('>=', '==') for d in project['dependencies']))

.venv/lowest/.installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --compile-bytecode --exclude-newer 2026-04-23 \
		--exclude-newer-package great-expectations=2027-01-01 \
		--editable '.[postgres,s3]' $$($(BIN)/python -c "$(FLOORS)") \
		apache-airflow-providers-openlineage duckdb hypothesis pytest
	touch $@

# Celery, GCS, Azure and the cloud warehouses, beside their newest providers. It needs Node.js 26, Redis,
# PostgreSQL and MariaDB.
test-platforms: .venv/platforms/.installed .venv/azurite/node_modules/.bin/azurite-blob
	.venv/platforms/bin/pytest $(PLATFORM_TESTS)

.venv/platforms/.installed: $(INSTALLED) tests/platforms/requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	@# MySQL's provider has a second driver, which needs no compiler.
	echo mysqlclient > $(@D)/excluded.txt
	$(BIN)/uv pip install --quiet --python $(@D) --editable '.[postgres,s3]' --excludes $(@D)/excluded.txt \
		--requirements tests/platforms/requirements.txt
	touch $@

.venv/azurite/node_modules/.bin/azurite-blob:
	npm install --silent --prefix .venv/azurite azurite@3.38.0

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins what is installed now; run it after changing a dependency.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable --exclude pip --exclude setuptools > constraints.txt

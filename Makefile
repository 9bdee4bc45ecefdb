# The first of these that runs. A version manager may offer a name that does not.
PYTHON ?= $(shell for python in python3.11 python3.12 python3.13 python3; do \
	$$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-lowest test-platforms lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(or $(PYTHON),$(error Install Python 3.11, 3.12 or 3.13, or name it with PYTHON=...)) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/drift-tasks demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadscope

# Airflow 3.2.1 and every floor of pyproject.toml, with what else was newest on the day of that release.
test-lowest: .venv/lowest/.installed
	.venv/lowest/bin/pytest tests/airflow --ignore tests/airflow/test_platforms.py

.venv/lowest/.installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --exclude-newer 2026-04-23 --editable '.[postgres,s3]' \
		$$($(BIN)/python -c "$(FLOORS)") apache-airflow-providers-celery[redis] \
		apache-airflow-providers-openlineage duckdb hypothesis pytest
	touch $@

FLOORS := import re, tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*(re.sub(',.*', '', d).replace('>=', '==') for d in project['dependencies']))

# The newest providers of the cloud platforms, with their real hooks and SQL dialects.
test-platforms: .venv/platforms/.installed
	.venv/platforms/bin/pytest tests/airflow/test_platforms.py

.venv/platforms/.installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --editable '.[postgres,s3]' hypothesis pytest \
		'apache-airflow-providers-snowflake>=6.20' apache-airflow-providers-google \
		'apache-airflow-providers-databricks[sqlalchemy]' apache-airflow-providers-celery \
		apache-airflow-providers-microsoft-azure gcp-storage-emulator
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins what is installed now; run it after changing a dependency.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable --exclude pip --exclude setuptools > constraints.txt

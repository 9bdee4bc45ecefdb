"""The manual's examples run, its links lead somewhere, and its list of settings is the model's."""

import doctest
import importlib
import os
import re
import shlex
import shutil
from pathlib import Path

import duckdb
import pytest

import drift_tasks as dt
from drift_tasks import cli, settings
from drift_tasks.simulation import SimulationSettings, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Python, SQL and `drift-tasks` commands, in order. A fence with a title needs more than we have here."""
    return re.findall(r"^```(python|sql|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for name in ("events.csv", "events.parquet"):
        write(folder / name, SimulationSettings(cases=3000, drifts=2))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, sample_folder, tmp_path, monkeypatch):
    shutil.copytree(sample_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "AIRFLOW_HOME", str(tmp_path / "airflow"))
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sql":
            if not Path("out").exists():
                dt.audit("events.parquet", "out")
            duckdb.connect().execute(code).fetchall()
        else:
            for command in re.findall(r"^drift-tasks (?!demo)(.*)", code.replace("\\\n", ""), re.MULTILINE):
                assert cli.main(shlex.split(command, comments=True)) in (0, cli.FINDING), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_setting_is_listed_with_its_meaning():
    page = (ROOT / "docs" / "settings.md").read_text()
    groups = (
        settings.AuditSettings,
        settings.StagingSettings,
        settings.BaselineSettings,
        settings.PagingSettings,
    )
    fields = {name: field for group in groups for name, field in group.model_fields.items()}
    listed = dict(re.findall(r"^\| `(\w+)` \|[^|]*\| (.*) \|$", page, re.MULTILINE))
    assert listed == {name: field.description for name, field in fields.items()}


def test_examples_in_docstrings_run():
    files = [path for path in (ROOT / "drift_tasks").rglob("*.py") if ">>>" in path.read_text()]
    names = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for path in files
    ]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert outcomes
    assert all(outcome.attempted and not outcome.failed for outcome in outcomes)

import os
import shutil

import pyarrow as pa
import pytest

import drift_tasks as dt
from drift_tasks.simulation import SimulationSettings, simulate
from tests.report.runs import NAMES, SECRET, events

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    return lambda source, **options: dt.audit(source, tmp_path_factory.mktemp("out"), **options).tables()


@pytest.fixture(scope="session")
def loans(audited):
    """Two gradual drifts, each of which adds or removes an activity."""
    settings = SimulationSettings(cases=3000, drifts=2, transition="linear", transition_cases=300)
    return audited(simulate(settings).to_arrow(), name="loans")


@pytest.fixture(scope="session")
def hostile(audited):
    """Markup in every name. One stream has an episode and a drift; one row is unusable."""
    a, b, c, d = NAMES
    old, new = [[a, c]] * 300, [[a, b, c]] * 400
    table = events({a: [*old, *[[a, d, c]] * 40, *old, *new], d: [[a, c]] * 1040})
    unusable = pa.Table.from_pylist([{"tenant": a, "case_id": f"{SECRET}1", "activity": b}], table.schema)
    return audited(pa.concat_tables([table, unusable]), name=b, by="tenant", tolerance=0.01)


@pytest.fixture(scope="session")
def screening(tmp_path_factory):
    a, b, c, _ = NAMES
    rules = dt.Specification.of([dt.Rule("Precedence", a, c), dt.Rule("Absence", b, n=1)])
    table = events({"all": [[a, c]] * 50 + [[c, b], [a, b, c], [a, b, c]] + [[a, c]] * 47})
    return dt.screen(table, rules, tmp_path_factory.mktemp("out"), name="sessions").tables()


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)

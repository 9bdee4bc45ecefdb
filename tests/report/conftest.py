import os
import shutil

import pyarrow as pa
import pytest

import drift_tasks as dt
from drift_tasks.simulation import SimulationSettings, simulate
from tests.report.runs import NAMES, SECRET, events, with_rows, with_shifts, with_values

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
def shifted(audited):
    """Forty days without a drift, with the shifts of `with_shifts`."""
    return with_values(with_shifts(audited(events({"all": ["ab"] * 960}))), "streams", verdict="shifted")


@pytest.fixture(scope="session")
def crowded(loans):
    """The loans' drifts with a wait on every step, and all other kinds of finding."""
    waits = [
        {"regime": regime, "measure": "wait", "activity": f"Step {step}", "n": 50}
        | {"median_seconds": 3600.0 * step * (1 + regime), "p90_seconds": 86_400.0 * step}
        for regime in range(3)
        for step in range(1, 9)
    ]
    return with_values(with_rows(with_shifts(loans), "waits", *waits), "relations", wait_seconds=2700.0)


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

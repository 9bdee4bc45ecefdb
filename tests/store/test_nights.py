"""Whole audits, night after night, over a simulated log whose newest cases are still running."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import drift_tasks as dt
from drift_tasks.log.arrays import to_micros
from drift_tasks.simulation import SimulationSettings, simulate
from tests.store.staged import alert_of, column, comparable, day, ledger

NIGHTS = range(21, 51)


def simulated(drifts, **options):
    """150 cases a day that take a day each. A drift comes on day 30 and has left the window by day 51."""
    settings = {"cases": 9000, "start": day(0), "period": "60d", "in_flight": 150, "noise": 0.02} | options
    return simulate(SimulationSettings.parse(drifts=drifts, **settings))


def audit(events, out, night, **options):
    return dt.audit(events, out, **{"name": "loans", "as_of": day(night), "lookback": "21d"} | options)


def night_with_200_new_cases(simulation):
    finished = np.sort(simulation.log.end_times[simulation.drifts[0].start :])[199]
    return next(night for night in NIGHTS if to_micros(day(night)) >= finished)


@pytest.fixture(scope="module")
def drifting():
    return simulated(1)


@pytest.fixture(scope="module")
def month(drifting, tmp_path_factory):
    """Each night's run and alert."""
    out, events = tmp_path_factory.mktemp("month"), drifting.to_arrow()
    return {night: (run := audit(events, out, night), alert_of(run)) for night in NIGHTS}


def alerted(month):
    return [night for night, (_, alert) in month.items() if alert]


def test_one_drift_gives_one_alert_in_time(drifting, month):
    (night,) = alerted(month)
    run, alert = month[night]
    assert drifting.log.start_times[drifting.drifts[0].start] < to_micros(day(night))
    assert night <= night_with_200_new_cases(drifting) + 3
    assert alert.counts == {"drift": 1}
    assert any(activity in alert.text for activity in drifting.changed_activities[0])
    assert all(column(run, "streams", "n_pending")[0] > 0 for run, _ in month.values())
    assert [(entry["first_run"], entry["withdrawn_by"]) for entry in ledger(run)] == [(run.run_id, None)]


def test_a_rerun_of_the_night_of_the_alert_sends_nothing(drifting, month):
    (night,) = alerted(month)
    before = comparable(month[night][0])
    rerun = audit(drifting.to_arrow(), month[night][0].out, night)
    assert comparable(rerun) | {"findings": None} == before | {"findings": None}
    assert rerun.n_new["drift"] == 1
    assert alert_of(rerun) is None


def test_a_backfill_in_any_order_gives_the_same_drifts_under_one_id(drifting, month, tmp_path):
    nights, n_alerts = random.Random(0).sample(NIGHTS, 15), 0
    for night in nights:
        run = audit(drifting.to_arrow(), tmp_path, night)
        n_alerts += alert_of(run) is not None
        assert run.table("drifts").drop_columns("is_new") == month[night][0].table("drifts").drop_columns(
            "is_new"
        )
    assert n_alerts == len(ledger(run)) == 1


def test_two_audits_of_one_night_may_race(drifting, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: audit(drifting.to_arrow(), tmp_path / "raced", 35), range(2)))
    assert comparable(runs[0]) == comparable(audit(drifting.to_arrow(), tmp_path / "clean", 35))
    assert sum(alert_of(run) is not None for run in runs) == 1
    assert not list((tmp_path / "raced" / "_staging").iterdir())


def test_no_drift_gives_no_alert(tmp_path):
    events = simulated(0, seed=1).to_arrow()
    for night in NIGHTS:
        run = audit(events, tmp_path, night)
        assert (column(run, "streams", "verdict"), alert_of(run)) == (["stable"], None)


def test_a_feed_that_dies_is_told_once_and_never_stable(tmp_path):
    events = simulated(0, cases=2000, period="20d", in_flight=5).to_arrow()
    runs = [audit(events, tmp_path, night) for night in (19, 22, 40, 45, 46)]
    assert [column(run, "streams", "verdict") for run in runs] == [["stable"]] + [["silent"]] * 4
    assert (runs[-1].n_cases, alert_of(runs[-1]).counts) == (0, {"silence": 1})


def test_late_rows_are_taken_in_by_the_next_run(drifting, tmp_path):
    events = drifting.to_arrow()
    loaded = events.filter(pc.less(events["timestamp"], day(22) - timedelta(hours=40)))
    assert column(audit(loaded, tmp_path, 22), "streams", "verdict") == ["silent"]
    run = audit(events, tmp_path, 23)
    assert column(run, "streams", "verdict") == ["stable"]
    assert run.n_events == audit(events, tmp_path / "clean", 23).n_events


def test_odd_names_and_a_tiny_stream_stop_nothing(drifting, tmp_path):
    events = drifting.to_arrow()
    numbers = pc.cast(events["case_id"], pa.int64()).to_numpy()
    tenants = np.where(numbers < 3, "a/b", np.where(numbers % 2, "../x", "o'brien"))
    events, out = events.append_column("tenant", pa.array(tenants)), tmp_path / "out"
    run = audit(events, out, 50, name="../o'brien", by="tenant", lookback=None, export_models=True)
    verdicts = dict(zip(column(run, "streams", "stream"), column(run, "streams", "verdict"), strict=True))
    assert verdicts == {"../x": "drifted", "a/b": "too_few_cases", "o'brien": "drifted"}
    assert list(tmp_path.iterdir()) == [out]
    models = [ElementTree.parse(file) for file in (out / "models" / run.run_id).iterdir()]
    assert len(models) == 2 * len(run.table("regimes"))
    assert "../x" in run._repr_html_()

"""Time, volume, resources and data."""

import gc
import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drift_tasks as dt
from drift_tasks.log.sampling import thinned
from drift_tasks.measures.kinds import Key, Moved
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.volume import Arrivals
from drift_tasks.simulation import Strike, office
from tests.calendar.support import STRUCK, alerts, day, quiet_office, seen


def causes(found):
    return [shift for shift in found.shifts if shift.cause_id is None]


@pytest.mark.parametrize(
    ("strike", "night", "facts", "ratio"),
    [
        (Strike("wait", STRUCK), 75, {"measure": "wait", "activity": "Receive payment"}, 1.8),
        (Strike("wait", STRUCK, size=0.5), 75, {"measure": "wait", "activity": "Receive payment"}, 0.5),
        (Strike("service", STRUCK, size=1.3), 80, {"measure": "service", "activity": "Approve"}, 1.3),
        (Strike("arrivals", STRUCK), 75, {"perspective": "volume"}, 1.6),
        (Strike("arrivals", STRUCK, size=0.55), 75, {"perspective": "volume"}, 0.55),
        (Strike("mix", STRUCK), 75, {"perspective": "data", "value": "partner"}, 0.35 / 0.15),
        (Strike("amount", STRUCK), 75, {"perspective": "data", "attribute": "amount"}, 1.5),
        (
            Strike("robot", STRUCK),
            68,
            {"perspective": "resource", "activity": "Review", "value": "robot"},
            None,
        ),
    ],
)
def test_a_shift_has_its_subject_date_and_size(strike, night, facts, ratio):
    found = seen(office(night, [strike], seed=5), night, attributes="auto")
    (shift,) = causes(found)
    assert (found.verdict, shift.segment) == ("shifted", "{}")
    assert asdict(shift).items() >= facts.items()
    assert abs(shift.changed_at - day(STRUCK)) <= timedelta(days=3)
    assert shift.after == (
        pytest.approx(ratio * shift.before, rel=0.2) if ratio else pytest.approx(0.4, abs=0.1)
    )


@pytest.mark.parametrize("load", [0.75, 0.9])
def test_a_steady_office_raises_nothing(load):
    assert alerts(office(120, seed=7, load=load), first=60, every="2d", attributes="auto") == []


def test_a_surge_and_its_queues_are_one_alert():
    events = office(88, [Strike("arrivals", STRUCK)], seed=5)
    (alert,) = alerts(events)
    assert alert["summary"].startswith("Arrivals rose")
    surge, *queues = sorted(seen(events, 88).shifts, key=lambda shift: shift.cause_id is not None)
    assert {(queue.perspective, queue.cause_id) for queue in queues} == {("time", surge.shift_id)}


def test_a_holiday_is_one_finding_that_ends():
    (alert,) = alerts(office(90, [Strike("arrivals", 63, size=0.15, until=70)], seed=5), first=63)
    assert (alert["perspective"], alert["status"]) == ("volume", "ended")


def arriving(counts, seed=0):
    days = np.repeat(np.arange(len(counts)), np.random.default_rng(seed).poisson(counts))
    starts = day(0) + pd.to_timedelta(days + np.random.default_rng(seed).random(len(days)), unit="D")
    return pd.DataFrame({"case": np.arange(len(days)), "activity": "a", "timestamp": starts})


def test_steady_growth_is_no_shift():
    assert alerts(arriving(100 * 1.015 ** np.arange(110)), first=60, every="3d") == []


def test_arrivals_that_rise_from_none_are_told_in_full_from_a_sample():
    log = dt.read_log(arriving(np.repeat([100, 0, 100], 30)))
    periods = Periods.of(log, int(log.start_times.min()), int(log.end_times.max()))
    steps = Steps.of(thinned(log, 0.25), periods, 0.25)
    moved = Moved(
        Key(0, 0), periods.window(Window(31, 60, 89)), (0, 1e-6), 1, steps, steps, steps.visits(EDGE)
    )
    reading = Arrivals.fit(steps).describe(moved)
    assert (reading.before, reading.after) == (0, pytest.approx(100, rel=0.1))


def test_a_weekend_that_closes_is_told_as_such():
    numbers = np.arange(100)
    counts = np.where(numbers < 63, 50, np.array([150, 50, 50, 50, 50, 0, 0])[numbers % 7])
    (shift,) = dt.detect(dt.read_log(arriving(counts))).shifts
    assert shift.summary.startswith("Arrivals at weekends fell")


def test_a_change_that_the_total_hides_is_found_within_its_segment():
    strikes = [Strike("wait", STRUCK, size=2, segment={"region": "west"})]
    events = office(90, strikes, seed=5)
    assert seen(events, 90).verdict == "stable"
    (shift,) = causes(seen(events, 90, attributes="auto"))
    assert (shift.activity, json.loads(shift.segment)) == ("Receive payment", {"region": "west"})


def test_another_mix_is_not_a_change_within_a_segment():
    slow_partners = Strike("wait", 0, size=4, segment={"channel": "partner"})
    found = seen(office(90, [slow_partners, Strike("mix", STRUCK, size=0.5)], seed=5), 90, attributes="auto")
    (mix,) = causes(found)
    (wait,) = (shift for shift in found.shifts if shift.activity == "Receive payment")
    assert (mix.attribute, wait.cause_id, wait.segment) == ("channel", mix.shift_id, "{}")
    assert "another mix of channel" in wait.summary


def test_a_numeric_range_is_a_segment():
    events = office(90, [Strike("new_step", STRUCK, size=1)], seed=5).to_pandas()
    (drift,) = seen(events[(events.activity != "Check fraud") | (events.amount > 420)], 90, attributes="auto")
    ((column, (low, _)),) = json.loads(drift.segment).items()
    assert (column, low) == ("amount", pytest.approx(420, rel=0.1))


def test_an_audit_publishes_shifts_with_their_series_and_waits(tmp_path):
    events = office(80, [Strike("wait", STRUCK)], seed=5)
    one, many = (
        dt.audit(events, tmp_path / str(n), lookback="60d", partitions=n, attributes="auto") for n in (1, 7)
    )
    for name in ("shifts", "series", "waits"):
        assert one.table(name) == many.table(name)
    (shift,) = one.table("shifts").to_pylist()
    series, waits = one.to_pandas("series"), one.to_pandas("waits").set_index(["measure", "activity"])
    assert set(series.finding_id) == {shift["shift_id"]}
    assert series.value[series.time < shift["changed_at"]].median() == pytest.approx(86_400, rel=0.1)
    assert waits.median_seconds["wait", "Deliver"] == pytest.approx(86_400, rel=0.1)


def test_a_stream_says_what_it_could_see_or_why_it_cannot_judge():
    assert 0.05 < seen(quiet_office(), 90).detectable_share < 0.15
    thin = seen(office(90, seed=5, per_day=0.3), 90)
    assert thin.verdict == "too_few_cases"
    assert "Set a lookback longer than 60 days" in thin.reason


def test_a_busy_log_of_a_few_hours_is_watched_by_minutes():
    random, n = np.random.default_rng(0), 6000
    starts = np.sort(random.uniform(0, 4 * 3600, n))
    ends = starts + random.lognormal(0, 0.5, n) * np.where(starts > 3 * 3600, 3, 1)
    times = day(0) + pd.to_timedelta(np.append(starts, ends), unit="s")
    events = pd.DataFrame(
        {"case": np.tile(np.arange(n), 2), "activity": np.repeat(["ask", "answer"], n), "timestamp": times}
    )
    (shift,) = dt.detect(dt.read_log(events)).shifts
    assert abs(shift.changed_at - day(3 / 24)) <= timedelta(minutes=10)


@pytest.mark.parametrize("name", ["eq1_02", "eq2_1", "eq2_3"])
def test_public_changes_of_timing_are_found_and_no_others(public_data, name):
    found = dt.detect(dt.read_log(public_data / "timing" / f"{name}.parquet", attributes="auto"))
    dates = [finding.changed_at for finding in (*found, *found.episodes, *found.shifts)]
    assert found.shifts
    assert all(abs(date - datetime(2020, 3, 9, tzinfo=UTC)) <= timedelta(days=3) for date in dates)


def test_an_audit_lets_go_of_its_staged_files(tmp_path):
    gc.disable()
    try:
        dt.audit(quiet_office(), tmp_path, attributes="auto")
        assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    finally:
        gc.enable()

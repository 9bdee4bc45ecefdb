"""Changes of flow that strike running cases, night by night."""

import json

import pandas as pd
import pyarrow.compute as pc
import pytest

import drift_tasks as dt
from benchmarks import nightly_logs
from drift_tasks.simulation import Strike, office
from tests.calendar.support import STRUCK, alerts, day, is_on_time, quiet_office, seen


@pytest.mark.parametrize("wait_days", [1, 5])
@pytest.mark.parametrize(
    ("kind", "nights", "words"),
    [
        ("new_step", 1, "“Check fraud” appeared between “Receive payment” and “Pack”"),
        ("skip", 4, "“Check credit” is now skipped"),
        ("stall", 4, "“Send invoice” vanished"),
        ("branch", 11, "“Request documents” became more common"),
    ],
)
def test_a_change_is_one_early_alert_that_names_and_dates_it(kind, nights, words, wait_days):
    (alert,) = alerts(office(85, [Strike(kind, STRUCK)], seed=5, wait_days=wait_days))
    assert (alert["kind"], alert["status"]) == ("drift", "open")
    assert alert["summary"].startswith(words)
    assert alert["as_of"] <= day(66 + nights)
    assert is_on_time(alert)


def test_shares_are_told_among_the_cases_that_reached_the_step():
    (drift,) = seen(office(76, [Strike("new_step", STRUCK)], seed=5, wait_days=5), 76)
    lead = drift.changes[0]
    assert (lead.among, lead.among_before, lead.among_after) == (
        "Receive payment",
        0,
        pytest.approx(0.5, abs=0.06),
    )
    assert lead.share_after == pytest.approx(0.5 * 0.85, abs=0.07)
    assert "of the cases that reached “Receive payment”" in drift.summary
    assert drift.start_time < drift.changed_at


def test_a_step_that_stops_after_a_long_wait_is_a_drift():
    (drift,) = found = seen(office(84, [Strike("stall", STRUCK, "Deliver")], seed=5, wait_days=5), 84)
    assert (drift.changes[0].a, drift.changes[0].change) == ("Deliver", "vanished")
    assert not [shift for shift in found.shifts if shift.cause_id is None]


def test_a_change_that_passes_is_told_once_and_ends():
    (alert,) = alerts(office(80, [Strike("new_step", STRUCK, until=STRUCK + 1)], seed=5))
    assert (alert["kind"], alert["status"]) == ("drift", "ended")


@pytest.mark.parametrize(
    "segment", [{}, {"region": "south"}, {"region": "north", "channel": "web"}], ids=["all", "one", "two"]
)
@pytest.mark.parametrize("kind", ["new_step", "skip", "stall"])
def test_the_segment_is_named(kind, segment):
    (drift,) = seen(office(90, [Strike(kind, STRUCK, segment=segment)], seed=5), 90, attributes="auto")
    assert json.loads(drift.segment) == segment
    assert all(f"“{value}”" in drift.summary for value in segment.values())


def test_min_duration_and_min_share_hold_a_drift_back():
    log = dt.read_log(office(69, [Strike("new_step", STRUCK)], seed=5), lookback="60d")
    assert len(dt.detect(log)) == 1
    assert not dt.detect(log, min_duration="7d")
    assert not dt.detect(log, min_share=0.8)


def test_a_step_that_is_done_once_a_month_is_no_change():
    events = quiet_office().to_pandas()
    batches = [
        events[(events.timestamp < day(n)) & (events.activity == "Ship")]
        .tail(40)
        .assign(activity="Remind", timestamp=day(n))
        for n in (15, 45, 75)
    ]
    assert alerts(pd.concat([events, *batches]).drop(columns="start_timestamp"), first=60) == []


def test_a_feed_that_dies_is_a_silence_alone():
    events = quiet_office().filter(pc.field("timestamp") < day(70))
    assert [alert["kind"] for alert in alerts(events, as_of=day(85))] == ["silence"]


def test_a_table_that_drops_its_old_rows_is_stable():
    events = office(90, seed=5, wait_days=5)
    for night in range(62, 90, 4):
        assert seen(events.filter(pc.field("timestamp") > day(night - 45)), night).verdict == "stable"


@pytest.mark.parametrize("name", ["Helpdesk", "hospital billing"])
def test_changes_in_real_cases_are_named(public_data, name):
    events, moment = nightly_logs.steady(nightly_logs.events_of(public_data, name), 80, 1), day(66)
    step = nightly_logs.common_step(events, 1)
    for changed, words in (
        (nightly_logs.with_new_step(events, step, moment, 1), "“New step” appeared"),
        (nightly_logs.without_step(events, step, moment), f"“{step}” vanished"),
    ):
        (alert,) = alerts(changed)
        assert words in alert["summary"]
        assert is_on_time(alert, 66)


def test_a_closing_code_is_no_segment():
    events = office(90, [Strike("new_step", STRUCK)], seed=5).to_pandas()
    rejected = events.case_id.isin(events.case_id[events.activity == "Reject"])
    events = events.assign(code=rejected.map({True: "no", False: "yes"}))
    (drift,) = seen(events, 90, attributes="code,region")
    assert drift.segment == "{}"

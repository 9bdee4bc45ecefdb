"""Faults of the feed are named as such, and are no change of the process."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.log.arrays import DAY, HOUR, to_datetime, to_micros
from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.duplicates import as_audited, find_duplications
from drift_tasks.log.reused_ids import reuse_of_each
from drift_tasks.log.strays import ActiveHours

STEPS = ("create", "check", "approve", "pay", "close")
START = datetime(2025, 1, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(number)


def orders(n_cases=1200, days=40, wait_hours=1, seed=0, steps=STEPS):
    random = np.random.default_rng(seed)
    waits = random.exponential(wait_hours * HOUR, (n_cases, len(steps))) * (np.arange(len(steps)) > 0)
    times = np.sort(random.uniform(0, days * DAY, n_cases))[:, None] + waits.cumsum(axis=1)
    return pd.DataFrame(
        {
            "case": np.repeat(np.arange(n_cases), len(steps)),
            "activity": steps * n_cases,
            "timestamp": pd.to_datetime(
                to_micros(START) + times.ravel().astype(np.int64), unit="us", utc=True
            ),
        }
    )


def with_row(events, moment):
    return pd.concat([events, events.tail(1).assign(timestamp=moment)])


def failed_checks(run):
    return {row["expectation"]: row for row in run.table("quality").to_pylist() if not row["success"]}


@pytest.mark.parametrize("stray", [day(50), day(400), datetime(2099, 1, 1, tzinfo=UTC)], ids=str)
def test_a_stray_time_does_not_set_as_of(stray):
    events = orders()
    log = dt.read_log(with_row(with_row(events, datetime(1970, 1, 2, tzinfo=UTC)), stray), lookback="5d")
    assert to_datetime(log.view.as_of) == events.timestamp.max()
    assert to_datetime(log.end_times.max()) == stray
    assert as_audited(log)[0].end_times.max() == log.view.as_of


def test_a_stray_after_a_long_drain_does_not_empty_the_window():
    events = orders(wait_hours=400)
    source = with_row(events, events.timestamp.max() + timedelta(100))
    assert to_datetime(dt.read_log(source, lookback="60d").view.as_of) == events.timestamp.max()


def test_an_audit_leaves_strays_out_and_a_check_screens_them(tmp_path):
    events = orders()
    source = with_row(events, day(400))
    run = dt.audit(source, tmp_path)
    (facts,) = run.table("runs").to_pylist()
    assert (facts["as_of"], facts["n_events"], facts["n_left_out"]) == (
        events.timestamp.max(),
        len(events),
        1,
    )
    (check,) = failed_checks(run).values()
    assert check["examples"] == ["2026-02-05 00:00 UTC (left out)"]
    checked = dt.screen(source, dt.baseline(dt.read_log(events)), tmp_path)
    assert checked.table("runs")["n_events"].to_pylist() == [len(source)]


def test_the_near_future_is_stray_and_a_log_in_the_future_is_not():
    now = to_micros(datetime.now(UTC))
    past = now - np.arange(300) * 20 * HOUR
    assert ActiveHours.of(np.append(past, now + 2 * DAY)).last_plausible() == now
    for shifted in (past + 100 * DAY, past + 9000 * DAY):
        assert ActiveHours.of(shifted).last_plausible() == shifted.max()


def test_neither_a_draining_export_nor_a_first_monday_is_stray():
    random = np.random.default_rng(0)
    n_cut = 0
    for _ in range(100):
        times = (random.uniform(0, 100, 2000) + random.lognormal(2, 1, 2000)) * DAY
        n_cut += ActiveHours.of(times.astype(np.int64)).last_plausible() < int(times.max())
    assert n_cut <= 3
    week = np.append(np.arange(0, 5 * DAY, HOUR // 10), 7 * DAY + HOUR)
    assert ActiveHours.of(week).last_plausible() == week[-1]


@pytest.mark.parametrize("days", [[0], [0, 0], [0, 900], [0] * 30])
def test_a_tiny_log_has_no_strays(days):
    assert ActiveHours.of(np.array(days) * DAY).last_plausible(DAY) == days[-1] * DAY


def test_work_that_resumes_after_a_closure_is_not_stray():
    years = np.arange(0, 2000 * DAY, HOUR // 4)
    resumed = np.append(years, 2021 * DAY + years[:100])
    assert ActiveHours.of(resumed).last_plausible(10 * DAY) == resumed[-1]


@settings(max_examples=50)
@given(st.lists(st.lists(st.integers(-3 * HOUR, 3 * HOUR), min_size=1), min_size=1, max_size=3))
def test_active_hours_match_a_plain_count(parts):
    times = sorted(moment for part in parts for moment in part)
    hours = ActiveHours.of_parts([ActiveHours.of(np.array(part)) for part in parts])
    assert hours.counts.tolist() == list(Counter(moment // HOUR for moment in times).values())
    assert hours.lasts.tolist() == list({moment // HOUR: moment for moment in times}.values())


def by_clerk(events, pools):
    clerks = np.random.default_rng(0).integers(0, 4, len(events)).astype(str)
    return events.assign(column=events.activity.map(pools) + clerks)


def at_fixed_hours(events):
    return events.assign(timestamp=START + pd.to_timedelta(events.case + events.index % len(STEPS), "h"))


ROLES = dict(zip(STEPS, "aabbc", strict=True))


@pytest.mark.parametrize("timestamp", ["timestamp", "none"])
@pytest.mark.parametrize(
    "events",
    [
        by_clerk(orders(300), dict.fromkeys(STEPS, "")),
        by_clerk(orders(300), ROLES),
        by_clerk(at_fixed_hours(orders(300)), ROLES),
        orders(300).assign(column=lambda events: events.activity.map(ROLES)),
    ],
    ids=["anyone", "roles", "roles at fixed hours", "departments"],
)
def test_a_column_that_changes_within_cases_cannot_split_them(events, timestamp):
    with pytest.raises(dt.InputError, match=r"'column' .* changes within \d+% of the cases"):
        dt.read_logs(events.sort_values("timestamp"), "column", timestamp=timestamp)


def test_an_audit_stops_at_such_a_column(tmp_path):
    with pytest.raises(dt.InputError, match="fragments"):
        dt.audit(by_clerk(orders(300), ROLES), tmp_path, by="column")


@pytest.mark.parametrize("timestamp", ["timestamp", "none"])
@pytest.mark.parametrize("own_steps", [False, True])
@pytest.mark.parametrize("sizes", [(300, 300), (600, 100), (30,) * 20, (400, 90, 80, 70)], ids=str)
def test_tenants_may_number_their_own_cases(sizes, own_steps, timestamp):
    for seed in range(0, 100, 20):
        events = pd.concat(
            orders(
                size, seed=seed + tenant, steps=tuple(step + str(tenant) * own_steps for step in STEPS)
            ).assign(tenant=tenant)
            for tenant, size in enumerate(sizes)
        )
        logs = dt.read_logs(events.sort_values("timestamp"), "tenant", timestamp=timestamp)
        assert sum(map(len, logs.values())) == sum(sizes)


def test_a_stream_of_too_many_activities_is_set_aside(tmp_path):
    odd = pd.DataFrame(
        {"case": 0, "activity": np.arange(10_001).astype(str), "timestamp": day(1), "host": "b"}
    )
    events = pd.concat([orders().assign(host="a"), odd, orders(seed=1).assign(host="c")])
    run = dt.audit(events, tmp_path, by="host")
    streams = run.table("streams").select(["verdict", "n_events"]).to_pydict()
    assert streams == {"verdict": ["stable", "too_few_cases", "stable"], "n_events": [6000, 10_001, 6000]}
    (fault,) = run.table("faults").to_pylist()
    assert (fault["stream"], fault["fault"], fault["is_new"]) == ("b", "too_many_activities", True)
    with pytest.raises(dt.InputError, match="more than 10,000 distinct activities"):
        dt.audit(odd, tmp_path, by="host")
    with pytest.raises(dt.InputError, match="more than 10,000 distinct activities"):
        dt.read_logs(events, "host")


def delivered_twice(events, start, end, share):
    again = events[events.timestamp.between(day(start), day(end))].sample(frac=share, random_state=0)
    return pd.concat([events, again]), again


def test_duplicated_rows_are_a_fault_and_no_drift(tmp_path):
    events = orders()
    source, again = delivered_twice(events, 25, 99, 0.2)
    for partitions in (1, 3):
        run = dt.audit(source, tmp_path / str(partitions), partitions=partitions)
        (fault,) = run.table("faults").to_pylist()
        assert (fault["fault"], fault["ended_at"]) == ("duplicates", None)
        assert (fault["changed_at"], fault["n_cases"]) == (again.timestamp.min(), again.case.nunique())
        assert f"{len(again):,} rows" in fault["summary"]
        assert run.table("streams").select(["verdict", "n_events"]).to_pylist() == [
            {"verdict": "stable", "n_events": len(events)}
        ]


def test_the_quality_table_places_the_first_duplicates(tmp_path):
    events = orders(50)
    again = events.sort_values("timestamp").iloc[10:200:20]
    check = failed_checks(dt.audit(pd.concat([events, again]), tmp_path))["No event is a duplicate"]
    assert check["examples"] == [
        f"case {row.case}, “{row.activity}”, {row.timestamp:%F %T} UTC" for row in again[:5].itertuples()
    ]


def test_each_double_load_is_dated():
    events = orders()
    source = delivered_twice(delivered_twice(events, 10, 11, 1)[0], 30, 32, 1)[0]
    log, found = as_audited(dt.read_log(source))
    assert log.traces() == dt.read_log(events).traces()
    days = [
        [round((moment - to_micros(START)) / DAY) for moment in (x.changed_at, x.ended_at)] for x in found
    ]
    assert days == [[10, 11], [30, 32]]


def test_duplicates_throughout_and_of_one_activity_are_found():
    events = orders()
    late_payments = events[(events.activity == "pay") & (events.timestamp > day(30))]
    for source in (delivered_twice(events, 0, 99, 0.1)[0], pd.concat([events, late_payments])):
        assert as_audited(dt.read_log(source))[0].n_events == len(events)


def test_a_few_stuttering_cases_or_one_batch_are_dropped_without_an_alert():
    events = orders()
    stutters = events[events.case.between(600, 607)]
    batch = events[(events.activity == "pay") & events.timestamp.between(day(20), day(21.5))]
    for again in (stutters, batch):
        log, found = as_audited(dt.read_log(pd.concat([events, again])))
        assert (log.n_events, found) == (len(events), [])


def test_with_dates_only_a_step_may_be_repeated():
    events = orders(wait_hours=20).assign(timestamp=lambda events: events.timestamp.dt.floor("D"))
    checks = events[events.activity == "check"]
    steady = pd.concat([events, checks.sample(frac=0.3, random_state=0)])
    rework = pd.concat([events, checks[checks.timestamp > day(25)]])
    assert find_duplications(dt.read_log(steady)) == find_duplications(dt.read_log(rework)) == []
    (found,) = find_duplications(dt.read_log(delivered_twice(steady, 25, 99, 0.1)[0]))
    assert abs(to_datetime(found.changed_at) - day(25)) <= timedelta(2)


def test_reused_ids_are_named_with_a_gap_that_parts_them(tmp_path):
    events = orders()
    source = events.assign(case=events.case % 400)
    run = dt.audit(source, tmp_path)
    (fault,) = run.table("faults").to_pylist()
    assert (fault["fault"], fault["n_cases"]) == ("reused_ids", 400)
    assert failed_checks(run)["No case id is reused"]["examples"] == [fault["summary"]]
    gap = fault["summary"].rpartition("=")[2].rstrip(".")
    assert dt.read_log(source, session_gap=gap).traces() == [STEPS] * 1200


def test_cases_that_are_reopened_at_their_usual_pace_are_not_reused():
    events = pd.concat([orders(), orders(300, steps=STEPS * 2).assign(case=lambda e: -1 - e.case)])
    assert not reuse_of_each(StreamBatch.of_one(dt.read_log(events)))


def test_streams_that_drained_at_the_end_of_an_export_are_not_silent(tmp_path):
    slow = orders(600, wait_hours=100).assign(tenant="slow")
    events = pd.concat([slow, orders(600).assign(tenant="quick"), orders(600, 20).assign(tenant="dead")])
    streams = dt.audit(events, tmp_path, by="tenant").table("streams").to_pylist()
    assert [row["stream"] for row in streams if row["verdict"] == "silent"] == ["dead"]


def test_an_empty_window_names_its_dates_and_the_newest_event(tmp_path):
    events = orders(100)
    window = {"as_of": day(100), "lookback": "10d"}
    newest = f"{events.timestamp.max():%F %R}"
    reason = f"no event from 2025-04-01 00:00 to 2025-04-11 00:00 UTC. Its newest is at {newest}"
    (row,) = dt.audit(events, tmp_path, **window).table("streams").to_pylist()
    assert (row["verdict"], row["last_time"]) == ("silent", events.timestamp.max())
    assert reason in row["reason"]
    with pytest.raises(dt.InputError, match=reason):
        dt.read_log(events, **window)

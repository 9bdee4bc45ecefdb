from dataclasses import replace

import numpy as np
import pytest

from drift_tasks.detection.silence import silent_after_each
from drift_tasks.log.arrays import to_micros
from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.eventlog import EventLog
from tests.store.staged import column, day, news_of, publish, stream

DAY = 86_400_000_000


def log_on(days):
    times = to_micros(day(0)) + (np.asarray(days) * DAY).astype(np.int64)
    return replace(EventLog.from_traces([["a"]] * len(times)), start_times=times, end_times=times)


def silent_from(days, since=None):
    since = None if since is None else to_micros(day(since))
    (deadline,) = silent_after_each(StreamBatch.of_one(log_on(days)), since)
    return None if deadline is None else (deadline - to_micros(day(0))) / DAY


def arrivals(per_day, n_days, seed=0):
    random = np.random.default_rng(seed)
    return np.sort(random.uniform(0, n_days, random.poisson(per_day * n_days)))


def in_office_hours(days, zone=0):
    local = days + zone / 24
    return days[(local % 7 < 5) & (local % 1 >= 9 / 24) & (local % 1 < 17 / 24)]


def test_a_busy_stream_is_missed_within_hours_but_may_be_loaded_late():
    assert 21.2 < silent_from(arrivals(1000, 21)) < 21.35


@pytest.mark.parametrize("zone", [-8, 0, 10])
@pytest.mark.parametrize("per_day", [15, 300])
@pytest.mark.parametrize("lookback", [21, 90])
def test_an_office_is_never_silent_at_night_or_over_the_weekend(zone, per_day, lookback):
    days = in_office_hours(arrivals(per_day, 114), zone)
    for as_of in np.arange(100, 114, 0.25):
        assert silent_from(days[(days <= as_of) & (days > as_of - lookback)]) > as_of


@pytest.mark.parametrize("lookback", [1, 3, 7])
def test_a_window_too_short_to_hold_a_weekend_allows_for_one(lookback):
    days = in_office_hours(arrivals(1000, 12))
    assert silent_from(days[days > 12 - lookback]) > 14 + 9 / 24


def test_an_office_that_dies_on_monday_is_missed_before_the_weekend():
    assert 23 < silent_from(in_office_hours(arrivals(1000, 21.5))) < 25


def test_an_office_may_close_from_good_friday_to_easter_monday():
    assert silent_from(in_office_hours(arrivals(1000, 25))) > 29 + 10 / 24


@pytest.mark.parametrize("period", [1, 7, 30])
def test_a_batch_is_missed_after_it_failed_a_few_times(period):
    last = 11 * period
    assert last + period < silent_from(np.arange(12) * period) < last + 3.5 * period


def test_an_earlier_outage_does_not_excuse_the_next():
    days = arrivals(1000, 28)
    assert silent_from(days[(days < 10) | (days > 15)]) < 28.5


@pytest.mark.parametrize("per_day", [1, 3, 10, 50])
def test_random_arrivals_are_rarely_taken_for_silence(per_day):
    n_alarms = 0
    for seed in range(300):
        days = arrivals(per_day, 21, seed)
        n_alarms += (silent_from(days) or np.inf) < 21
    assert n_alarms == 0


def test_the_stray_old_cases_of_a_check_are_no_gaps():
    days = np.concatenate([[0, 9], 20 + arrivals(1000, 2)])
    assert silent_from(days, since=20) < 23.5


def test_few_cases_or_no_times_cannot_be_judged():
    assert silent_from(arrivals(10, 2)) is None
    assert silent_after_each(StreamBatch.of_one(EventLog.from_traces([["a"]] * 100))) == [None]


def verdicts(run):
    return dict(zip(column(run, "streams", "stream"), column(run, "streams", "verdict"), strict=True))


def alive(name, last, patience=1, **columns):
    return stream(name, last=last, silent_after=day(last + patience), **columns)


def test_an_outage_is_one_finding_from_stopping_to_vanishing_and_the_next_is_another(tmp_path):
    others = {10: [alive("b", 10)], 12: [alive("b", 10)], 13: [stream("b", last=9)], 40: [], 41: []}
    others |= {42: [alive("b", 42)], 44: [alive("b", 42)]}
    seen = []
    for night, rows in others.items():
        run = publish(tmp_path, night, streams=[alive("a", night), *rows])
        seen.append((verdicts(run)["b"], run.n_new["silence"], news_of(run)))
    first, again, well = ("silent", 1, {"silence": 1}), ("silent", 0, {}), ("stable", 0, {})
    assert seen == [well, first, again, again, again, ("stable", 0, {"ended": 1}), first]
    assert verdicts(publish(tmp_path, 40, streams=[alive("a", 40)])) == {"a": "stable", "b": "silent"}


def silent_nights(out, newest, nights):
    """A stream that is busy around the clock, whose newest event on each night is given by `newest`."""
    runs = {night: publish(out, night, streams=[alive("a", newest(night), 0.25)]) for night in nights}
    return [night for night, run in runs.items() if verdicts(run)["a"] == "silent"]


def test_a_daily_load_is_missed_only_when_it_fails(tmp_path):
    assert silent_nights(tmp_path, lambda night: min(night, 14) - 0.9, range(10, 17)) == [15, 16]


def test_a_live_feed_gets_no_allowance(tmp_path):
    assert silent_nights(tmp_path, lambda night: min(night, 12.4), range(10, 14)) == [13]


def test_a_lag_of_days_is_learned_once_it_has_come_twice(tmp_path):
    assert silent_nights(tmp_path, lambda night: min(night, 15) - 3, range(10, 17)) == [10, 11, 16]


def test_a_load_that_is_rarer_than_the_audits_is_learned(tmp_path):
    silent = silent_nights(tmp_path, lambda night: min(night // 3, 6) * 3, range(9, 23))
    assert silent == [10, 11, 13, 14, 22]


def test_silence_outranks_a_drift(tmp_path):
    assert verdicts(publish(tmp_path, 9, streams=[alive("a", 5, verdict="drifted")])) == {"a": "silent"}


def test_a_vanished_stream_is_judged_by_its_own_gaps(tmp_path):
    publish(tmp_path, 10, streams=[alive("a", 10), alive("monthly", 10, 60), stream("one-off", last=10)])
    assert verdicts(publish(tmp_path, 40, streams=[alive("a", 40)])) == {
        "a": "stable",
        "monthly": "too_few_cases",
    }
    assert verdicts(publish(tmp_path, 71, streams=[alive("a", 71)]))["monthly"] == "silent"
    assert verdicts(publish(tmp_path, 170, streams=[alive("a", 170)])) == {"a": "stable"}


def test_a_backfill_does_not_miss_a_stream_that_was_not_born_yet(tmp_path):
    publish(tmp_path, 30, streams=[alive("a", 30), alive("b", 30)])
    assert verdicts(publish(tmp_path, 10, streams=[alive("a", 10)])) == {"a": "stable"}


def test_splitting_by_another_column_silences_nothing(tmp_path):
    publish(tmp_path, 10, streams=[alive("all", 10)])
    assert verdicts(publish(tmp_path, 20, streams=[alive("a", 20)], options={"by": "host"})) == {
        "a": "stable"
    }


@pytest.mark.parametrize("was_alive", [False, True])
def test_empty_windows_are_one_silence(tmp_path, was_alive):
    if was_alive:
        publish(tmp_path, 10, streams=[alive("all", 10)])
    runs = [publish(tmp_path, night, streams=[], options={"lookback": "1d"}) for night in (20, 21, 23, 30)]
    assert [verdicts(run) for run in runs] == [{"all": "silent"}] * 4
    assert [run.n_new["silence"] for run in runs] == [1, 0, 0, 0]


def test_a_stream_that_vanishes_from_a_log_without_times_is_silent(tmp_path):
    publish(tmp_path, None, content="1", streams=[stream("a", last=None), stream("b", last=None)])
    runs = [
        publish(tmp_path, None, content=content, streams=[stream(name, last=None) for name in names])
        for content, names in (("2", "a"), ("3", "a"), ("4", "ab"), ("5", "a"))
    ]
    assert [verdicts(run)["b"] for run in runs] == ["silent", "silent", "stable", "silent"]
    assert [run.n_new["silence"] for run in runs] == [1, 0, 0, 1]

"""Running cases: who is pending, and what they may prove."""

from datetime import timedelta

import numpy as np
import pytest
from pytest import approx

from benchmarks.multiscale_logs import (
    DAY,
    EVEN,
    HOUR,
    NEW_PATH,
    ONLY_NEW,
    simulated,
    slowed,
    stretches,
    timed,
)
from drift_tasks.detection.pending import pending_since
from tests.multiscale.support import findings, found, starts


def test_a_log_without_times_has_no_pending_cases():
    assert pending_since(stretches((10, EVEN)), None, timedelta(days=1)) is None


def test_a_stated_duration_wins():
    log = timed(stretches((10, EVEN)), HOUR, 1)
    assert pending_since(log, 5 * DAY, timedelta(days=2)) == 3 * DAY


@pytest.mark.parametrize("duration", [0, HOUR, 1000 * HOUR])
def test_a_finished_log_of_equal_durations_has_no_pending_cases(duration):
    log = timed(stretches((300, EVEN)), HOUR, duration)
    assert not log.pending(pending_since(log, None, None)).any()


def test_a_finished_log_of_long_cases_is_not_swallowed():
    log = slowed(simulated(0, cases=2000, in_flight=1000), 0.5, 0)
    assert log.pending(pending_since(log, None, None)).mean() < 0.05


def test_the_running_cases_of_an_extraction_are_pending():
    log = slowed(simulated(0, cases=20_000, in_flight=300), 0.5, 0)
    as_of = int(log.start_times[15_000])
    seen = log.seen_at(as_of)
    pending = seen.pending(pending_since(seen, as_of, None))
    running = log.end_times[: len(seen)] > as_of
    assert (running & ~pending).sum() <= 0.02 * running.sum()
    assert pending.mean() <= 0.1


def half_run(*parts):
    """A case an hour, each with 1,000 hours between its events, seen when the last one starts."""
    log = timed(stretches(*parts), HOUR, 2000 * HOUR)
    return log.seen_at(int(log.start_times[-1]))


def test_pending_cases_show_that_behaviour_appeared():
    assert starts(findings(half_run((8000, EVEN), (1500, NEW_PATH)))) == approx([8000], abs=10)


def test_a_burst_among_pending_cases_is_no_drift():
    assert not found(half_run((8000, EVEN), (60, ONLY_NEW), (1500, EVEN))).drifts


def test_a_few_overdue_cases_in_a_large_log_are_no_drift():
    log = slowed(simulated(0, cases=200_000, in_flight=3000), 1.2, 0)
    assert not findings(log.seen_at(int(log.start_times[190_000])))


def test_ordering_by_end_raises_no_alarm_at_either_end():
    log = simulated(0, cases=20_000, in_flight=1500)
    for seen in (log, log.seen_at(int(log.start_times[-1]))):
        assert not findings(seen.take(np.argsort(seen.end_times, kind="stable")))

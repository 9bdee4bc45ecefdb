"""Which cases started too recently to have finished."""

import math
from datetime import timedelta

import numpy as np

from drift_tasks.log.arrays import MICROSECOND, Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span

_FINISHED = 0.99
"""A case is pending until it is as old as this share of cases ever get."""
_MOSTLY_FINISHED = 0.95
_LARGE_COHORT = 0.25
"""Where a few very slow cases would make more than this share pending, `_MOSTLY_FINISHED` is enough."""
_FEWEST_WITNESSES = 50
_SAMPLES, _SAMPLE_SIZE = 8, 8192


def pending_since(cases: Cases, as_of: int | None, longest: timedelta | None) -> int | None:
    """The time from which cases are pending, in microseconds. `as_of` is by default the last event's time."""
    if not cases.has_times or not len(cases):
        return None
    if as_of is not None and longest is not None:
        return as_of - longest // MICROSECOND
    pieces = [piece for sample in _samples(len(cases)) for piece in cases.split(sample)]
    starts, ends = np.concatenate(cases.map(_times, pieces), axis=1)
    # Cases do not age while the feed is dead.
    now = int(ends.max())
    if longest is not None:
        return now - longest // MICROSECOND
    oldest_first = np.argsort(starts, kind="stable")
    return now - _horizon(now - starts[oldest_first], (ends - starts)[oldest_first]) + 1


def _horizon(ages: Ints, durations: Ints) -> int:
    horizon = _duration_quantile(ages, durations, _FINISHED)
    large_cohort = int(ages[int((1 - _LARGE_COHORT) * len(ages))])
    if horizon <= large_cohort:
        return horizon
    # An extraction that stopped taking in new cases was waiting for the others to finish.
    has_drained = ages[-1] > _duration_quantile(ages, durations, 0.75)
    return (
        large_cohort
        if has_drained
        else max(large_cohort, _duration_quantile(ages, durations, _MOSTLY_FINISHED))
    )


def _duration_quantile(ages: Ints, durations: Ints, share: float) -> int:
    """A running case looks short, so only cases at least twice as old as the answer may bear witness."""
    fewest = min(len(ages), max(_FEWEST_WITNESSES, len(ages) // 10))
    n_witnesses = len(ages)
    while True:
        rank = math.ceil(share * n_witnesses) - 1
        horizon = int(np.partition(durations[:n_witnesses], rank)[rank])
        n_old = max(fewest, int(np.count_nonzero(ages >= 2 * horizon)))
        if n_old >= n_witnesses:
            return horizon
        n_witnesses = n_old


def _samples(n_cases: int) -> list[Span]:
    if n_cases <= _SAMPLES * _SAMPLE_SIZE:
        return [Span(0, n_cases)]
    firsts = [(n_cases - _SAMPLE_SIZE) * sample // (_SAMPLES - 1) for sample in range(_SAMPLES)]
    return [Span(first, first + _SAMPLE_SIZE) for first in firsts]


def _times(log: EventLog) -> Ints:
    return np.array([log.start_times, log.end_times])

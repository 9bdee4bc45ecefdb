"""Which cases started too recently to have finished."""

from datetime import timedelta
from functools import partial

import numpy as np

from drift_tasks.log.arrays import MICROSECOND, Ints, offsets_of
from drift_tasks.log.batch import StreamBatch, ascending_within, bounds_of, count_within, owners_of
from drift_tasks.log.eventlog import Cases, Span

_FINISHED = 0.99
"""A case is pending until it is as old as this share of cases ever get."""
_MOSTLY_FINISHED = 0.95
_LARGE_COHORT = 0.25
"""Where a few very slow cases would make more than this share pending, `_MOSTLY_FINISHED` is enough."""
_DRAINED = 0.75
"""No cases are being taken in if even the newest is older than this share of cases ever get."""
_FEWEST_WITNESSES = 50
_SAMPLES, _SAMPLE_SIZE = 8, 8192


def pending_since(cases: Cases, as_of: int | None, longest: timedelta | None) -> int | None:
    """The time from which cases are pending, in microseconds. `as_of` is by default the last event's time."""
    if not cases.has_times or not len(cases):
        return None
    return int(pending_since_each(StreamBatch.of_one(cases), as_of, longest)[0])


def pending_since_each(batch: StreamBatch, as_of: int | None, longest: timedelta | None) -> Ints:
    """The same for each member. They must have cases and times."""
    if as_of is not None and longest is not None:
        return np.full(len(batch), as_of - longest // MICROSECOND)
    pieces = [piece for sample in _samples(len(batch.cases)) for piece in batch.cases.split(sample)]
    starts, ends, owners = np.concatenate(batch.map(_times, pieces), axis=1)
    bounds = bounds_of(owners, len(batch))
    # Cases do not age while the feed is dead.
    now: Ints = np.maximum.reduceat(ends, bounds[:-1])
    if longest is not None:
        return now - longest // MICROSECOND
    oldest_first = np.lexsort((starts, owners))
    return now - _horizons(now[owners] - starts[oldest_first], (ends - starts)[oldest_first], bounds) + 1


def _horizons(ages: Ints, durations: Ints, bounds: Ints) -> Ints:
    """Per member, the age from which a case counts as finished. Its oldest case comes first."""
    quantile = partial(_duration_quantiles, ages, durations, ascending_within(bounds, durations), bounds)
    horizons = quantile(_FINISHED)
    large_cohort = ages[bounds[:-1] + ((1 - _LARGE_COHORT) * np.diff(bounds)).astype(np.int64)]
    if (horizons <= large_cohort).all():
        return horizons
    # An extraction that stopped taking in new cases was waiting for the others to finish.
    has_drained = ages[bounds[1:] - 1] > quantile(_DRAINED)
    shortened = np.where(has_drained, large_cohort, np.maximum(large_cohort, quantile(_MOSTLY_FINISHED)))
    return np.where(horizons <= large_cohort, horizons, shortened)


def _duration_quantiles(
    ages: Ints, durations: Ints, shortest_first: Ints, bounds: Ints, share: float
) -> Ints:
    """A running case looks short, so only cases at least twice as old as the answer may bear witness."""
    sizes, owners = np.diff(bounds), owners_of(bounds)
    fewest = np.minimum(sizes, np.maximum(_FEWEST_WITNESSES, sizes // 10))
    n_witnesses = sizes
    while True:
        witnesses = shortest_first[shortest_first < (bounds[:-1] + n_witnesses)[owners]]
        ranks = np.ceil(share * n_witnesses).astype(np.int64) - 1
        horizons: Ints = durations[witnesses[offsets_of(n_witnesses)[:-1] + ranks]]
        n_old = np.maximum(fewest, count_within(ages >= 2 * horizons[owners], bounds))
        if (n_old >= n_witnesses).all():
            return horizons
        n_witnesses = np.minimum(n_witnesses, n_old)


def _samples(n_cases: int) -> list[Span]:
    if n_cases <= _SAMPLES * _SAMPLE_SIZE:
        return [Span(0, n_cases)]
    firsts = [(n_cases - _SAMPLE_SIZE) * sample // (_SAMPLES - 1) for sample in range(_SAMPLES)]
    return [Span(first, first + _SAMPLE_SIZE) for first in firsts]


def _times(batch: StreamBatch) -> Ints:
    return np.array([batch.log.start_times, batch.log.end_times, owners_of(batch.bounds)])

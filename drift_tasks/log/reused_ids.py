"""Notices ids that are given out again, so that one case holds several runs of the process."""

from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import DAY, HOUR, Ints
from drift_tasks.log.batch import StreamBatch, count_within, owners_of
from drift_tasks.log.eventlog import Ragged, Span, cases_holding

_SAMPLE_EVENTS = 50_000
_USUAL = 0.1
"""The share of cases that an activity must open or close to be taken for a start or an end."""
_FEWEST_CASES = 20
_LEAST_SHARE = 0.05
_LONG_PAUSE = 2
"""Times the duration of nine runs in ten."""


class Reuse(NamedTuple):
    changed_at: int
    n_cases: int
    """Estimated from a sample where the stream is large."""
    gap: int
    """A pause that is longer than those within runs, and shorter than most between them."""

    @property
    def summary(self) -> str:
        units = {"d": DAY, "h": HOUR, "m": HOUR // 60}
        unit = next((name for name, size in units.items() if self.gap >= 2 * size), "m")
        gap = f"{max(round(self.gap / units[unit]), 1)}{unit}"
        return (
            f"Case ids seem to be reused: about {self.n_cases:,} cases end, and later start anew. "
            f"That can hide a change. Part them with session_gap={gap}."
        )


def reuse_of_each(batch: StreamBatch) -> dict[int, Reuse]:
    """By member that has them: cases that end, rest for longer than a whole run takes, and start anew."""
    if batch.sizes.max() < _FEWEST_CASES:
        return {}
    # The oldest cases have had the most time to come round again.
    oldest = Span(0, min(len(batch.cases), cases_holding(batch.cases, _SAMPLE_EVENTS)))
    return batch.map(partial(_reuse_in_sample, batch.sizes), [oldest])[0]


def _reuse_in_sample(sizes: Ints, sample: StreamBatch) -> dict[int, Reuse]:
    times, bounds = sample.log.event_times, sample.bounds
    if times is None:
        return {}
    restarts = _restarts(sample)
    restart_bounds = np.searchsorted(restarts, times.offsets[bounds])
    is_suspect = (np.diff(restart_bounds) >= _FEWEST_CASES) & (count_within(times.lengths == 0, bounds) == 0)
    found = {}
    for member in np.flatnonzero(is_suspect).tolist():
        own = restarts[restart_bounds[member] : restart_bounds[member + 1]] - times.offsets[bounds[member]]
        if reuse := _reuse(times.between(bounds[member], bounds[member + 1]), own, int(sizes[member])):
            found[member] = reuse
    return found


def _restarts(batch: StreamBatch) -> Ints:
    """The events at which a usual first activity follows a usual last one within a case."""
    log = batch.log
    traces = log.variants.take(log.case_variants)
    activities, has_events = traces.values, traces.lengths > 0
    firsts, lasts = traces.offsets[:-1][has_events], traces.offsets[1:][has_events] - 1
    usual = _USUAL * batch.sizes[owners_of(batch.activity_bounds)]
    is_opening = np.bincount(activities[firsts], minlength=len(usual)) >= usual
    is_closing = (np.bincount(activities[lasts], minlength=len(usual)) >= usual) & ~is_opening
    ends_run = is_closing[activities[:-1]] & is_opening[activities[1:]]
    ends_run[lasts[:-1]] = False
    return np.flatnonzero(ends_run) + 1


def _reuse(times: Ragged, restarts: Ints, n_all: int) -> Reuse | None:
    """Of one stream of `n_all` cases, from the event times of a sample."""
    bounds = np.union1d(times.offsets, restarts)
    duration = np.quantile(times.values[bounds[1:] - 1] - times.values[bounds[:-1]], 0.9)
    pauses = times.values[restarts] - times.values[restarts - 1]
    is_long = pauses > _LONG_PAUSE * duration
    n_cases = len(np.unique(np.searchsorted(times.offsets, restarts[is_long], "right")))
    if n_cases < max(_FEWEST_CASES, _LEAST_SHARE * len(times)) or is_long.mean() < 0.5:
        return None
    gap = np.sqrt(max(duration, 1) * np.quantile(pauses[is_long], 0.1))
    return Reuse(int(times.values[restarts[is_long]].min()), n_cases * n_all // len(times), int(gap))

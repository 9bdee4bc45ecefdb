"""Notices ids that are given out again, so that one case holds several runs of the process."""

from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import DAY, HOUR, Bools, Ints
from drift_tasks.log.eventlog import Cases, Span, cases_holding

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


def find_reuse(cases: Cases) -> Reuse | None:
    """Cases that end, rest for longer than a whole run takes, and start anew."""
    if not cases.has_times or len(cases) < _FEWEST_CASES:
        return None
    # The oldest cases have had the most time to come round again.
    log = cases.slice(Span(0, min(len(cases), cases_holding(cases, _SAMPLE_EVENTS))))
    variants, counts = log.variants, log.variant_counts
    if log.event_times is None or not variants.lengths.all():
        return None
    is_opening = _is_usual(variants.values[variants.offsets[:-1]], counts, len(log.activities))
    is_closing = _is_usual(variants.values[variants.offsets[1:] - 1], counts, len(log.activities))
    is_closing &= ~is_opening
    activities, times = variants.take(log.case_variants).values, log.event_times
    starts_run = np.append(True, is_closing[activities[:-1]] & is_opening[activities[1:]])
    starts_run[times.offsets[:-1]] = False
    restarts = np.flatnonzero(starts_run)
    if len(restarts) < _FEWEST_CASES:
        return None
    bounds = np.union1d(times.offsets, restarts)
    duration = np.quantile(times.values[bounds[1:] - 1] - times.values[bounds[:-1]], 0.9)
    pauses = times.values[restarts] - times.values[restarts - 1]
    is_long = pauses > _LONG_PAUSE * duration
    n_cases = len(np.unique(np.searchsorted(times.offsets, restarts[is_long], "right")))
    if n_cases < max(_FEWEST_CASES, _LEAST_SHARE * len(log)) or is_long.mean() < 0.5:
        return None
    gap = np.sqrt(max(duration, 1) * np.quantile(pauses[is_long], 0.1))
    return Reuse(int(times.values[restarts[is_long]].min()), n_cases * len(cases) // len(log), int(gap))


def _is_usual(activities: Ints, counts: Ints, n_activities: int) -> Bools:
    is_usual: Bools = np.bincount(activities, counts, n_activities) >= _USUAL * counts.sum()
    return is_usual

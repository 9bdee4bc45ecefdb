"""Finds where a log really ends, so that a few wrong times do not set its `as_of`."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drift_tasks.log.arrays import DAY, HOUR, Ints, offsets_of
from drift_tasks.log.compiled import kernel

_FAR = 5
"""A gap before strays is this many times the log's longest, and the time that its last events took."""
_LAST_EVENTS = 20
_RECENT_GAPS = 500
_FEW = 0.01
_FEW_IN_THE_FUTURE = 0.05
_LONG_WEEKEND = 4 * DAY


class ActiveHours(NamedTuple):
    """For each hour that has events, in order: the last one's time, and their number."""

    lasts: Ints
    counts: Ints

    @classmethod
    def of(cls, times: Ints) -> ActiveHours:
        first, last = int(times.min()) // HOUR, int(times.max()) // HOUR
        lasts, counts = np.zeros((2, last - first + 1), np.int64)
        _tally_hours(times, first, lasts, counts)
        return cls(lasts[counts > 0] + first * HOUR, counts[counts > 0])

    @classmethod
    def of_parts(cls, parts: Sequence[ActiveHours]) -> ActiveHours:
        lasts, counts = np.hstack([np.empty((2, 0), np.int64), *map(np.array, parts)])
        order = np.argsort(lasts, kind="stable")  # Quick on sorted runs.
        ends = np.flatnonzero(np.diff(lasts[order] // HOUR, append=np.iinfo(np.int64).max // 2))
        return cls(lasts[order][ends], np.diff(np.cumsum(counts[order])[ends], prepend=0))

    def after(self, moment: int) -> ActiveHours:
        return ActiveHours(self.lasts[self.lasts > moment], self.counts[self.lasts > moment])

    def before(self, moment: int) -> ActiveHours:
        return ActiveHours(self.lasts[self.lasts < moment], self.counts[self.lasts < moment])

    def last_plausible(self, lookback: int | None = None) -> int:
        """When the log ends, strays aside. A few that would be alone in the window are strays sooner."""
        return self._without_future()._before_far_gap(lookback)

    def _without_future(self) -> ActiveHours:
        """A log that lies in the future, or runs on into it at full pace, was shifted or simulated."""
        n_past = int(np.searchsorted(self.lasts, time.time() * 1e6 + DAY))
        if n_past in (0, len(self.lasts)):
            return self
        share = self.counts[n_past:].sum() / self.counts.sum()
        gaps = np.diff(self.lasts[: n_past + 1])
        is_apart = share <= 0.5 and gaps[-1] > _FAR * gaps[:-1].max(initial=0)
        is_stray = share <= _FEW_IN_THE_FUTURE or is_apart
        return ActiveHours(self.lasts[:n_past], self.counts[:n_past]) if is_stray else self

    def _before_far_gap(self, lookback: int | None) -> int:
        before = offsets_of(self.counts)
        if before[-1] <= _LAST_EVENTS:
            return int(self.lasts[-1])
        n_few = max(_FEW * before[-1], 1)
        # Strays at the start would make any gap look usual.
        first = int(np.searchsorted(before, n_few, "right")) - 1
        gaps = np.diff(self.lasts)
        cuts = np.flatnonzero((before[-1] - before[1:-1] <= n_few) & (gaps > DAY))
        cuts = cuts[(cuts >= first) & (before[cuts + 1] >= _LAST_EVENTS)]
        earlier = np.concatenate([np.zeros(first + _RECENT_GAPS, np.int64), gaps[first:]])
        longest = sliding_window_view(earlier, _RECENT_GAPS)[cuts].max(axis=1)
        # Where an export drains, its gaps grow without anything being wrong.
        ends = self.lasts[cuts]
        closing = ends - self.lasts[np.searchsorted(before, before[cuts + 1] - _LAST_EVENTS, "right") - 1]
        unseen_weekend = np.where(ends - self.lasts[first] < 14 * DAY, _LONG_WEEKEND, 0)
        is_far = gaps[cuts] > np.maximum.reduce([_FAR * longest, _FAR * closing, unseen_weekend])
        if lookback is not None:
            is_alone = before[-1] - before[cuts + 1] < _LAST_EVENTS
            is_far |= is_alone & (gaps[cuts] > np.maximum(2 * longest, lookback).clip(unseen_weekend))
        # After an outage or a closure, events come thick again.
        week_after = before[np.searchsorted(self.lasts, self.lasts[cuts + 1] + 7 * DAY)] - before[cuts + 1]
        lately = before[cuts + 1] - before[np.maximum(cuts + 1 - _RECENT_GAPS, 0)]
        is_far &= week_after < np.maximum(_FEW * lately, _LAST_EVENTS)
        return int(ends[is_far][0] if is_far.any() else self.lasts[-1])


@kernel
def _tally_hours(times: Ints, first_hour: int, lasts: Ints, counts: Ints) -> None:
    """`lasts` count from the first hour."""
    for moment in times:
        hour = np.uint64(moment - first_hour * HOUR) // np.uint64(HOUR)
        lasts[hour] = max(lasts[hour], moment - first_hour * HOUR)
        counts[hour] += 1

"""When the blocks of a stream happened, and which of them are a fair sample of the process."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.blocks import Blocks, BlockTimes
from drift_tasks.errors import InputError
from drift_tasks.log.arrays import MICROSECOND, Floats, Ints
from drift_tasks.log.eventlog import Span

_SLACK = 0.02
"""A file's order follows time if at most this share of it is late by this share of its span."""


@dataclass(frozen=True, eq=False)
class Timeline:
    edges: Ints
    times: Floats | None
    """The time at each block edge, never falling."""
    durations: Floats | None
    """The running total of the cases' durations at each block edge."""
    settled: Span
    """The blocks whose cases have finished and were not chosen by their length."""
    min_duration: int | timedelta
    starts: Floats | None = None
    """Where positions follow time: when the cases at each block edge usually began."""

    @classmethod
    def of(cls, blocks: Blocks, min_duration: int | timedelta | None, fair_from: int | None = None) -> Self:
        lasting = min_duration or _default_duration(int(blocks.edges[-1]))
        clock = blocks.clock
        if clock is None:
            if isinstance(lasting, timedelta):
                raise InputError(
                    "min_duration is a time, but the log has no timestamps. Give it in cases, such as 500."
                )
            return cls(blocks.edges, None, None, Span(0, len(blocks)), lasting)
        settled = Span(0, _first_pending(clock.n_pending, blocks.edges))
        by_start = _is_sorted(clock.first_start, clock.last_start)
        by_end = not by_start and _is_sorted(clock.first_end, clock.last_end)
        durations = np.zeros(len(blocks) + 1)
        clock.total_duration.cumsum(out=durations[1:])
        if by_end:
            times = np.concatenate([clock.first_end, clock.last_end[-1:]])
            starts = times - durations[-1] / blocks.edges[-1]
            return cls(blocks.edges, times, durations, _steady_by_end(clock, settled.end), lasting, starts)
        times = np.maximum.accumulate(np.concatenate([clock.first_start, clock.last_start[-1:]]))
        if not by_start and np.mean(times[:-1] - clock.first_start > _SLACK * np.ptp(times)) > _SLACK:
            return cls(blocks.edges, times, durations, settled, lasting)
        if fair_from is not None:
            settled = Span(min(int(np.searchsorted(times, fair_from)), settled.end), settled.end)
        return cls(blocks.edges, times, durations, settled, lasting, times)

    @property
    def follows_time(self) -> bool:
        return self.starts is not None

    def position_at(self, start_time: int) -> int:
        assert self.starts is not None
        return int(np.interp(start_time, self.starts, self.edges))

    @property
    def n_cases(self) -> int:
        return int(self.edges[-1])

    @property
    def block(self) -> int:
        return int(self.edges[1])

    @cached_property
    def has_room_for_a_drift(self) -> bool:
        start, end = self.positions(self.settled)
        if isinstance(self.min_duration, timedelta):
            return (
                self.lasts(start, end)
                and self.elapsed(start, self.n_cases) >= self.min_duration / MICROSECOND * 2
            )
        return self.lasts(start, end) and self.n_cases - start >= 2 * self.min_duration

    def positions(self, blocks: Span) -> Span:
        return Span(self.edges.item(blocks.start), self.edges.item(blocks.end))

    def elapsed(self, start: float, end: float) -> float:
        """The microseconds between two positions."""
        if self.times is None:
            return 0.0
        first, last = np.interp([start, end], self.edges, self.times)
        return float(last - first)

    def lasts(self, start: float, end: float) -> bool:
        """Whether a change between these positions is long enough for a drift."""
        if isinstance(self.min_duration, timedelta):
            return self.elapsed(start, end) >= self.min_duration / MICROSECOND
        return end - start >= self.min_duration

    def longest_batch(self) -> float:
        """In cases. Longer runs of like cases are episodes or regimes."""
        default = _default_duration(self.n_cases)
        if isinstance(self.min_duration, timedelta):
            return min(default, self.cases_in(self.min_duration / MICROSECOND))
        return min(default, self.min_duration)

    def cases_in(self, micros: float) -> float:
        return self.n_cases * micros / max(self.elapsed(0, self.n_cases), 1)

    def overlap(self, blocks: Span) -> bool:
        """Whether a typical case from the start of these blocks is still running at their end."""
        if self.durations is None:
            return False
        cases = self.positions(blocks)
        mean_duration = (self.durations[blocks.end] - self.durations[blocks.start]) / max(cases.size, 1)
        return bool(self.elapsed(*cases) < mean_duration)


def _default_duration(n_cases: int) -> int:
    return max(tuning.FEWEST_LASTING, int(tuning.LASTING_SHARE * n_cases))


def _is_sorted(firsts: Floats, lasts: Floats) -> bool:
    return not np.count_nonzero(firsts[1:] < lasts[:-1])


def _first_pending(n_pending: Floats, edges: Ints) -> int:
    """Where pending cases take over. Scattered through a log in file order, they favour no position."""
    pending, cases = n_pending[::-1].cumsum()[::-1], edges[-1] - edges[:-1]
    if pending[0] == cases[0]:
        return 0
    first = int((pending - cases * min(pending.item(0) / cases.item(0), 0.25)).argmax())
    return first if 3 * pending[first] >= cases[first] else len(pending)


def _steady_by_end(clock: BlockTimes, first_pending: int) -> Span:
    """The first cases to end are the short ones, and after the last arrival only long ones are left."""
    warm_up = clock.first_start.min() + np.median(clock.last_end - clock.first_start)
    start, end = np.searchsorted(clock.last_end, [warm_up, clock.last_start.max()], side="right")
    quarter = len(clock.last_end) // 4
    end = min(max(int(end), len(clock.last_end) - quarter), first_pending)
    return Span(min(int(start), quarter, end), end)

"""The newest cases: the pending ones can show that behaviour appeared, never that it vanished."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.detection.changes import Change, Segment
from drift_tasks.detection.evidence import Evidence, Sample
from drift_tasks.detection.search import scales
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.measures.relations import EDGE, endpoints

_OVERDUE = 0.1
"""Cases still running past the pending cohort are taken to be at most this many per pending case."""
_PERSISTENCE = 3.0
"""The evidence that is asked of one relation at one place, both chosen beforehand."""
_PLACES = 32


@dataclass(frozen=True, eq=False)
class Newest:
    evidence: Evidence
    timeline: Timeline
    keys: Ints

    def established(self, regimes: list[Segment]) -> list[Segment]:
        """The regimes, but for a last one that the finished cases do not yet vouch for."""
        if len(regimes) < 2:
            return regimes
        change = Change(regimes[-2], regimes[-1])
        since = self.timeline.positions(Span(change.span.start, self.timeline.settled.end))
        is_young = self.timeline.has_young_tail and not self.timeline.lasts(*since)
        return regimes[:-1] if is_young or self._is_truncation(change) or self._has_faded(change) else regimes

    def rises(self, regimes: list[Segment]) -> list[Change]:
        """The lasting rise, if any, that only the pending cases confirm."""
        if not self.timeline.has_young_tail:
            return []
        usable, first = self._can_rise(regimes), regimes[-1].span.start
        among = self.evidence.only(np.flatnonzero(usable))
        windows = self._windows(first, *self._splits_and_ends(first))
        margins = among.margins(windows, 0.0, rises_only=True)
        if not margins.any():
            return []
        last = int(windows[margins.argmax(), 3])
        windows = self._windows(first, np.arange(first + 1, last), last)
        split = int(windows[among.margins(windows, 0.0, rises_only=True).argmax(), 2])
        before = self.evidence.sample(first, min(split, self.timeline.settled.end))
        after = self.evidence.sample(split, last)
        usable &= after.shares > before.shares
        leading = int((self.evidence.between(before, after) * usable).argmax())
        earlier = Span(first, split)
        if not self.timeline.lasts(*self.timeline.positions(earlier)) or not self._persists(
            before, split, leading
        ):
            return []
        return [Change(Segment(earlier, before), Segment(Span(split, last), after), usable)]

    @property
    def _n_blocks(self) -> int:
        return len(self.timeline.edges) - 1

    @property
    def _is_ending(self) -> Bools:
        is_ending: Bools = endpoints(self.keys)[1] == EDGE
        return is_ending

    def _is_truncation(self, change: Change) -> bool:
        """Whether a few overdue cases, which lack their last events, explain a change."""
        before, after = change.before.sample, change.after.sample
        changed, rise = self.evidence.excess(before, after) > 0, after.shares - before.shares
        if not changed.any() or (changed & (rise > 0) & ~self._is_ending).any():
            return False
        n_pending = self.timeline.n_cases - self.timeline.edges[self.timeline.settled.end]
        n_cases = after.cases.sum()
        return bool(np.abs(rise[changed]).max() * n_cases <= _OVERDUE * min(n_pending, n_cases))

    def _has_faded(self, change: Change) -> bool:
        """Whether the change is an episode whose end is too recent to have been confirmed."""
        start, end = change.after.span
        lasted = self._lasted(start)
        if lasted is None or end > 3 * lasted - 2 * start:
            return False
        leading = self.evidence.between(change.before.sample, change.after.sample).argmax()
        middle = max(min(lasted, (start + end) // 2), start + 1)
        old, early, late = (
            change.before.sample,
            self.evidence.sample(start, middle),
            self.evidence.sample(middle, end),
        )
        return bool(
            self.evidence.between(early, late)[leading]
            > _PERSISTENCE
            > self.evidence.between(old, late)[leading]
        )

    def _lasted(self, start: int) -> int | None:
        """The block edge by which a change at `start` has lasted."""
        edges = self.timeline.edges
        ends = range(start + 1, len(edges))
        return next((end for end in ends if self.timeline.lasts(edges[start], edges[end])), None)

    def _persists(self, before: Sample, split: int, relation: int) -> bool:
        """An episode among the pending cases would be over by the time that a drift has lasted."""
        lasted = self._lasted(split)
        if lasted is None:
            return False
        later = self.evidence.sample(lasted - 1, min(3 * lasted - 2 * split, self._n_blocks))
        is_higher = later.shares[relation] > before.shares[relation]
        return bool(is_higher and self.evidence.between(before, later)[relation] >= _PERSISTENCE)

    def _can_rise(self, regimes: list[Segment]) -> Bools:
        """A running case seems to end anywhere, and what rose a moment ago may still be on its way up."""
        usable = ~self._is_ending
        if len(regimes) > 1:
            change = Change(regimes[-2], regimes[-1])
            before, after = change.before.sample, change.after.sample
            if change.after.span.size < 4 * (self._n_blocks - self.timeline.settled.end) + change.span.size:
                usable &= (after.shares <= before.shares) | (
                    self.evidence.between(before, after) < _PERSISTENCE
                )
        return usable

    def _windows(self, start: int, splits: Ints, ends: Ints | int) -> Ints:
        """The finished cases before each split, against all the cases after it."""
        finished = np.minimum(splits, self.timeline.settled.end)
        return np.stack(np.broadcast_arrays(start, finished, splits, ends), axis=1)

    def _splits_and_ends(self, start: int) -> tuple[Ints, Ints]:
        """The youngest cases have shown least, so windows also stop short of them."""
        settled, n_blocks = self.timeline.settled.end, self._n_blocks
        back = [settled - size for size in scales(settled - start) if settled - size > start]
        splits = np.array([*back, *range(settled, n_blocks, -(-(n_blocks - settled) // _PLACES))])
        ends = np.minimum(splits[:, None] + scales(n_blocks - splits.min()), n_blocks)
        return np.broadcast_to(splits[:, None], ends.shape)[ends > settled], ends[ends > settled]

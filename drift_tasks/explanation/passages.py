"""The cases that came to a step, against those that had reached the place before it in good time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.dating import moment_between
from drift_tasks.log.arrays import Ints
from drift_tasks.log.sampling import scattered
from drift_tasks.measures.periods import DAY, Periods, Window
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

Clock = Literal[0, 1]
"""A change strikes cases as they reach the place before a step, or as the step would be done."""
REACHED: Clock = 0
DONE: Clock = 1
_USUAL = 0.6
"""An activity has a usual neighbour if that stands next to it this often."""
_BATCH = 0.05
_FEWEST_CHANCES = 20_000
_IDLE_DAY, _RHYTHM_SHOWS = 0.01, 100


class Dated(NamedTuple):
    evidence: float
    moment: int
    clock: Clock


@dataclass(frozen=True, eq=False)
class Passage:
    source: int
    """An activity, or `EDGE` for all cases."""
    target: int
    cases: Ints
    taken: Ints
    """By clock, the moments of the cases that took the step."""
    chances: Ints
    """The same for each visit to the source, had it taken the step after one of the usual waits."""
    weight: float
    """Of each chance. Few visits are given several waits each."""
    is_direct: bool = True
    """False where other steps may lie between the source and the target."""

    @classmethod
    def between(cls, steps: Steps, source: int, target: int, *, steady: bool = False) -> Passage:
        visits = np.flatnonzero(steps.activity == source)
        taken = visits[steps.following[visits] == target]
        times = np.stack([steps.time[taken], steps.time[taken] + steps.wait[taken]])
        return cls._of(steps, source, target, taken, times, steady)

    @classmethod
    def to(cls, steps: Steps, target: int, window: Window, *, steady: bool = False) -> Passage:
        """From the activity's usual predecessor, or else from the start of its case."""
        events = np.flatnonzero(steps.activity == target)
        firsts = events[np.diff(steps.case[events], prepend=-1) > 0]
        inside = firsts[(steps.time[firsts] >= window.start) & (steps.time[firsts] < window.end)]
        source = usual(steps.activity[inside - 1])
        if source is not None:
            return cls.between(steps, source, target, steady=steady)
        assert steps.log.start_times is not None
        times = np.stack([steps.log.start_times[steps.case[firsts]], steps.time[firsts]])
        return replace(cls._of(steps, EDGE, target, firsts, times, steady), is_direct=False)

    @classmethod
    def _of(cls, steps: Steps, source: int, target: int, taken: Ints, times: Ints, steady: bool) -> Passage:
        """With `steady`, visits before `lookback`, few of which are seen, are taken to be like later ones."""
        periods, visits = steps.periods, steps.time[steps.activity == source]
        wraps = steady and periods.is_sliding
        visits = visits[visits >= periods.start] if wraps else visits
        copies = min(_FEWEST_CHANCES // max(len(visits), 1) + 1, 8)
        reached, waits = (
            np.repeat(visits, copies),
            np.sort(times[1] - times[0]) if len(taken) else np.zeros(1, np.int64),
        )
        done = reached + waits[(scattered(np.arange(len(reached))) * len(waits)).astype(np.int64)]
        if wraps:
            turn = periods.last_time + 1 - periods.start
            back = (done - periods.start) // turn * turn
            reached, done = reached - back, done - back
        if periods.length == DAY and len(taken) >= _RHYTHM_SHOWS:
            # What falls due on a day of the week when it is never done waits for the next.
            is_idle = np.bincount(times[1] // DAY % 7, minlength=7) < _IDLE_DAY * len(taken)
            for _ in range(is_idle.sum()):
                done = np.where(is_idle[done // DAY % 7], done + DAY, done)
        chances = np.stack([reached, done])[:, done <= periods.last_time]
        return cls(source, target, steps.case[taken], times, chances, 1 / copies)

    @property
    def wait(self) -> int:
        return int(np.median(self.taken[1] - self.taken[0])) if len(self.cases) else 0

    def comes_in_batches(self, periods: Periods) -> bool:
        """Whether it is taken on a few days far apart, as at the end of each month."""
        indices, sizes = np.unique(periods.index(self.taken[DONE]), return_counts=True)
        is_batch = sizes >= max(_BATCH * len(self.cases), tuning.FEWEST_SHOWING)
        busy = indices[is_batch]
        firsts = np.flatnonzero(np.diff(busy, prepend=busy[:1] - 2 * periods.turn) >= 2 * periods.turn)
        if len(firsts) < 2 or (np.maximum.reduceat(busy, firsts) - busy[firsts]).max() > 1:
            return False
        return bool(sizes[is_batch].sum() >= _USUAL * len(self.cases))

    def sums(self, start: int, end: int, clock: Clock) -> tuple[float, float]:
        """How many took the step in this time, and how many could have."""
        taken, chances = (
            np.count_nonzero((t[clock] >= start) & (t[clock] < end)) for t in (self.taken, self.chances)
        )
        return float(taken), float(chances * self.weight)

    def shares(self, window: Window, clock: Clock) -> tuple[float, float]:
        before, after = (
            k / max(n, k, 1) for k, n in (self.sums(*window[:2], clock), self.sums(*window[1:], clock))
        )
        return before, after

    def dated(self, window: Window, reach: int, rose: bool) -> Dated:
        """On the clock that shows the sharper change. A step's own is preferred, as it needs no guess."""
        options = []
        for clock in (REACHED, DONE):
            moment, evidence = moment_between(
                np.sort(self.taken[clock]), np.sort(self.chances[clock]), window, reach, rose
            )
            options.append(Dated(evidence, moment, clock))
        return max(options)


def usual(activities: Ints) -> int | None:
    """The activity, or `EDGE`, that most of these are."""
    sizes = np.bincount(activities - EDGE, minlength=1)
    return int(sizes.argmax()) + EDGE if sizes.max() >= max(_USUAL * len(activities), 1) else None

"""The cases that came to a step, against those that had reached the place before it in good time."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.dating import moment_between
from drift_tasks.log.arrays import DAY, Bools, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.sampling import scattered
from drift_tasks.measures.periods import Window
from drift_tasks.measures.quantiles import median
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

Clock = Literal[0, 1]
"""A change strikes cases as they reach the place before a step, or as the step would be done."""
REACHED: Clock = 0
DONE: Clock = 1
_USUAL = 0.6
"""An activity has a usual neighbour if that stands next to it this often."""
_BATCH = 0.05
_FEWEST_CHANCES, _MOST_COPIES = 20_000, 8
_IDLE_DAY, _RHYTHM_SHOWS = 0.01, 100


class Dated(NamedTuple):
    evidence: float
    moment: int
    clock: Clock


class Chances(NamedTuple):
    """Each visit to a passage's source, had it taken the step after one of the usual waits."""

    moments: Ints
    """By clock."""
    weight: float
    """Of each. Few visits are given several waits each."""


@dataclass(frozen=True, eq=False)
class Passage:
    steps: Steps
    source: int
    """An activity, or `EDGE` for all cases."""
    target: int
    cases: Ints
    taken: Ints
    """By clock, the moments of the cases that took the step."""
    is_steady: bool
    """Whether visits before `lookback`, few of which are seen, are taken to be like later ones."""
    is_direct: bool = True
    """False where other steps may lie between the source and the target."""
    _sums: dict[tuple[int, int, Clock], tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def between(cls, steps: Steps, source: int, target: int, *, steady: bool = False) -> Passage:
        visits = steps.visits(source)
        taken = visits[steps.following[visits] == target]
        reached = steps.time[taken]
        times = np.array([reached, reached + steps.wait[taken]])
        return cls(steps, source, target, steps.case[taken], times, steady)

    @classmethod
    def to(cls, steps: Steps, target: int, window: Window, *, steady: bool = False) -> Passage:
        """From the activity's usual predecessor, or else from the start of its case."""
        firsts = steps.first_per_case(steps.visits(target))
        source = usual(steps.activity[steps.during(firsts, window.start, window.end) - 1])
        if source is not None:
            return cls.between(steps, source, target, steady=steady)
        assert steps.log.start_times is not None
        cases = steps.case[firsts]
        times = np.array([steps.log.start_times[cases], steps.time[firsts]])
        return cls(steps, EDGE, target, cases, times, steady, is_direct=False)

    @cached_property
    def chances(self) -> Chances:
        periods, visits = self.steps.periods, self.steps.time[self.steps.visits(self.source)]
        wraps = self.is_steady and periods.is_sliding
        visits = visits[visits >= periods.start] if wraps else visits
        copies = min(_FEWEST_CHANCES // max(len(visits), 1) + 1, _MOST_COPIES)
        draws = _draws((len(visits) * copies).bit_length())[: len(visits) * copies]
        is_idle = np.zeros(7, np.bool_)
        if periods.length == DAY and len(self.cases) >= _RHYTHM_SHOWS:
            is_idle = np.bincount(self.taken[DONE] // DAY % 7, minlength=7) < _IDLE_DAY * len(self.cases)
        seen = periods.start, periods.last_time
        return Chances(_chances(visits, self._waits, draws, seen, wraps, is_idle), 1 / copies)

    @cached_property
    def _waits(self) -> Ints:
        return np.sort(self.taken[DONE] - self.taken[REACHED]) if len(self.cases) else np.zeros(1, np.int64)

    @cached_property
    def wait(self) -> int:
        return int(median(self._waits))

    def is_taken_by(self, steps: Ints) -> Bools:
        """For each of these steps, whether its case went this way."""
        has_taken = np.zeros(len(self.steps.log), np.bool_)
        has_taken[self.cases] = True
        return has_taken[self.steps.case[steps]]

    def comes_in_batches(self) -> bool:
        """Whether it is taken on a few days far apart, as at the end of each month."""
        periods = self.steps.periods
        indices = periods.index(self.taken[DONE])
        sizes = np.bincount(indices - indices.min(initial=0))
        busy = (sizes >= max(_BATCH * len(self.cases), tuning.FEWEST_SHOWING)).nonzero()[0]
        if not len(busy) or sizes[busy].sum() < _USUAL * len(self.cases):
            return False
        batches = np.split(busy, (np.diff(busy) >= 2 * periods.turn).nonzero()[0] + 1)
        return len(batches) > 1 and all(batch[-1] - batch[0] <= 1 for batch in batches)

    def sums(self, start: int, end: int, clock: Clock) -> tuple[float, float]:
        """How many took the step in this time, and how many could have."""
        if (start, end, clock) not in self._sums:
            moments = self.taken[clock], self.chances.moments[clock]
            taken, chances = (np.count_nonzero((times >= start) & (times < end)) for times in moments)
            self._sums[start, end, clock] = float(taken), float(chances * self.chances.weight)
        return self._sums[start, end, clock]

    def shares(self, window: Window, clock: Clock) -> tuple[float, float]:
        before, after = (
            k / max(n, k, 1) for k, n in (self.sums(*window[:2], clock), self.sums(*window[1:], clock))
        )
        return before, after

    def rise(self, window: Window, clock: Clock) -> float:
        before, after = self.shares(window, clock)
        return after - before

    def dated(self, window: Window, reach: int, rose: bool) -> Dated:
        """On the clock that shows the sharper change. A step's own is preferred, as it needs no guess."""
        options = []
        for clock in (REACHED, DONE):
            moment, evidence = moment_between(
                self.taken[clock], self.chances.moments[clock], window, reach, rose
            )
            options.append(Dated(evidence, moment, clock))
        return max(options)


def usual(activities: Ints) -> int | None:
    """The activity, or `EDGE`, that most of these are."""
    sizes = np.bincount(activities - EDGE, minlength=1)
    commonest = int(sizes.argmax())
    return commonest + EDGE if sizes[commonest] >= max(_USUAL * len(activities), 1) else None


@cache
def _draws(bits: int) -> Floats:
    return scattered(np.arange(1 << bits))


@kernel
def _chances(
    visits: Ints, waits: Ints, draws: Floats, seen: tuple[int, int], wraps: bool, is_idle: Bools
) -> Ints:
    """The visits share the draws among them. With `wraps`, what falls due too late comes round again."""
    (start, last_time), moments, n_chances = seen, np.empty((2, len(draws)), np.int64), 0
    copies, turn, has_idle_days = len(draws) // max(len(visits), 1), last_time + 1 - start, is_idle.any()
    for visit in range(len(visits)):
        for draw in range(visit * copies, (visit + 1) * copies):
            reached = visits[visit]
            done = reached + waits[int(draws[draw] * len(waits))]
            if wraps:
                back = (done - start) // turn * turn
                reached, done = reached - back, done - back
            # What falls due on a day of the week when it is never done waits for the next.
            while has_idle_days and is_idle[done // DAY % 7]:
                done += DAY
            moments[0, n_chances], moments[1, n_chances] = reached, done
            n_chances += done <= last_time
    return moments[:, :n_chances]

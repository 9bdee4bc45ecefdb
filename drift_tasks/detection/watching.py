"""A stream in calendar time: every kind of measure counted per period and searched, also within segments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.moments import Move, find_moves
from drift_tasks.detection.segments import Outcomes, Segment, Segments
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Cases
from drift_tasks.log.sampling import sample
from drift_tasks.measures.catalogue import KINDS
from drift_tasks.measures.flow import Occurrences, Routes
from drift_tasks.measures.kinds import Moved
from drift_tasks.measures.periods import Periods
from drift_tasks.measures.quantiles import quantile, quantiles
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.waits import Waits
from drift_tasks.statistics.comparison import compare
from drift_tasks.statistics.counts import Sums
from drift_tasks.statistics.series import Series
from drift_tasks.statistics.trials import Trials

MOST_EVENTS = 400_000
"""A larger stream is sampled evenly. Shares are then known far more closely than the floors ask."""
_FEWEST_CASES = 200
_AGES = 8


def steps_of(cases: Cases, first_time: int, last_time: int) -> Steps | None:
    share = min(max(MOST_EVENTS / max(cases.n_events, 1), _FEWEST_CASES / len(cases)), 1.0)
    log = sample(cases, share)
    return None if log.event_times is None else Steps.of(log, Periods.of(log, first_time, last_time), share)


@dataclass(frozen=True, eq=False)
class Watch:
    steps: Steps
    segments: Segments | None
    moves: list[tuple[Move, Segment]]
    """Each with the segment in which it was found. The strongest come first."""

    @classmethod
    def of(cls, steps: Steps, batching: float = 1.0) -> Watch:
        segments = Segments.of(steps.log)
        searched = segments.searched() if segments else []
        extra = tuning.WITHIN_SEGMENT + math.log(max(len(searched), 1))
        moves: list[tuple[Move, Segment]] = []
        for kind in filter(None, (kind.fit(steps) for kind in KINDS)):
            trials = Trials.of(kind, steps, kind.observe(steps), batching)
            moves += [(move, Segment()) for move in find_moves(Series(trials))]
            for segment in searched if kind.by_segment else ():
                moves += [(move, segment) for move in find_moves(Series(trials, segment.cases), extra)]
        return cls(steps, segments, sorted(moves, key=lambda found: -found[0].margin))

    def confined(self, move: Move, found_in: Segment) -> tuple[Move, Segment] | None:
        """The segment that carries a move, and the move as it is there. None if it stood out by chance."""
        if self.segments is None:
            return move, found_in
        trials, (steps, is_after, is_hit) = move.series.source, self._trials(move, self._in_reach(move))
        outcomes = Outcomes(self.steps.case[steps], is_after, is_hit)
        if trials.kind.exposure() is not None:
            # Time is weighed by what all cases did in it, so that the week's rhythm cancels.
            n_before, n_after = np.bincount(outcomes.is_after, minlength=2) + 0.5
            exposures = n_before / max(move.shares[0], 1e-12), n_after / max(move.shares[1], 1e-12)
            outcomes = outcomes._replace(exposures=exposures)
        segment = self.segments.carrying(
            outcomes._replace(dispersion=move.dispersion), trials.kind.column(move.key)
        )
        if segment.values == found_in.values:
            return move, segment
        there = move.among(Series(trials, segment.cases))
        return (there, segment) if there else (move, found_in) if segment.values else None

    def _in_reach(self, move: Move) -> Bools | None:
        """For an activity, the cases that came to a place before it. Its branch alone makes no segment."""
        if not isinstance(move.kind, Occurrences):
            return None
        steps = self.steps
        events = steps.visits(move.key.outcome)
        has_reached = np.zeros(len(steps.log), np.bool_)
        for earlier in set(steps.activity[events - 1].tolist()):
            has_reached[steps.case[steps.visits(earlier)]] = True
        return has_reached

    def is_matter_of_age(self, move: Move) -> bool:
        """While a log fills or drains, the cases at a step are its quickest or its slowest, and so differ."""
        if move.is_given or not (isinstance(move.kind, Routes | Waits) and self._has_long_cases):
            return False
        return self.is_matter_of(move, self._age_strata)

    def is_matter_of(self, move: Move, strata_of: Callable[[Ints], Ints], least: float = 0.0) -> bool:
        """Whether little is left of a move within the strata into which a function sorts steps."""
        steps, is_after, is_hit = self._trials(move, move.series.cases)
        strata = strata_of(steps)
        n = int(strata.max()) + 1
        cells = np.bincount((2 * is_after + is_hit) * n + strata, minlength=4 * n).reshape(2, 2, -1, 1) * 1.0
        before, after = (Sums(side[1], side.sum(axis=0)) for side in cells)
        plain, within = compare(before.pooled, after.pooled), compare(before, after)
        is_left = within.rose[0] == plain.rose[0] and within.size[0] >= plain.size[0] / 2
        return not (is_left and within.evidence[0] >= max(plain.evidence[0] / 4, least * move.dispersion))

    def _age_strata(self, steps: Ints) -> Ints:
        assert self.steps.log.start_times is not None
        ages = self.steps.time[steps] - self.steps.log.start_times[self.steps.case[steps]]
        return np.searchsorted(quantiles(ages, [part / _AGES for part in range(1, _AGES)]), ages)

    @cached_property
    def _has_long_cases(self) -> bool:
        return bool(quantile(self.steps.lasted, 0.9) > tuning.SAME_MOMENT * self.steps.periods.length)

    def _trials(self, move: Move, cases: Bools | None = None) -> tuple[Ints, Bools, Bools]:
        """Those in its window: their steps, which come after the change, and which are hits."""
        steps, is_hit = move.series.source.of_measure(move.measure, cases)
        periods, (start, split, end) = self.steps.period[steps], move.window
        wanted = (periods >= start) & (periods < end)
        return steps[wanted], periods[wanted] >= split, is_hit[wanted]

    def moved(self, move: Move) -> Moved:
        window, steps = self.steps.periods.window(move.window), move.series.steps
        return Moved(
            move.key, window, move.shares, move.dispersion, steps, self.steps, move.trials()[0], move.is_given
        )

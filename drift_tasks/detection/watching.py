"""A stream in calendar time: every kind of measure counted per period and searched, also within segments."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.moments import Move, find_moves
from drift_tasks.detection.segments import Outcomes, Segment, Segments
from drift_tasks.log.eventlog import Cases
from drift_tasks.log.sampling import sample
from drift_tasks.measures.catalogue import KINDS
from drift_tasks.measures.kinds import Moved
from drift_tasks.measures.periods import Periods
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.series import Trials

MOST_EVENTS = 400_000
"""A larger stream is sampled evenly. Shares are then known far more closely than the floors ask."""
_FEWEST_CASES = 200


def steps_of(cases: Cases, first_time: int, last_time: int) -> Steps:
    share = min(max(MOST_EVENTS / max(cases.n_events, 1), _FEWEST_CASES / len(cases)), 1.0)
    log = sample(cases, share)
    return Steps.of(log, Periods.of(log, first_time, last_time), share)


@dataclass(frozen=True, eq=False)
class Watch:
    steps: Steps
    segments: Segments | None
    moves: list[tuple[Move, Segment]]
    """Each with the segment in which it was found. The strongest come first."""

    @classmethod
    def of(cls, steps: Steps, least_share: float | None = None) -> Watch:
        segments = Segments.of(steps.log)
        searched = segments.searched() if segments else []
        extra = tuning.WITHIN_SEGMENT + math.log(max(len(searched), 1))
        moves: list[tuple[Move, Segment]] = []
        for kind in filter(None, (kind.fit(steps) for kind in KINDS)):
            trials = Trials.of(kind, steps, kind.observe(steps), least_share)
            moves += [(move, Segment()) for move in find_moves(trials.count())]
            for segment in searched if kind.by_segment else ():
                moves += [(move, segment) for move in find_moves(trials.count(segment.cases), extra)]
        return cls(steps, segments, sorted(moves, key=lambda found: -found[0].margin))

    def confined(self, move: Move, found_in: Segment) -> tuple[Move, Segment]:
        """The segment that carries a move, and the move as it is there."""
        if self.segments is None:
            return move, found_in
        trials, (start, split, end) = move.series.source, move.window
        own = np.flatnonzero(trials.seen.group == move.key.group)
        periods = self.steps.period[trials.seen.step[own]]
        own, periods = (values[(periods >= start) & (periods < end)] for values in (own, periods))
        outcomes = Outcomes(trials.cases[own], periods >= split, trials.seen.outcome[own] == move.key.outcome)
        if trials.kind.exposure(self.steps) is not None:
            # Time is weighed by what all cases did in it, so that the week's rhythm cancels.
            n_before, n_after = np.bincount(outcomes.is_after, minlength=2) + 0.5
            exposures = n_before / max(move.shares[0], 1e-12), n_after / max(move.shares[1], 1e-12)
            outcomes = outcomes._replace(exposures=exposures)
        segment = self.segments.carrying(
            outcomes._replace(dispersion=move.dispersion), trials.kind.column(move.key)
        )
        if segment.values == found_in.values:
            return move, segment
        there = move.among(trials.count(segment.cases))
        return (there, segment) if there else (move, found_in)

    def moved(self, move: Move) -> Moved:
        steps, seen, cases = self.steps, move.series.source.seen, move.series.cases
        window = steps.periods.window(move.window)
        trials = steps.only(seen.step[seen.group == move.key.group])
        wanted = trials.within(window.start, window.end)
        if cases is not None:
            steps, wanted = steps.only(cases[steps.case]), wanted & cases[trials.case]
        return Moved(
            move.key, window, move.shares, move.dispersion, steps, trials.only(wanted), move.is_given
        )

"""How many cases arrive."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import DAY, Bools, Floats, Ints
from drift_tasks.measures.formats import rounded
from drift_tasks.measures.kinds import Key, Measures, Moved, Observations, Perspective, Reading
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

_SATURDAY = 5
_FASTEST_GROWTH = 0.025
"""Per period."""
_WEEK_AS_BEFORE = 1.6


@dataclass(frozen=True, eq=False)
class Arrivals(Measures):
    perspective: ClassVar[Perspective] = "volume"
    demand: ClassVar = tuning.ARRIVALS
    by_segment: ClassVar[bool] = False
    """More arrivals in one segment and fewer in another are a change in the mix of values."""
    whole: Bools
    """The periods that were seen from their start to their end."""

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        periods, as_of = steps.periods, steps.log.view.as_of
        # An export often takes in no new cases while it waits for the others to finish.
        is_export = as_of is None or as_of <= periods.last_time
        end = int(steps.start_time.max()) if is_export else periods.last_time
        starts = periods.start + np.arange(periods.n) * periods.length
        return cls(
            (starts >= max(periods.seen_from, steps.true_starts_from)) & (starts < periods.whole_until(end))
        )

    def observe(self, steps: Steps) -> Observations:
        starts = steps.visits(EDGE)[steps.counts[steps.visits(EDGE)]]
        starts = starts[self.whole[steps.period[starts]]]
        return Observations(starts, np.zeros_like(starts), np.zeros_like(starts))

    def exposure(self) -> Bools:
        return self.whole

    def label(self, key: Key, steps: Steps) -> str:
        return "New cases"

    def describe(self, moved: Moved) -> Reading | None:
        periods = moved.steps.periods
        start, split, end = periods.index(np.array(moved.window))
        starts = moved.steps.period[moved.steps.is_start & moved.steps.counts]
        every_count = np.bincount(starts, minlength=periods.n)
        seen = np.flatnonzero(self.whole[start:end]) + start
        if not (len(seen) and seen[0] < split <= seen[-1]):
            return None
        counts = every_count[seen]
        # Cases that only came a few days late, as after a closed weekend, are as many as ever.
        week = slice(split, split + periods.turn)
        if end < week.stop and self.whole[week].sum() == periods.turn:
            change = (every_count[week].mean() + 1) / (counts[seen < split].mean() + 1)
            if max(change, 1 / change) ** 2 < self.demand.ratio:
                return None
        if not moved.is_given and _is_growth(counts, seen, split, periods.strata[seen], moved.shares):
            return None
        before, after = (
            float(counts[side].mean()) / moved.steps.coverage for side in (seen < split, seen >= split)
        )
        # The shares allow for the weekdays that each side holds.
        after = before * moved.shares[1] / moved.shares[0] if moved.shares[0] else after
        verb = "rose" if after > before else "fell"
        sentence = f"Arrivals {verb} from {rounded(before)} to {rounded(after)} cases {periods.each}."
        return Reading("arrivals", before, after, f"cases {periods.each}", sentence)


@dataclass(frozen=True, eq=False)
class WeekendArrivals(Arrivals):
    """When an office closes at weekends, or opens, a week has as many cases as before."""

    demand: ClassVar = tuning.WEEKEND_ARRIVALS

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        periods = steps.periods
        return cls(Arrivals.fit(steps).whole & (periods.strata >= _SATURDAY) & (periods.length == DAY))

    def label(self, key: Key, steps: Steps) -> str:
        return "New cases at weekends"

    def describe(self, moved: Moved) -> Reading | None:
        start, split, end = moved.steps.periods.index(np.array(moved.window))
        days = float(self.whole[start:split].sum()), float(self.whole[split:end].sum())
        before, after = (
            len(side.case) / side.coverage / max(n, 1) for side, n in zip(moved.sides(), days, strict=True)
        )
        starts = moved.steps.period[moved.steps.is_start]
        old, new = (
            np.count_nonzero((starts >= a) & (starts < b)) / (b - a)
            for a, b in ((start, split), (split, end))
        )
        if max(old, new) > _WEEK_AS_BEFORE * min(old, new):
            return None
        verb = "rose" if after > before else "fell"
        sentence = f"Arrivals at weekends {verb} from {rounded(before)} to {rounded(after)} cases a day."
        return Reading("arrivals", float(before), float(after), "cases a day", sentence)


def _is_growth(counts: Ints, seen: Ints, split: int, strata: Ints, levels: tuple[float, float]) -> bool:
    """Whether a slow and steady trend fits about as well as a step."""
    if max(levels) > min(levels) * np.exp(_FASTEST_GROWTH * np.ptp(seen) / 2):
        return False
    usual = (np.bincount(strata, counts) / np.maximum(np.bincount(strata), 1))[strata]
    shapes = (seen >= split).astype(float), (seen / len(seen)).astype(float)
    stepped, growing = (_misfit(counts.astype(float), usual, x) for x in shapes)
    return bool(len(seen) / 2 * np.log(growing / stepped) < tuning.SETTLED_QUESTION)


def _misfit(counts: Floats, usual: Floats, x: Floats) -> float:
    """The squares that a line in `x` leaves, at best of three scales: growth may be linear or compound."""
    weights, ratios = np.sqrt(usual), (counts + 0.5) / (usual + 0.5)
    terms = np.column_stack([weights, weights * x])
    misfits = []
    for scale, back in ((np.log, np.exp), (np.sqrt, np.square), (np.positive, np.abs)):
        intercept, slope = np.linalg.lstsq(terms, weights * scale(ratios))[0]
        misfits.append(usual @ (np.sqrt(ratios) - np.sqrt(back(intercept + slope * x))) ** 2)
    return float(min(misfits)) + 1e-9

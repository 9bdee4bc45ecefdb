"""One kind of measures counted per period, ready for any window to be compared."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import NO_FLOOR, Floor, compare_periods
from drift_tasks.statistics.counts import PeriodCounts
from drift_tasks.statistics.swings import Caution, Claims, SwingBasis, discounted
from drift_tasks.statistics.trials import Trials


class Contrast(NamedTuple):
    """One measure on the two sides of a window."""

    shares: tuple[float, float]
    evidence: float
    dispersion: float

    @property
    def rose(self) -> bool:
        return self.shares[1] > self.shares[0]


@dataclass(frozen=True, eq=False)
class Series:
    source: Trials
    cases: Bools | None = None
    """Those of a segment, or None for all."""

    @property
    def periods(self) -> Periods:
        return self.source.steps.periods

    @cached_property
    def tally(self) -> PeriodCounts:
        return self.source.whole if self.cases is None else self.source.among(self.cases)

    @cached_property
    def steps(self) -> Steps:
        steps = self.source.steps
        return steps if self.cases is None else steps.only(self.cases[steps.case].nonzero()[0])

    def compare(self, measure: int, window: Window, *, is_return: bool = False) -> Contrast:
        """With the dispersion that the periods around it show, or for a return those within it."""
        measures, windows, first = np.array([measure]), np.array([window]), np.zeros(1, np.int64)
        plain = self._plain(measures, windows, self.source.floor)
        claims = Claims(measures, windows, plain[0], plain[2], np.zeros(1), first, first)
        (before, after, _), left = plain[:, 0].tolist(), discounted(claims, *self._swings, is_return)
        return Contrast((before, after), *left[:, 0].tolist())

    def winners(self, measures: Ints, windows: Ints, needed: Floats, rivalry: Ints) -> dict[int, Contrast]:
        """By row, `compare` of the windows that pass what is `needed` by the most among their rivals.

        Some that pass by less may be among them.
        """
        found = self._plain(measures, windows, self.source.floor)
        before, after, plain = found[0], found[1], found[2]
        if self.source.kind.only_rises:
            plain *= after > before
        spare = plain - needed
        if spare.max() <= 0:
            return {}
        claims = Claims(measures, windows, before, plain, needed, rivalry, (-spare).argsort())
        left = discounted(claims, *self._swings, False)
        return {
            row: Contrast((before.item(row), after.item(row)), *left[:, row].tolist())
            for row in left[0].nonzero()[0].tolist()
        }

    def likelihoods(self, measure: int, start: int, splits: Ints, end: int) -> Floats:
        """For placing a change: the evidence as if trials were independent, and without a floor."""
        windows = np.empty((len(splits), 3), np.int64)
        windows[:, 0], windows[:, 1], windows[:, 2] = start, splits, end
        evidence: Floats = self._plain(np.full(len(windows), measure), windows, NO_FLOOR)[2]
        return evidence

    def shares_in(self, measure: int, one: tuple[int, int], other: tuple[int, int]) -> tuple[float, float]:
        """In two stretches of periods that need not touch."""
        before, after, _ = self._plain(np.array([measure]), np.array([[*one, *other]]), NO_FLOOR)[
            :, 0
        ].tolist()
        return before, after

    def _plain(self, measures: Ints, windows: Ints, floor: Floor) -> Floats:
        return compare_periods(self.tally, self.periods.strata, measures, windows, floor.plain)

    @cached_property
    def _swings(self) -> tuple[SwingBasis, Caution]:
        source, periods, demand = self.source, self.periods, self.source.kind.demand
        basis = SwingBasis(
            self.tally,
            source.whole,
            self.cases is not None,
            periods.strata,
            periods.turn,
            max(tuning.USUAL_HISTORY, 4 * periods.turn),
            source.kin,
            source.witnesses,
            np.full((periods.n + 1, 2), np.nan),
        )
        numbers = (
            demand.memory,
            demand.tails,
            demand.spells,
            source.least_dispersion,
            tuning.PRIOR_PERIODS,
            tuning.MOST_PERSISTENCE,
            tuning.JAMMED,
            tuning.SWING_Z,
            tuning.PRECEDENT,
        )
        return basis, Caution(*map(float, numbers))

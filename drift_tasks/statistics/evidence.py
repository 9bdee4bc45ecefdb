"""Counts by position with their calibration, ready for any two stretches to be compared."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Codes, Floats, Ints, offsets_of
from drift_tasks.log.compiled import kernel
from drift_tasks.measures.quantiles import median
from drift_tasks.statistics.comparison import Differences, Floor, compare, scan
from drift_tasks.statistics.counts import Counts, Sums, columns_of


@dataclass(frozen=True, eq=False)
class Evidence:
    keys: Ints
    hits: Codes
    """Running totals: strata by block edges by measures."""
    trials: Floats
    """Strata by block edges."""
    strata: Ints
    """Per block. Those of -1 are left out."""
    floor: Floor
    dispersion: Floats
    bars: Floats
    """Per measure, the evidence that confirms a change between the shortest windows."""

    @classmethod
    def of(cls, counts: Counts, strata: Ints, floor: Floor) -> Self:
        members, sizes = strata == np.arange(max(int(strata.max()), 0) + 1)[:, None], counts.sizes
        hits = np.stack([_running_totals(counts.hits, included) for included in members])
        trials = np.array([offsets_of(sizes * included) for included in members], float)
        n_measures = len(counts.keys)
        n_tests = max(n_measures, 1) * max(sizes.sum() / tuning.CASES_PER_PLACE, 1)
        bars = np.full(n_measures, math.log(n_tests / tuning.FALSE_ALARMS))
        return cls(counts.keys, hits, trials, strata, floor, np.ones(n_measures), bars)

    def dispersed(self, dispersion: Floats) -> Self:
        """Cases in runs weigh less, and their windows count as shorter."""
        return replace(self, dispersion=dispersion, bars=self.bars + np.log(dispersion / self.dispersion) / 2)

    @property
    def batching(self) -> float:
        """The usual dispersion."""
        return median(self.dispersion) if len(self.keys) else 1.0

    def dispersion_of(self, keys: Ints) -> Floats:
        """A measure that was too rare to be calibrated has the least of any."""
        least = self.dispersion.min() if len(self.keys) else 1.0
        return np.append(self.dispersion, least)[columns_of(keys, self.keys)]

    def knowing(self, changing: list[int]) -> Self:
        """A measure that is known to change no longer has to be picked out of all the others."""
        bars = self.bars.copy()
        bars[changing] -= tuning.KNOWN_RELIEF * math.log(max(len(bars), 1) / max(len(changing), 1))
        return replace(self, bars=bars)

    def only(self, measures: Ints) -> Self:
        hits, dispersion = self.hits.take(measures, axis=2), self.dispersion[measures]
        return replace(
            self, keys=self.keys[measures], hits=hits, dispersion=dispersion, bars=self.bars[measures]
        )

    def sums(self, start: int, end: int) -> Sums:
        hits, trials = self.hits[:, end] - self.hits[:, start], self.trials[:, end] - self.trials[:, start]
        return Sums(hits.astype(float), trials[:, None].copy())

    def compare(self, before: Sums, after: Sums) -> Differences:
        return compare(before, after, self.floor, self.dispersion)

    def excess(self, before: Sums, after: Sums) -> Floats:
        """Per measure, by how much the evidence passes the bar."""
        return self.compare(before, after).evidence - self.bars + _relief(min(before.size, after.size))

    def margins(self, windows: Ints, least: float) -> Floats:
        """Per row of block edges (start, split, end), the greatest `excess`, or `least` if that is more."""
        start, split, end = self.trials.sum(axis=0)[windows].T
        relief = _relief(np.minimum(split - start, end - split))
        margins = least - relief
        scan((self.hits, self.trials), windows, self.floor.plain, self.dispersion, self.bars, margins)
        return np.where(margins > least - relief, margins + relief, least)


def _relief(shorter: Floats | float) -> Floats:
    return tuning.LONG_WINDOW_RELIEF * np.log(np.maximum(shorter / tuning.CASES_PER_PLACE, 1.0))


@kernel
def _running_totals(hits: Codes, included: Bools) -> Codes:
    """Block edges by measures: the sum over the included blocks before each edge."""
    totals = np.zeros((len(hits) + 1, hits.shape[1]), np.int32)
    for block in range(len(hits)):
        for measure in range(hits.shape[1]):
            totals[block + 1, measure] = totals[block, measure] + hits[block, measure] * included[block]
    return totals

"""A finding's leading measure over time, for its chart."""

from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import DAY, Floats, Ints
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.measures.quantiles import quantiles_by

_FEWEST_POINTS, _MOST_POINTS = 8, 120
_FEWEST_TRIALS = 8


class Curve(NamedTuple):
    """The fields are the columns of the `series` table."""

    time: Ints
    value: Floats
    trials: Ints
    level: Floats
    label: str
    unit: str


class Frame(NamedTuple):
    """The stretch that a chart shows, and the levels in it."""

    periods: Periods
    window: Window
    levels: tuple[float, float]
    has_ended: bool

    def shares(self, hits: Ints, trials: Ints, label: str, weight: float = 1.0) -> Curve:
        """From the moments of both."""
        edges = self._edges(trials, weight)
        k, n = _histogram(hits, edges), _histogram(trials, edges) * weight
        return self._curve(edges, k / np.maximum(np.maximum(n, k), 1), np.maximum(n, k), label, "share")

    def medians(self, times: Ints, numbers: Floats, label: str, unit: str) -> Curve:
        edges = self._edges(times)
        values = quantiles_by(np.searchsorted(edges, times, side="right"), numbers, len(edges) + 1, [0.5])
        return self._curve(edges, values[1:-1, 0], _histogram(times, edges).astype(float), label, unit)

    def rates(self, times: Ints, coverage: float, label: str, unit: str) -> Curve:
        """Per period, as far as periods were seen whole."""
        edges = self._edges(times)
        edges = edges[edges <= self.periods.whole_until(self.periods.last_time)]
        n = _histogram(times, edges)
        values = n / coverage * self.periods.length / np.diff(edges)
        return Curve(edges[:-1], values, n, self._levels(edges), label, unit)

    def _edges(self, times: Ints, weight: float = 1.0) -> Ints:
        """Thin or long series are shown by weeks, or by several periods."""
        (start, split, end), length = self.window, self.periods.length
        end = min(2 * end - split if self.has_ended else end, self.periods.moment(self.periods.n))
        n_trials = np.count_nonzero((times >= start) & (times < end)) * weight
        width = -(
            -(end - start)
            // length
            // int(min(max(n_trials // _FEWEST_TRIALS, _FEWEST_POINTS), _MOST_POINTS))
        )
        width = max(-(-width // 7) * 7 if length == DAY and width > 1 else width, 1) * length
        split = self.periods.moment(int(self.periods.index(split + length // 2)))
        return np.arange(split - (split - start) // width * width, end + width, width)

    def _levels(self, edges: Ints) -> Floats:
        middles = (edges[:-1] + edges[1:]) // 2
        is_new = (middles >= self.window.split) & ((middles < self.window.end) | (not self.has_ended))
        return np.where(is_new, self.levels[1], self.levels[0])

    def _curve(self, edges: Ints, values: Floats, n: Floats, label: str, unit: str) -> Curve:
        seen = n >= 1
        trials = np.rint(n[seen]).astype(np.int64)
        return Curve(edges[:-1][seen], values[seen], trials, self._levels(edges)[seen], label, unit)


def _histogram(times: Ints, edges: Ints) -> Ints:
    """As `np.histogram`, whose last bin holds its end, at a fraction of its overhead."""
    below = np.sort(times).searchsorted(np.concatenate([edges[:-1], edges[-1:] + 1]))
    return below[1:] - below[:-1]

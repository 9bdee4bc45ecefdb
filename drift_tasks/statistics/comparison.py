"""Did this share move? Every part that asks gets its answer here.

Both sides are first weighted to the same mix of strata, as Mantel and Haenszel weight them, so that a weekend
is held against weekends. The evidence is then the log-likelihood ratio of two shares against one, divided by
the measure's dispersion: the number of trials that are worth one independent trial.
"""

import math
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.statistics.counts import PeriodCounts, Sums


class Floor(NamedTuple):
    """The least change that counts."""

    share: float = 0.0
    cohens_h: float = 0.0
    ratio: float = 1.0

    @property
    def plain(self) -> tuple[float, float, float]:
        """Of one type, for which kernels are compiled once."""
        return float(self.share), float(self.cohens_h), float(self.ratio)


NO_FLOOR = Floor()


class Differences(NamedTuple):
    """Per measure, its share on each side, and the evidence that they differ."""

    before: Floats
    after: Floats
    evidence: Floats

    @property
    def rose(self) -> Bools:
        return self.after > self.before

    @property
    def high(self) -> Floats:
        return np.maximum(self.before, self.after)

    @property
    def size(self) -> Floats:
        return np.abs(self.after - self.before)


def compare(
    before: Sums, after: Sums, floor: Floor = NO_FLOOR, dispersion: Floats | float = 1.0
) -> Differences:
    """
    >>> weekdays = Sums(np.array([[300.0], [7]]), np.array([[1000.0], [10]]))
    >>> weekend = Sums(np.array([[3.0], [700]]), np.array([[10.0], [1000]]))
    >>> float(compare(weekdays, weekend).evidence[0].round(6))
    0.0
    """
    result = np.zeros((3, before.hits.shape[1]))
    _compare(*before, *after, floor.plain, result)
    return Differences(result[0], result[1], result[2] / dispersion)


@kernel
def _log_likelihood(share: float) -> float:
    return share * math.log(share) + (1 - share) * math.log(1 - share) if 0 < share < 1 else 0.0


@kernel
def _log_ratio(p: float, m: float, q: float, n: float, floor: tuple[float, float, float]) -> float:
    """Of the share `p` of `m` trials and `q` of `n`, against one share. Zero if closer than the floor."""
    share, cohens_h, ratio = floor
    p, q = min(p, 1.0), min(q, 1.0)
    if abs(p - q) <= share - 1e-12 or max(p, q) < ratio * min(p, q):
        return 0.0
    if cohens_h and 2 * abs(math.asin(math.sqrt(p)) - math.asin(math.sqrt(q))) < cohens_h:
        return 0.0
    both = (m + n) * _log_likelihood((p * m + q * n) / (m + n))
    return max(m * _log_likelihood(p) + n * _log_likelihood(q) - both, 0.0)


@kernel
def _weigh(m: Floats, n: Floats, weights: Floats) -> tuple[float, float]:
    """Fill in what a hit of each side and stratum adds to its share. Returns what the sides are worth."""
    total = spread_m = spread_n = 0.0
    for stratum in range(len(m)):
        total += m[stratum] * n[stratum] / max(m[stratum] + n[stratum], 1e-9)
    for stratum in range(len(m)):
        scale = max((m[stratum] + n[stratum]) * total, 1e-9)
        weights[0, stratum], weights[1, stratum] = n[stratum] / scale, m[stratum] / scale
        spread_m += weights[0, stratum] ** 2 * m[stratum]
        spread_n += weights[1, stratum] ** 2 * n[stratum]
    return (1 / spread_m, 1 / spread_n) if total > 0 else (0.0, 0.0)


@kernel
def _compare(
    k: Floats, m: Floats, j: Floats, n: Floats, floor: tuple[float, float, float], result: Floats
) -> None:
    weights, worth = np.zeros((2, len(k))), (0.0, 0.0)
    for measure in range(k.shape[1]):
        if measure < m.shape[1]:
            worth = _weigh(m[:, measure], n[:, measure], weights)
        if worth[0] > 0:
            p = q = 0.0
            for stratum in range(len(k)):
                p += weights[0, stratum] * k[stratum, measure]
                q += weights[1, stratum] * j[stratum, measure]
            result[0, measure], result[1, measure] = round(p, 14), round(q, 14)
            result[2, measure] = _log_ratio(p, worth[0], q, worth[1], floor)


@kernel
def compare_periods(
    tally: PeriodCounts, strata: Ints, measures: Ints, windows: Ints, floor: tuple[float, float, float]
) -> Floats:
    """The fields of `Differences`, for a measure and a row of period edges at a time.

    The first two edges of a row bound the earlier side, and the last two the later one.
    """
    n_strata, n_edges = strata.max() + 1, windows.shape[1]
    result, weights = np.zeros((3, len(windows))), np.zeros((2, n_strata))
    # The totals up to each edge are moved along with it, since neighbouring rows differ by little.
    totals, edges = np.zeros((n_edges, 2, n_strata)), np.zeros(n_edges, np.int64)
    m, n = np.zeros(n_strata), np.zeros(n_strata)
    for row, measure in enumerate(measures):
        if row == 0 or measure != measures[row - 1]:
            totals[:], edges[:] = 0, windows[row, 0]
        has_rhythm = tally.has_rhythm[measure]
        for edge in range(n_edges):
            old, new = edges[edge], windows[row, edge]
            edges[edge], sign = new, 1 if new > old else -1
            for period in range(min(old, new), max(old, new)):
                totals[edge, 0, strata[period] * has_rhythm] += sign * tally.hits[measure, period]
                totals[edge, 1, strata[period] * has_rhythm] += sign * tally.trials[measure, period]
        n_used = n_strata if has_rhythm else 1
        for stratum in range(n_used):
            m[stratum] = totals[1, 1, stratum] - totals[0, 1, stratum]
            n[stratum] = totals[-1, 1, stratum] - totals[-2, 1, stratum]
        worth = _weigh(m[:n_used], n[:n_used], weights)
        if worth[0] > 0:
            p = q = 0.0
            for stratum in range(n_used):
                p += weights[0, stratum] * (totals[1, 0, stratum] - totals[0, 0, stratum])
                q += weights[1, stratum] * (totals[-1, 0, stratum] - totals[-2, 0, stratum])
            result[0, row], result[1, row] = round(p, 14), round(q, 14)
            result[2, row] = _log_ratio(p, worth[0], q, worth[1], floor)
    return result


@kernel
def scan(
    totals: tuple[Codes, Floats],
    windows: Ints,
    floor: tuple[float, float, float],
    dispersion: Floats,
    bars: Floats,
    margins: Floats,
) -> None:
    """`compare` for many windows (start, split, end) of running totals whose measures share their trials.

    Raises each window's margin to that by which the evidence of its best measure passes its bar.
    """
    hits, trials = totals
    weights, sizes = np.zeros((2, len(hits))), np.zeros((2, len(hits)))
    p, q = np.zeros(len(bars)), np.zeros(len(bars))
    for row in range(len(windows)):
        start, split, end = windows[row, 0], windows[row, 1], windows[row, 2]
        for stratum in range(len(hits)):
            sizes[0, stratum] = trials[stratum, split] - trials[stratum, start]
            sizes[1, stratum] = trials[stratum, end] - trials[stratum, split]
        m, n = _weigh(sizes[0], sizes[1], weights)
        if m == 0:
            continue
        p[:], q[:] = 0, 0
        for stratum in range(len(hits)):
            first, middle, last = hits[stratum, start], hits[stratum, split], hits[stratum, end]
            u, v = weights[0, stratum], weights[1, stratum]
            for f in range(len(bars)):
                p[f] += u * (middle[f] - first[f])
                q[f] += v * (last[f] - middle[f])
        mix, worth = m / (m + n), m * n / (m + n)
        for f in range(len(bars)):
            # Pearson's statistic bounds the ratio from above, and needs no logarithm.
            both, needed = mix * p[f] + (1 - mix) * q[f], max(bars[f] + margins[row], 0.0) * dispersion[f]
            if (p[f] - q[f]) ** 2 * worth > max(needed * both * (1 - both), 1e-18):
                ratio = _log_ratio(p[f], m, q[f], n, floor)
                margins[row] = max(margins[row], ratio / dispersion[f] - bars[f] if ratio else -np.inf)

"""How far a measure swings from period to period when nothing has changed.

The trials of one period are alike, as in a batch or a queue, and a period is like the one before it. Both
correlations come from the differences between periods that lie one and two turns of the rhythm apart, all
around a change but never across it. So they owe nothing to how the search has cut the series.
"""

from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.statistics.counts import Counts, Sums

_PLAIN_STEP, _LEFT_OVER = 2.0, 0.1
_OVERLAP = 2.0
"""Pairs share their periods, so this many are worth one."""


class Swings(NamedTuple):
    """Per window."""

    correlation: Floats
    """Between two trials of one period."""
    persistence: Floats
    """Between two periods."""
    n_pairs: Floats
    z: Floats
    """By how many standard deviations the periods differ more than independent trials would."""

    @classmethod
    def around(
        cls,
        counts: Counts,
        strata: Ints,
        turn: int,
        measures: Ints,
        windows: Ints,
        *,
        is_return: bool = False,
    ) -> "Swings":
        facts = np.zeros((4, len(windows)))
        reach = 0 if is_return else max(tuning.USUAL_HISTORY, 4 * turn)
        _differ(counts.hits.T, counts.trials.T, strata, turn, reach, measures, windows, facts)
        facts[1] = np.minimum(facts[1], tuning.MOST_PERSISTENCE)
        return cls(*facts)


def side_sums(counts: Counts, strata: Ints, has_rhythm: Bools, measures: Ints, windows: Ints) -> list[Sums]:
    """Before and after each split, by stratum for the measures that have a rhythm."""
    sums = np.zeros((2, 2, strata.max() + 1, len(windows)))
    _add_up(counts.hits.T, counts.trials.T, strata, has_rhythm, measures, windows, sums)
    return [Sums(*side) for side in sums]


@kernel
def dispersions(
    trials: Codes, measures: Ints, windows: Ints, correlation: Floats, persistence: Floats
) -> Floats:
    """The variance of the difference between the sides, over what independent trials would give."""
    result = np.ones(len(windows))
    for row in range(len(windows)):
        variance = independent = 0.0
        for side in range(2):
            total = pairs = carried = 0.0
            for period in range(windows[row, side], windows[row, side + 1]):
                n = float(trials[measures[row], period])
                total, pairs = total + n, pairs + n * (n - 1 + 2 * carried)
                carried = persistence[row] * (carried + n)
            if total:
                variance += (total + correlation[row] * pairs) / total**2
                independent += 1 / total
        if independent:
            result[row] = variance / independent
    return result


@kernel
def _add_up(
    hits: Codes, trials: Codes, strata: Ints, has_rhythm: Bools, measures: Ints, windows: Ints, sums: Floats
) -> None:
    for row, measure in enumerate(measures):
        for side in range(2):
            for period in range(windows[row, side], windows[row, side + 1]):
                stratum = strata[period] * has_rhythm[measure]
                sums[side, 0, stratum, row] += hits[measure, period]
                sums[side, 1, stratum, row] += trials[measure, period]


@kernel
def _differ(
    hits: Codes,
    trials: Codes,
    strata: Ints,
    turn: int,
    reach: int,
    measures: Ints,
    windows: Ints,
    facts: Floats,
) -> None:
    for row, measure in enumerate(measures):
        split, end = windows[row, 1], windows[row, 2]
        # What follows a change may be restless itself, so it serves only where history is short.
        low = max(min(windows[row, 0], split - reach), split - 4 * reach, 0) if reach else windows[row, 0]
        high = split if split - low >= 4 * turn else min(max(end, low + reach), len(strata))
        series, spanned = (hits[measure], trials[measure], strata), np.zeros(high - low + 1)
        sums = _sum_pairs(series, turn, low, high, (split, end, split), spanned)
        # One earlier step, which accounts for nearly all that the pairs differ by, is a change and no swing.
        if sums[0] > _PLAIN_STEP * sums[4]:
            cut = int(low + np.argmax(np.cumsum(spanned)))
            rest = _sum_pairs(series, turn, low, high, (split, end, cut), spanned)
            sums = rest if rest[0] < _LEFT_OVER * sums[0] and 3 * rest[4] > sums[4] else sums
        excess, weight, products, pair_weight, n_pairs = sums
        if excess > 0 and weight > 0:
            facts[0, row] = min(excess / weight, 1.0)
            facts[1, row] = max(products, 0.0) / max(facts[0, row] * pair_weight, 1e-18)
            facts[3, row] = excess / np.sqrt(_OVERLAP * 2 * n_pairs)
        facts[2, row] = n_pairs / _OVERLAP


@kernel
def _sum_pairs(
    series: tuple[Codes, Codes, Ints],
    turn: int,
    low: int,
    high: int,
    cuts: tuple[int, int, int],
    spanned: Floats,
) -> tuple[float, float, float, float, float]:
    """Over the pairs that span no cut. The running total of `spanned` gets the excess across each period."""
    (hits, trials, strata), (split, end, cut) = series, cuts
    excess = weight = products = pair_weight = n_pairs = 0.0
    for lag in (turn, 2 * turn):
        last = last_root = 0.0
        for one in range(low, high - lag):
            other = one + lag
            m, n, both = float(trials[one]), float(trials[other]), hits[one] + hits[other]
            # A change may fall in the period on either side of its split.
            is_across = one <= split <= other + 1 or one <= cut <= other + 1 or one < end <= other
            if m and n and 0 < both < m + n and strata[one] == strata[other] and not is_across:
                variance = both * (m + n - both) * m * n / ((m + n) ** 2 * (m + n - 1))
                z = (hits[one] - both * m / (m + n)) / np.sqrt(variance)
                root = np.sqrt(2 * m * n / (m + n) - 1)
                excess, weight, n_pairs = excess + z * z - 1, weight + root * root, n_pairs + 1
                products, pair_weight = products + z * last, pair_weight + root * last_root
                spanned[one + 1 - low] += z * z - 1
                spanned[other + 1 - low] -= z * z - 1
                if root:
                    last, last_root = z, root
    return excess, weight, products, pair_weight, n_pairs

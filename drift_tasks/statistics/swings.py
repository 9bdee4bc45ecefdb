"""How far a measure swings from period to period when nothing has changed.

The trials of one period are alike, as in a batch or a queue, and a period is like the one before it. Both
correlations are taken from the residuals on each side of a change, and give the dispersion of its comparison.
"""

from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.statistics.counts import Counts, Sums


class Swings(NamedTuple):
    """Per window."""

    before: Sums
    after: Sums
    correlation: Floats
    """Between two trials of one period."""
    dispersion: Floats
    freedom: Floats
    """The degrees of freedom behind the dispersion."""


def swings_in(
    counts: Counts, strata: Ints, has_rhythm: Bools, measures: Ints, windows: Ints, usual: float
) -> Swings:
    sums, facts = np.zeros((2, 2, strata.max() + 1, len(windows))), np.zeros((3, len(windows)))
    tables = np.ascontiguousarray(counts.hits.T), np.ascontiguousarray(counts.trials.T)
    priors = usual, float(tuning.PRIOR_PERIODS if usual else 0), tuning.MOST_PERSISTENCE
    _measure(tables, strata, has_rhythm, measures.copy(), np.ascontiguousarray(windows), priors, sums, facts)
    return Swings(Sums(*sums[0]), Sums(*sums[1]), *facts)


@kernel
def _measure(
    tables: tuple[Codes, Codes],
    strata: Ints,
    has_rhythm: Bools,
    measures: Ints,
    windows: Ints,
    priors: tuple[float, float, float],
    sums: Floats,
    facts: Floats,
) -> None:
    usual, n_prior, most_persistence = priors
    for row in range(len(windows)):
        hits, trials, own = tables[0][measures[row]], tables[1][measures[row]], sums[:, :, :, row]
        rhythm = has_rhythm[measures[row]]
        squares = freedom = weight = products = pair_weight = n_seen = n_trials = 0.0
        for side in range(2):
            first, end = windows[row, side], windows[row, side + 1]
            for period in range(first, end):
                own[side, 0, strata[period] * rhythm] += hits[period]
                own[side, 1, strata[period] * rhythm] += trials[period]
            last = last_root = 0.0
            # The period in which a change falls belongs to neither side.
            for period in range(first + side, end):
                n, total = float(trials[period]), own[side, 1, strata[period] * rhythm]
                share = own[side, 0, strata[period] * rhythm] / max(total, 1.0)
                n_seen, n_trials = n_seen + (n > 0), n_trials + n
                if 0 < n < total and 0 < share < 1:
                    residual = (hits[period] - n * share) / np.sqrt(n * share * (1 - share))
                    free, root = 1 - n / total, np.sqrt(n * (1 - n / total))
                    squares, freedom, weight = squares + residual**2, freedom + free, weight + (n - 1) * free
                    products, pair_weight = products + residual * last, pair_weight + root * last_root
                    last, last_root = residual, root
        prior_weight = n_prior * n_trials / max(n_seen, 1.0)
        correlation = max(squares - freedom + usual * prior_weight, 0.0) / max(weight + prior_weight, 1e-9)
        correlation = min(correlation, 1.0)
        persistence = min(max(products, 0.0) / max(correlation * pair_weight, 1e-18), most_persistence)
        variance = independent = 0.0
        for side in range(2):
            total = pairs = carried = 0.0
            for period in range(windows[row, side], windows[row, side + 1]):
                n = float(trials[period])
                total, pairs = total + n, pairs + n * (n - 1 + 2 * carried)
                carried = persistence * (carried + n)
            if total:
                variance, independent = (
                    variance + (total + correlation * pairs) / total**2,
                    independent + 1 / total,
                )
        dispersion = variance / independent if independent else 1.0
        periods = (freedom + n_prior) * (1 - persistence) / (1 + persistence) + 1
        facts[0, row], facts[1, row] = correlation, dispersion
        facts[2, row] = periods / max(1 - 1 / dispersion, 1e-3) ** 2

"""How much of a log is noise, and which of its relations noise alone would explain."""

from typing import TypeVar, cast

import numpy as np

from drift_tasks.arrays import Floats, Ints
from drift_tasks.relations import EDGE, PRESENT, Relations, endpoints

Mean = TypeVar("Mean", float, Floats)

_STEPS_PER_DOUBLING = 4
_THRESHOLDS = np.geomspace(0.01, 0.08, 3 * _STEPS_PER_DOUBLING + 1)
"""Where the knee is sought. A rarer relation is always noise, and a commoner one never."""
_DEVIATIONS = 2.5


def estimate_noise(relations: Relations, variant_counts: Ints) -> float:
    """Section 5.2.2: admit relations from most to least frequent, up to the knee of the cases covered.

    A relation's frequency is relative to its rarer activity, so that a rare branch does not pass for noise.
    """
    n_cases = int(variant_counts.sum())
    if not n_cases:
        return 0.0
    counts, rows = relations.count(variant_counts), relations.of_variants
    frequencies = counts / np.maximum(_opportunities(relations.keys, counts, n_cases), 1)
    rarest = np.minimum.reduceat(frequencies[rows.values], rows.offsets[:-1])
    uncovered = np.array([variant_counts[rarest < threshold].sum() for threshold in _THRESHOLDS]) / n_cases
    # At the knee, halving the threshold covers the fewest further cases.
    gains = uncovered[_STEPS_PER_DOUBLING:] - uncovered[:-_STEPS_PER_DOUBLING]
    return float(uncovered[np.argmin(gains) + _STEPS_PER_DOUBLING // 2])


def counts_above_noise(keys: Ints, counts: Ints, n_cases: int, noise: float) -> Ints:
    """For each relation, in how many of these cases it must occur for noise not to explain it."""
    if not noise:
        return np.ones(len(keys), np.int64)
    # A noisy case goes wrong at about one of its places.
    n_places = max(counts[endpoints(keys)[1] == PRESENT].sum() / n_cases, 1.0)
    by_noise = likely_at_most(_opportunities(keys, counts, n_cases) * (noise / n_places))
    # Noise has so many relations to choose from that some will occur once more than is likely.
    return by_noise.astype(np.int64) + 2


def likely_at_most(mean: Mean) -> Mean:
    """A count that a Poisson variable with this mean rarely exceeds."""
    return cast(Mean, mean + _DEVIATIONS * np.sqrt(mean))


def _opportunities(keys: Ints, counts: Ints, n_cases: int) -> Ints:
    """For each relation, how many cases hold the rarer of its activities."""
    sources, targets = endpoints(keys)
    holding = np.zeros(sources.max() + 1 - PRESENT, np.int64)
    holding[sources[targets == PRESENT]] = counts[targets == PRESENT]
    holding[[EDGE, PRESENT]] = n_cases
    return np.minimum(holding[sources], holding[targets])

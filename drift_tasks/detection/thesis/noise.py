"""How much of a log is noise, and which of its relations noise alone would explain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import EventLog
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of

_STEPS_PER_DOUBLING = 4
_THRESHOLDS = np.geomspace(0.01, 0.08, 3 * _STEPS_PER_DOUBLING + 1)
"""Where the knee is sought. Rarer behaviour is always noise, and commoner behaviour never."""
_DEVIATIONS = 2.5


def estimate_noise(log: EventLog) -> float:
    """Section 5.2.2: admit behaviour from most to least frequent, up to the knee of the cases covered."""
    if not log.n_events:
        return 0.0
    rarest = np.minimum(_rarest_relation(log), _rarest_omission(log))
    uncovered = (rarest < _THRESHOLDS[:, None]) @ log.variant_counts / len(log)
    # At the knee, halving the threshold covers the fewest further cases.
    gains = uncovered[_STEPS_PER_DOUBLING:] - uncovered[:-_STEPS_PER_DOUBLING]
    return float(uncovered[np.argmin(gains) + _STEPS_PER_DOUBLING // 2])


def _rarest_relation(log: EventLog) -> Floats:
    """Per variant. Frequencies are relative to the rarer activity, so a rare branch is no noise."""
    relations = relations_of(log)
    counts, rows = relations.count(log.variant_counts), relations.of_variants
    frequencies = counts / _opportunities(relations.keys, counts, len(log))
    return np.minimum.reduceat(frequencies[rows.values], rows.offsets[:-1])


def _rarest_omission(log: EventLog) -> Floats:
    """Per variant. An event dropped from a parallel branch leaves no odd relation, only a lone companion."""
    holds = np.zeros((len(log.variants), len(log.activities)), np.float32)
    holds[np.repeat(np.arange(len(holds)), log.variants.lengths), log.variants.values] = 1
    together = (holds.T * log.variant_counts.astype(np.float32)) @ holds
    totals = together.diagonal()[:, None]
    without = 1 - together / np.maximum(totals, 1)
    np.fill_diagonal(without, 1)
    # An activity's companion is the commonest one that seldom occurs without it.
    companions = np.argmax(totals * (without < _THRESHOLDS[-1]), axis=0)
    frequencies = without[companions, np.arange(len(companions))]
    rarest: Floats = np.where(holds[:, companions] > holds, frequencies, 1).min(axis=1)
    return rarest


def counts_above_noise(keys: Ints, counts: Ints, n_cases: int, noise: float) -> Ints:
    """For each relation, in how many of these cases it must occur for noise not to explain it."""
    if not noise:
        return np.ones(len(keys), np.int64)
    # A noisy case goes wrong at about one of its places.
    n_places = max(counts[endpoints(keys)[1] == PRESENT].sum() / n_cases, 1.0)
    by_noise = likely_at_most(_opportunities(keys, counts, n_cases) * (noise / n_places))
    # Noise has so many relations to choose from that some will occur once more than is likely.
    return by_noise.astype(np.int64) + 2


def likely_at_most(mean: float | NDArray[np.floating[Any]]) -> Floats:
    """A count that a Poisson variable with this mean rarely exceeds."""
    return np.asarray(mean + _DEVIATIONS * np.sqrt(mean), np.float64)


def _opportunities(keys: Ints, counts: Ints, n_cases: int) -> Ints:
    """For each relation, how many cases hold the rarer of its activities."""
    sources, targets = endpoints(keys)
    holding = np.zeros(sources.max() + 1 - PRESENT, np.int64)
    holding[sources[targets == PRESENT]] = counts[targets == PRESENT]
    holding[[EDGE, PRESENT]] = n_cases
    return np.minimum(holding[sources], holding[targets])

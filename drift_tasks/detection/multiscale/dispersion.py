"""Batches: where like cases arrive in runs, many cases are worth only one independent case."""

from itertools import pairwise

import numpy as np

from drift_tasks.arrays import Floats, Ints
from drift_tasks.detection.multiscale.evidence import Evidence
from drift_tasks.detection.multiscale.search import Point
from drift_tasks.eventlog import Span

_ISOLATED_POINTS = 6
"""The edges of three episodes. Short stretches that come more often are how the process runs."""
_SIGNIFICANT = 4.0
_FEWEST_WINDOWS = 12
_MOST_PAIRS = 512
_SAFETY = 1.3
"""Runs have heavier tails than their variance suggests, and windows cut the longest of them short."""


def steady_stretches(points: list[Point], span: Span, longest_batch: float) -> list[Span]:
    """Cut at the points, strongest first, except at those that crowd together as batches do."""
    cuts: list[int] = []
    crowded: list[int] = []
    for point in sorted(points, key=lambda point: -point.margin):
        is_apart = all(abs(point.edge - cut) >= 0.75 * longest_batch for cut in cuts)
        (cuts if is_apart else crowded).append(point.edge)
    return [Span(*ends) for ends in pairwise(sorted([*span, *cuts, *crowded[: _ISOLATED_POINTS // 2]]))]


def overdispersion(evidence: Evidence, stretches: list[Span], longest: float) -> Floats:
    """Per relation, how much more neighbouring windows of up to `longest` blocks differ than by chance."""
    own, shared = np.ones(len(evidence.bars)), 1.0
    n_blocks = sum(stretch.size for stretch in stretches)
    own_z, shared_z = np.zeros(len(own)), 0.0
    width = 1
    while width == 1 or width <= min(1.4 * longest, n_blocks / _FEWEST_WINDOWS):
        observed, expected, spread = _contrasts(evidence, _splits(stretches, width), width)
        ratio = np.divide(observed, expected, out=np.ones(len(own)), where=expected > 0)
        # Relations move together, so the stream's ratio is credited with one relation's precision.
        freedom = np.divide(expected**2, spread, out=np.zeros(len(own)), where=spread > 0)
        pooled = observed.sum() / expected.sum() if expected.any() else 1.0
        own, own_z = np.maximum(own, ratio), np.maximum(own_z, _z_score(ratio, freedom))
        shared = max(shared, pooled)
        shared_z = max(shared_z, float(_z_score(np.array(pooled), freedom.max(initial=0))))
        width *= 2
    if shared_z < _SIGNIFICANT - 1:
        return np.where(own_z > _SIGNIFICANT, _SAFETY * own, 1.0)
    # A rare relation has too few runs to show its own.
    return _SAFETY * np.maximum(np.where(own_z > _SIGNIFICANT / 2, own, 1.0), shared)


def _splits(stretches: list[Span], width: int) -> Ints:
    """The middles of pairs of windows that lie within one stretch, clear of its uncertain ends."""
    step = max(width // 2, 1)
    splits = np.concatenate([np.arange(start + width + 1, end - width, step) for start, end in stretches])
    return splits[:: -(-len(splits) // _MOST_PAIRS) or 1]


def _contrasts(evidence: Evidence, splits: Ints, width: int) -> tuple[Floats, Floats, Floats]:
    """Summed over the pairs: the squared difference, its hypergeometric variance, and that squared."""
    before = (evidence.hits[:, splits] - evidence.hits[:, splits - width]).astype(np.float32)
    both = (evidence.hits[:, splits + width] - evidence.hits[:, splits - width]).astype(np.float32)
    m = (evidence.cases[:, splits] - evidence.cases[:, splits - width]).astype(np.float32)[..., None]
    n = (evidence.cases[:, splits + width] - evidence.cases[:, splits - width]).astype(np.float32)[..., None]
    n = np.maximum(n, 2)
    variance = both * (n - both) * (m * (n - m) / (n * n * (n - 1)))
    squares = np.where(variance > 0, (before - both * (m / n)) ** 2, 0)
    overlapping = 1.5 if width > 1 else 1.25
    return (
        squares.sum(axis=(0, 1), dtype=float),
        variance.sum(axis=(0, 1), dtype=float),
        overlapping * (variance**2).sum(axis=(0, 1), dtype=float),
    )


def _z_score(ratio: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's normal approximation to a chi-squared variable over its degrees of freedom."""
    variance = 2 / (9 * np.maximum(freedom, 1))
    z: Floats = (np.cbrt(ratio) - 1 + variance) / np.sqrt(variance)
    return z

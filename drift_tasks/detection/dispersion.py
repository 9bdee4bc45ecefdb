"""Batches: where like cases arrive in runs, many cases are worth only one independent case."""

from itertools import pairwise

import numpy as np

from drift_tasks.detection.evidence import Evidence
from drift_tasks.detection.search import Point
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Span

_EPISODES = 3
"""Short stretches that come more often than this are how the process runs."""
_SIGNIFICANT = 4.0
_FEWEST_WINDOWS = 12
_MOST_PAIRS = 384
_OVERLAP = 1.5
"""Pairs share windows, so this many are worth one."""
_PARTS = 8
_SAFETY = 1.3
"""Runs have heavier tails than their variance suggests, and windows cut the longest of them short."""


def steady_stretches(points: list[Point], span: Span, longest_batch: float) -> list[Span]:
    """Cut at the points, strongest first, except at those that crowd together as batches do."""
    cuts: list[int] = []
    crowded: list[int] = []
    for point in sorted(points, key=lambda point: -point.margin):
        is_apart = all(abs(point.edge - cut) >= 0.75 * longest_batch for cut in cuts)
        (cuts if is_apart else crowded).append(point.edge)
    return [Span(*ends) for ends in pairwise(sorted([*span, *cuts, *crowded[:_EPISODES]]))]


def overdispersion(evidence: Evidence, stretches: list[Span], longest: float) -> Floats:
    """Per relation, how much more neighbouring windows of up to `longest` blocks differ than by chance."""
    own, own_z = np.ones(len(evidence.bars)), np.zeros(len(evidence.bars))
    shared, shared_z = 1.0, 0.0
    widest = min(1.4 * longest, sum(stretch.size for stretch in stretches) / _FEWEST_WINDOWS)
    for width in (1 << power for power in range(int(max(widest, 1)).bit_length())):
        squares, variances = _contrasts(evidence, _splits(stretches, width), width)
        expected = variances.sum(axis=0, dtype=float)
        ratio = np.divide(squares.sum(axis=0), expected, out=np.ones(len(own)), where=expected > 0)
        freedom = expected**2 / (_OVERLAP * np.einsum("pr,pr->r", variances, variances) + 1e-12)
        own, own_z = np.maximum(own, ratio), np.maximum(own_z, _z_score(ratio, freedom))
        # Relations move together, so the stream's ratio is credited with one relation's precision.
        pooled = _widespread(squares.sum(axis=1), variances.sum(axis=1))
        shared = max(shared, pooled)
        shared_z = max(shared_z, float(_z_score(np.array(pooled), freedom.max())))
    if shared_z < _SIGNIFICANT - 1:
        return np.where(own_z > _SIGNIFICANT, _SAFETY * own, 1.0)
    # A rare relation has too few runs to show its own.
    return _SAFETY * np.maximum(np.where(own_z > _SIGNIFICANT / 2, own, 1.0), shared)


def _widespread(squares: Floats, variances: Floats) -> float:
    """The ratio over all pairs, unless a few stretches such as transitions account for it."""
    if not variances.any():
        return 1.0
    parts = np.arange(len(squares)) * _PARTS // len(squares)
    observed, expected = np.bincount(parts, squares), np.bincount(parts, variances)
    ratios = np.sort(observed[expected > 0] / expected[expected > 0])
    return float(min(observed.sum() / expected.sum(), max(ratios[len(ratios) // 2], 1) ** 2))


def _splits(stretches: list[Span], width: int) -> Ints:
    """The middles of pairs of windows that lie within one stretch, clear of its uncertain ends."""
    step = max(width // 2, 1)
    splits = np.concatenate([np.arange(start + width + 1, end - width, step) for start, end in stretches])
    return splits[:: -(-len(splits) // _MOST_PAIRS) or 1]


def _contrasts(evidence: Evidence, splits: Ints, width: int) -> tuple[Floats, Floats]:
    """Pairs by relations: the squared difference between the windows, and its hypergeometric variance."""
    first, cases = evidence.hits[:, splits - width], evidence.cases[..., None]
    before = (evidence.hits[:, splits] - first).astype(np.float32)
    both = (evidence.hits[:, splits + width] - first).astype(np.float32)
    m = (cases[:, splits] - cases[:, splits - width]).astype(np.float32)
    n = np.maximum(cases[:, splits + width] - cases[:, splits - width], 2).astype(np.float32)
    variances = both * (n - both) * (m * (n - m) / (n * n * (n - 1)))
    squares = (before - both * (m / n)) ** 2 * (variances > 0)
    return squares.sum(axis=0), variances.sum(axis=0)


def _z_score(ratio: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's normal approximation to a chi-squared variable over its degrees of freedom."""
    variance = 2 / (9 * np.maximum(freedom, 1))
    z: Floats = (np.cbrt(ratio) - 1 + variance) / np.sqrt(variance)
    return z

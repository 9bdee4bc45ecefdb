"""Batches: where like cases arrive in runs, many cases are worth only one independent case."""

import numpy as np
from numpy.typing import NDArray

from drift_tasks import tuning
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.evidence import Evidence

_FEWEST_WINDOWS = 12
_MOST_PAIRS = 384
_OVERLAP = 1.5
"""Pairs share windows, so this many are worth one."""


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
        pooled = float(squares.sum() / expected.sum()) if expected.any() else 1.0
        shared = max(shared, pooled)
        shared_z = max(shared_z, float(_z_score(np.array(pooled), freedom.max())))
    if shared_z < tuning.BATCH_Z - 1:
        return np.where(own_z > tuning.BATCH_Z, tuning.BATCH_SAFETY * own, 1.0)
    # A rare relation has too few runs to show its own.
    return tuning.BATCH_SAFETY * np.maximum(np.where(own_z > tuning.BATCH_Z / 2, own, 1.0), shared)


def _splits(stretches: list[Span], width: int) -> Ints:
    """The middles of pairs of windows that lie within one stretch, clear of its uncertain ends."""
    step = max(width // 2, 1)
    splits = np.concatenate([np.arange(start + width + 1, end - width, step) for start, end in stretches])
    return splits[:: -(-len(splits) // _MOST_PAIRS) or 1]


def _contrasts(evidence: Evidence, splits: Ints, width: int) -> tuple[NDArray[np.floating], ...]:
    """Pairs by relations: the squared difference between the windows, and its hypergeometric variance."""
    first, cases = evidence.hits[:, splits - width], evidence.trials[..., None]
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

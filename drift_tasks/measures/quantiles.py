"""Quantiles without NumPy's overhead, which for a small stream is many times the work."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Floats, Ints, offsets_of


def quantiles(values: NDArray[Any], shares: Sequence[float]) -> list[float]:
    """As `np.quantile`, of one or more values that are not NaN.

    >>> quantiles(np.array([30, 10, 20]), [0, 0.75])
    [10.0, 25.0]
    """
    ordered, found = np.sort(values), []
    for share in shares:
        rank, part = divmod((len(values) - 1) * share, 1)
        low, high = ordered.item(int(rank)), ordered.item(int(rank) + (part > 0))
        found.append(float(low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)))
    return found


def quantile(values: NDArray[Any], share: float) -> float:
    return quantiles(values, [share])[0]


def median(values: NDArray[Any]) -> float:
    return quantile(values, 0.5)


def quantiles_by(groups: Ints, values: NDArray[Any], n_groups: int, shares: Sequence[float]) -> Floats:
    """Groups by shares, each the lower of two neighbours. NaN for a group without values."""
    sizes = np.bincount(groups, minlength=n_groups)
    offsets, ordered = offsets_of(sizes), np.full(len(values) + 1, np.nan)
    # NumPy sorts small integers by their digits, which is far quicker.
    ordered[:-1] = values[groups.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
    for start, end in pairwise(offsets.tolist()):
        if end - start > 1:
            ordered[start:end].sort()
    ranks = offsets[:-1, None] + ((sizes[:, None] - 1) * shares).astype(np.int64)
    ranks[sizes == 0] = -1
    return ordered[ranks]

"""Least squares over the last n values of a metric, for every window."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.compiled import kernel

_SIGNIFICANCE = 0.05


class Regressions(NamedTuple):
    slopes: Ints
    """Scaled by a constant to integers, so that equal slopes compare equal."""
    significant: Bools
    """By a two-sided t-test. A flat series has no t-statistic, and is not significant."""


def regress(data: Ints, n: int) -> Regressions:
    """The metric is taken to have been flat before its first value, so there is no blind stretch."""
    t = float(stdtrit(n - 2, 1 - _SIGNIFICANCE / 2))
    return Regressions(*_regress(data - data[0], n, t**2 / (t**2 + n - 2)))


def run_lengths(holds: Bools) -> Ints:
    """For each window, for how many in a row the condition has held."""
    windows = np.arange(len(holds))
    return windows - np.maximum.accumulate(np.where(holds, -1, windows))


@kernel
def _regress(data: Ints, n: int, critical_r_squared: float) -> tuple[Ints, Bools]:
    slopes, significant = np.empty(len(data), np.int64), np.empty(len(data), np.bool_)
    total = weighted = 0
    squares = 0.0
    for at in range(len(data)):
        new, old = data[at], data[at - n] if at >= n else 0
        weighted += (n - 1) * new - (total - old)
        total += new - old
        squares += float(new - old) * (new + old)
        slopes[at] = 2 * weighted - (n - 1) * total
        explained = 3 * float(slopes[at]) ** 2 / (n * (n * n - 1.0))
        variation = squares - float(total) ** 2 / n
        significant[at] = slopes[at] != 0 and explained > critical_r_squared * variation
    return slopes, significant

"""The windows in calendar time that are worth a comparison, by their plain totals."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks import tuning
from drift_tasks.detection.search import scales
from drift_tasks.log.arrays import Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.statistics.counts import PeriodCounts
from drift_tasks.statistics.series import Series

_SHORTEST_BEFORE = 2
_SPLITS_A_SIDE = 8
_SCREEN = 0.7
"""Strata can add to the evidence, so a window is compared if its plain totals reach this part of the bar."""

type _Indices = NDArray[np.uint32]
"""Unsigned, so that the hot loop need not allow for counting from the end."""


class _Least(NamedTuple):
    """What a candidate must show."""

    evidence: float
    share: float
    ratio: float
    periods: int
    showing: int
    only_rises: bool


def candidates(series: Series, stretches: Ints, bar: float) -> Ints:
    """From rows of (measure, first period, end), rows of (index of the stretch, start, split, end)."""
    kind, floor = series.source.kind, series.source.floor
    least = _Least(
        _SCREEN * bar,
        _SCREEN * floor.share,
        floor.ratio**_SCREEN,
        kind.demand.periods,
        tuning.FEWEST_SHOWING,
        kind.only_rises,
    )
    return _promising(series.tally, stretches, _lengths(series.periods.n), least)


@lru_cache(maxsize=512)
def _lengths(n_periods: int) -> Ints:
    """Of the sides before and after a split. Both are cut to the stretch that is searched."""
    usual = tuning.USUAL_HISTORY
    pairs = [(usual if after <= usual else 2 * after, after) for after in scales(n_periods)]
    if n_periods > 2 * usual:
        pairs += [(usual // 2, after) for after in scales(usual // 2)]
    return np.array(pairs)


@kernel
def _promising(tally: PeriodCounts, stretches: Ints, lengths: Ints, least: _Least) -> Ints:
    """Neighbouring stretches with the same ends share one list of windows."""
    n_periods = tally.hits.shape[1]
    rows: list[tuple[Any, ...]] = [(0, 0, 0, 0)]  # The first row only gives numba their type.
    listed = (-1, -1)
    hits, trials = np.zeros(n_periods + 1), np.zeros(n_periods + 1)
    windows, offsets = np.empty((n_periods * len(lengths), 3), np.uint32), np.zeros(n_periods + 2, np.uint32)
    for stretch in range(len(stretches)):
        measure, first, last = stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2]
        for period in range(first, last):
            hits[period + 1] = hits[period] + tally.hits[measure, period]
            trials[period + 1] = trials[period] + tally.trials[measure, period]
        if not least.showing <= hits[last] - hits[first] <= trials[last] - trials[first] - least.showing:
            continue
        if listed != (first, last):
            listed = first, last
            _list_windows(first, last, lengths, least.periods, windows, offsets)
        # Per length: the last row, its split and its evidence. Of windows that overlap, the best is kept.
        rivals = np.full((len(lengths), 3), -np.inf)
        for split in range(first + _SHORTEST_BEFORE, last - least.periods + 1):
            hits_at, trials_at = hits[split], trials[split]
            if trials[split + 1] == trials_at:
                continue
            for index in range(offsets[split], offsets[split + 1]):
                start, end = windows[index, 0], windows[index, 1]
                k, m = hits_at - hits[start], trials_at - trials[start]
                j, n = hits[end] - hits_at, trials[end] - trials_at
                # Pearson's statistic bounds the evidence from above, and needs no logarithm.
                square, variance = (j * m - k * n) ** 2 * (m + n), m * n * (k + j) * (m + n - k - j)
                if square <= least.evidence * variance or trials[end] == trials[split + least.periods - 1]:
                    continue
                pair = windows[index, 2]
                is_rival = 2 * (split - rivals[pair, 1]) <= lengths[pair, 1]
                best = rivals[pair, 2] if is_rival else least.evidence
                evidence = _evidence(k, m, j, n, least) if square > best * variance else 0.0
                if evidence > best:
                    if not is_rival:
                        rivals[pair, 0] = len(rows)
                        rows.append(rows[0])
                    rows[int(rivals[pair, 0])] = (stretch, np.int64(start), split, np.int64(end))
                    rivals[pair, 1], rivals[pair, 2] = split, evidence
    return np.array(rows)[1:]


@kernel
def _list_windows(
    first: int, last: int, lengths: Ints, shortest: int, windows: _Indices, offsets: _Indices
) -> None:
    """Fill in rows of (start, end, index of the lengths), and where those of each split begin."""
    n_windows = 0
    for split in range(first + _SHORTEST_BEFORE, last - shortest + 1):
        offsets[split], tried = n_windows, (-1, -1)
        for pair in range(len(lengths)):
            start, end = max(split - lengths[pair, 0], first), min(split + lengths[pair, 1], last)
            # A long side is tried at fewer splits, and the one that is accepted is then placed exactly.
            is_due = np.uint32(split) % np.uint32((end - split) // _SPLITS_A_SIDE + 1) == 0
            if is_due and (start, end) != tried and end - split >= shortest:
                windows[n_windows, 0], windows[n_windows, 1], windows[n_windows, 2] = start, end, pair
                n_windows, tried = n_windows + 1, (start, end)
        offsets[split + 1] = n_windows


@kernel
def _evidence(k: float, m: float, j: float, n: float, least: _Least) -> float:
    """The log-likelihood ratio of `k` in `m` and `j` in `n`. Zero if they show too little."""
    rose = j * m > k * n
    if min(max(k, j), max(m - k, n - j), j if rose else n - j) < least.showing or (
        least.only_rises and not rose
    ):
        return 0.0
    low, high = min(k / m, j / n), max(k / m, j / n)
    if high - low < least.share or high < least.ratio * low:
        return 0.0
    total, misses = 0.0, m + n - k - j
    for seen, of, pooled in ((k, m, k + j), (j, n, k + j), (m - k, m, misses), (n - j, n, misses)):
        total += seen * math.log(seen * (m + n) / (of * pooled)) if seen else 0.0
    return total

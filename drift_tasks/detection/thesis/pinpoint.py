"""Finds the case at which a confirmed drift began, and rejects a drift that chance explains.

The thesis counts a fixed number of cases back from the confirming window. But neighbouring windows share all
but one case, so the t-test on their regression also passes for noise and for rare behaviour. The cases
themselves are independent, and a likelihood-ratio test on them gives both a sound verdict and the position.
"""

from math import log
from typing import NamedTuple

import numpy as np

from drift_tasks.arrays import Floats
from drift_tasks.compiled import kernel
from drift_tasks.detection.thesis.conformance import Series
from drift_tasks.detection.thesis.stream import Sample
from drift_tasks.eventlog import Span

_LOOKBACK = 8
"""How many windows of cases are tested."""
_FALSE_ALARMS = 0.002
_FURTHER_RISE = 3.0
"""The log-likelihood ratio that moves an accepted point outwards, along the tail of a gradual drift."""


class ChangePoint(NamedTuple):
    position: int
    resume: int
    """Where the next reference window starts."""


def pinpoint_appearance(series: Series, end: int) -> ChangePoint | None:
    """Where the cases before `end` began to fit worse, if that has lasted for a window."""
    reference, window, n = series.reference, series.reference.window, series.reference.window.size
    positions = np.arange(max(window.start, end - _LOOKBACK * n), end)
    misfits = series.misfits[positions - window.start]
    if not misfits[-n:].any():
        return None
    unfit = misfits / misfits.max()
    split, ratio = _best_rise(unfit)
    # Noise is scattered, while a drift repeats the same new relations. Those cases alone stand out more.
    is_new = ~reference.is_present & (Sample(reference.stream, positions[-n:]).counts >= reference.needed)
    if is_new.any():
        novel = unfit * Sample(reference.stream, positions).shows_any(is_new)
        if (found := _best_rise(novel))[1] >= ratio:
            split, ratio = found
            while (found := _best_rise(novel[:split]))[1] > _FURTHER_RISE:
                split = found[0]
    if ratio <= _threshold(window, end) or len(positions) - split < n:
        return None
    return ChangePoint(int(positions[split]), int(positions[split]))


def pinpoint_vanishing(series: Series, end: int) -> ChangePoint | None:
    """Where the finished cases before `end` stopped taking the paths that are now absent."""
    reference, window, n = series.reference, series.reference.window, series.reference.window.size
    # The cases before the reference show how common a path was that has only a few stragglers in it.
    positions = np.arange(max(0, window.start - n, end - _LOOKBACK * n), end)
    positions = positions[reference.stream.finished[positions]]
    if len(positions) <= n or positions[-n] <= window.start:
        return None
    recent = Sample(reference.stream, positions[-n:])
    is_absent = reference.is_path & reference.is_present & (recent.counts < reference.needed)
    if not is_absent.any():
        return None
    lacks = 1.0 - Sample(reference.stream, positions).shows_any(is_absent)
    split, ratio = _best_rise(lacks)
    while (found := _best_rise(lacks[split:]))[1] > _FURTHER_RISE:
        split += found[0]
    if positions[split] <= window.start:
        split = 1 + int(np.flatnonzero((lacks == 0) & (positions < window.end)).max(initial=split))
    # Old cases that took none of these paths may follow. Half a window keeps them out of the next model.
    if ratio <= _threshold(window, end) or len(positions) - split < 3 * n // 2:
        return None
    return ChangePoint(max(int(positions[split]), window.start + 1), int(positions[-n]))


def _threshold(window: Span, end: int) -> float:
    """Each window of the regime is another chance of a false alarm."""
    return log((end - window.start) / window.size / _FALSE_ALARMS)


@kernel
def _log_likelihood(hits: float, size: int) -> float:
    return hits * log(hits / size) + (size - hits) * log(1 - hits / size) if 0 < hits < size else 0.0


@kernel
def _best_rise(values: Floats) -> tuple[int, float]:
    """Of the splits after which the mean rises, that with the highest Bernoulli log-likelihood ratio."""
    size, total, before = len(values), 0.0, 0.0
    for value in values:
        total += value
    unsplit = _log_likelihood(total, size)
    best_split, best = 0, 0.0
    for split in range(1, size):
        before += values[split - 1]
        if values[split] > values[split - 1] and before * size < total * split:
            ratio = _log_likelihood(before, split) + _log_likelihood(total - before, size - split) - unsplit
            if ratio > best:
                best_split, best = split, ratio
    return best_split, best

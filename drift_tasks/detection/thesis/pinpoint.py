"""Finds the case at which a confirmed drift began, and rejects a drift that chance explains.

The thesis counts a fixed number of cases back from the confirming window. But neighbouring windows share all
but one case, so the t-test on their regression also passes for noise and for rare behaviour. The cases
themselves are independent, and a likelihood-ratio test on them gives both a sound verdict and the position.
"""

from math import log
from typing import NamedTuple

import numpy as np

from drift_tasks.detection.thesis.conformance import Trend
from drift_tasks.detection.thesis.reference import Reference
from drift_tasks.detection.thesis.subject import Selection
from drift_tasks.log.arrays import Bools, Floats
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Span

_TESTED_WINDOWS = 8
_FALSE_ALARMS = 0.002
_TAIL_RATIO, _TAIL_RATIO_WITH_NOISE = 2.5, 5.0
"""The log-likelihood ratio that moves an accepted point outwards, along the tail of a gradual drift."""


class ChangePoint(NamedTuple):
    position: int
    resume: int
    """Where the next reference window starts."""


class _Rise(NamedTuple):
    split: int
    ratio: float


def pinpoint_appearance(trend: Trend, end: int) -> ChangePoint | None:
    """Where the cases before `end` began to fit worse, if that has lasted for a window."""
    reference, window, n = trend.reference, trend.reference.window, trend.reference.window.size
    positions = np.arange(max(window.start, end - _TESTED_WINDOWS * n), end)
    misfits = trend.misfits[positions - window.start]
    if not misfits[-n:].any():
        return None
    unfit = misfits / misfits.max()
    # Noise is scattered, while a drift repeats the same new relations. Those cases alone stand out more.
    is_new, n_rivals = _new_relations(reference, Selection(reference.stream, positions[-n:]))
    novel = unfit * (is_new.any() and Selection(reference.stream, positions).shows_any(is_new))
    rise = max(_rise(novel, n_rivals), _rise(unfit), key=lambda found: found.ratio)
    if rise.ratio <= _threshold(window, end) or len(positions) - rise.split < n:
        return None
    first = rise.split - _tail(1 - novel[: rise.split][::-1], reference)
    return ChangePoint(int(positions[first]), int(positions[rise.split]))


def pinpoint_vanishing(trend: Trend, end: int) -> ChangePoint | None:
    """Where the finished cases before `end` stopped taking the paths that are now absent."""
    reference, window, n = trend.reference, trend.reference.window, trend.reference.window.size
    # The cases before the reference show how common a path was that has only a few stragglers in it.
    positions = np.arange(max(0, window.start - n, end - _TESTED_WINDOWS * n), end)
    positions = positions[reference.stream.finished[positions]]
    if len(positions) <= n or positions[-n] <= window.start:
        return None
    recent = Selection(reference.stream, positions[-n:])
    is_absent = reference.is_path & reference.is_present & (recent.counts < reference.needed)
    if not is_absent.any():
        return None
    lacks = (~Selection(reference.stream, positions).shows_any(is_absent)).astype(np.float64)
    rise = _rise(lacks)
    split = rise.split + _tail(lacks[rise.split :], reference)
    if positions[split] <= window.start:
        split = 1 + int(np.flatnonzero((lacks == 0) & (positions < window.end)).max(initial=split))
    # Old cases that took none of these paths may follow. Half a window keeps them out of the next model.
    if rise.ratio <= _threshold(window, end) or len(positions) - split < 3 * n // 2:
        return None
    return ChangePoint(max(int(positions[split]), window.start + 1), int(positions[-n]))


def _new_relations(reference: Reference, recent: Selection) -> tuple[Bools, int]:
    """The relations that have appeared, and among how many rivals they were picked."""
    counts = np.where(reference.is_present, 0, recent.counts)
    is_new = counts >= reference.needed
    if not reference.stream.noise:
        return is_new, 1
    # Of hundreds of noisy relations, several always peak together and would add up to a false alarm.
    is_strongest = np.arange(len(counts)) == np.argmax(counts - reference.needed)
    return is_new & is_strongest, max(int((counts > 1).sum()), 1)


def _tail(lacks: Floats, reference: Reference) -> int:
    """For how many cases beyond a split the behaviour lingers, given which of them lack it."""
    threshold = _TAIL_RATIO_WITH_NOISE if reference.stream.noise else _TAIL_RATIO
    length = 0
    while (rise := _rise(lacks[length:])).ratio > threshold:
        length += rise.split
    return length


def _rise(values: Floats, n_rivals: int = 1) -> _Rise:
    split, ratio = _best_rise(values)
    return _Rise(split, ratio - log(n_rivals))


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

"""Finds the case at which a confirmed drift began, and rejects a drift that chance explains.

The thesis counts a fixed number of cases back from the confirming window. But neighbouring windows share all
but one case, so the t-test on their regression also passes for noise and for rare behaviour. The cases
themselves are independent, and a likelihood-ratio test on them gives both a sound verdict and the position.
"""

from math import log
from typing import NamedTuple

import numpy as np

from drift_tasks.arrays import Floats, Ints
from drift_tasks.compiled import kernel
from drift_tasks.detection.thesis.conformance import Series
from drift_tasks.detection.thesis.stream import Sample
from drift_tasks.eventlog import Span

_LOOKBACK = 8
"""How many windows of cases are tested."""
_FALSE_ALARMS = 0.002


class ChangePoint(NamedTuple):
    position: int
    resume: int
    """Where the next reference window starts."""


def pinpoint_appearance(series: Series, end: int) -> ChangePoint | None:
    """Where the cases before `end` began to fit worse, if that has lasted for a window."""
    reference, window = series.reference, series.reference.window
    positions = _tested(window, end)
    misfits = series.misfits[positions - window.start]
    if not misfits[-window.size :].any():
        return None
    signals = [misfits / misfits.max()]
    # Noise is scattered, while a drift repeats the same new relations. Those cases alone stand out more.
    recent = Sample(reference.stream, positions[-window.size :])
    if (is_new := ~reference.is_present & (recent.counts >= reference.needed)).any():
        signals.append(signals[0] * Sample(reference.stream, positions).shows_any(is_new))
    split, ratio = max(map(_best_rise, signals), key=lambda found: found[1])
    if ratio <= _threshold(window, end) or len(positions) - split < window.size:
        return None
    return ChangePoint(int(positions[split]), int(positions[split]))


def pinpoint_vanishing(series: Series, end: int) -> ChangePoint | None:
    """Where the finished cases before `end` stopped taking the paths that are now absent."""
    reference, window = series.reference, series.reference.window
    positions = _tested(window, end)
    positions = positions[reference.stream.finished[positions]]
    recent = Sample(reference.stream, positions[-window.size :])
    is_absent = reference.is_path & reference.is_present & (recent.counts < reference.needed)
    if len(positions) <= window.size or not is_absent.any():
        return None
    lacks = ~Sample(reference.stream, positions).shows_any(is_absent)
    split, ratio = _best_rise(lacks.astype(np.float64))
    # Old cases that took none of these paths may still follow. They are kept out of the next model.
    margin = window.size // 2
    if ratio <= _threshold(window, end) or len(positions) - split < margin + window.size:
        return None
    return ChangePoint(int(positions[split]), int(positions[split + margin]))


def _tested(window: Span, end: int) -> Ints:
    return np.arange(max(window.start, end - _LOOKBACK * window.size), end)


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

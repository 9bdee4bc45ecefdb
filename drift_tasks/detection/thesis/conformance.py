"""Section 3.2.3: RT fitness and PC precision of every window, in constant time per case."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.detection.result import MAX_CONFORMANCE_POINTS, Conformance
from drift_tasks.detection.thesis.reference import UNFIT, Reference
from drift_tasks.log.arrays import Bools, Codes, Ints
from drift_tasks.log.compiled import kernel


@dataclass(frozen=True, eq=False)
class Trend:
    """Both metrics, for the reference window and each window after it, as the integers that they scale."""

    reference: Reference
    misfits: Ints
    """For each case from the start of the reference window."""
    fit: Ints
    present: Ints
    """How many of the watched paths each window shows."""

    @property
    def ends(self) -> Ints:
        return self.reference.window.end + np.arange(len(self.fit))


def trend_of(reference: Reference, end: int, watched: Bools) -> Trend:
    """Slide the window until it ends at `end`."""
    stream, span, n = reference.stream, reference.window._replace(end=end), reference.window.size
    misfits, rows = reference.misfits(span), stream.relations.of_variants
    variants, finished = stream.log.case_variants[slice(*span)].copy(), stream.finished[slice(*span)]
    needed = reference.needed * watched
    lost, present = _slide(misfits, variants, finished, rows.values, rows.offsets, needed, n)
    return Trend(reference, misfits, UNFIT * n - lost[n - 1 :], present[n - 1 :])


class Chart:
    """The metrics of evenly spaced windows. The first model to see a window shows why it was replaced."""

    def __init__(self, n_cases: int) -> None:
        stride = max(-(-n_cases // MAX_CONFORMANCE_POINTS), 1)
        self._positions = np.arange((n_cases - 1) % stride, n_cases, stride)
        self._windows = np.zeros(len(self._positions), np.int64)
        self._fitness, self._precision = np.ones((2, len(self._positions)))

    def add(self, reference: Reference, end: int) -> None:
        trend, window = trend_of(reference, end, reference.is_path), reference.window
        new = (self._windows == 0) & (self._positions >= window.end - 1) & (self._positions < end)
        at = self._positions[new] - (window.end - 1)
        self._windows[new] = window.size
        self._fitness[new] = trend.fit[at] / (UNFIT * window.size)
        if reference.model.paths:
            self._precision[new] = trend.present[at] / len(reference.model.paths)  # Equation 3.1.

    def conformance(self) -> Conformance:
        seen = self._windows > 0
        return Conformance(
            self._positions[seen], self._windows[seen], self._fitness[seen], self._precision[seen]
        )


@kernel
def _slide(
    misfits: Ints, variants: Codes, finished: Bools, relations: Codes, offsets: Ints, needed: Ints, n: int
) -> tuple[Ints, Ints]:
    """A pending case may yet take any path, so for precision the window holds the last n finished cases."""
    lost, present = np.empty(len(variants), np.int64), np.empty(len(variants), np.int64)
    counts = np.zeros(len(needed), np.int64)
    total = n_present = n_finished = oldest = 0
    for case in range(len(variants)):
        total += misfits[case] - (misfits[case - n] if case >= n else 0)
        if finished[case]:
            n_finished += 1
            for at in range(offsets[variants[case]], offsets[variants[case] + 1]):
                counts[relations[at]] += 1
                n_present += counts[relations[at]] == needed[relations[at]]
        if n_finished > n:
            while not finished[oldest]:
                oldest += 1
            for at in range(offsets[variants[oldest]], offsets[variants[oldest] + 1]):
                n_present -= counts[relations[at]] == needed[relations[at]]
                counts[relations[at]] -= 1
            n_finished -= 1
            oldest += 1
        lost[case], present[case] = total, n_present
    return lost, present

"""The loop that Algorithms 3.1, 4.1 and 5.1 share: discover a model, slide the window, confirm, repeat."""

from collections.abc import Callable, Iterable

import numpy as np

from drift_tasks.detection.result import Detection
from drift_tasks.detection.thesis.conformance import Chart, Trend, trend_of
from drift_tasks.detection.thesis.pinpoint import ChangePoint, pinpoint_appearance, pinpoint_vanishing
from drift_tasks.detection.thesis.reference import Reference, Sublog
from drift_tasks.detection.thesis.regression import run_lengths
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.window import minimum_window, reference_from
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Span

type Confirm = Callable[[int, Ints], Bools]
"""Given the window size and a metric's values: at which windows a drift is confirmed."""
type Classify = Callable[[list[Sublog]], Iterable[Span]]

_TESTS_PER_WINDOW = 4
_OPEN_WINDOWS = 2
"""For how many window lengths a confirmation may wait for the cases to bear it out."""


def concept_drift_detection(stream: Subject, confirm: Confirm, classify: Classify) -> Detection:
    chart = Chart(len(stream))
    if len(stream) < 2 * minimum_window(stream):
        return Detection((), chart.conformance(), enough_cases=False)
    sublogs: list[Sublog] = []
    last: ChangePoint | None = ChangePoint(0, 0)
    while last is not None:
        reference = reference_from(stream, last.resume)
        change, end = _next_change(reference, confirm)
        chart.add(reference, end)
        sublogs.append(Sublog(Span(last.position, change.position if change else len(stream)), reference))
        last = change
    return Detection(_apart(classify(sublogs), sublogs), chart.conformance())


def _next_change(reference: Reference, confirm: Confirm) -> tuple[ChangePoint | None, int]:
    """The first change point under this model, and the end of the last window that was read."""
    stream, start = reference.stream, reference.window.start
    # A path that the reference lacked could otherwise appear at a drift, and hide one that vanishes.
    watched = reference.is_path & reference.is_present
    tested, paid = reference.window.end, start
    while True:
        # Looking twice as far each time replays few cases beyond the change, and still takes linear time.
        horizon = min(len(stream), 2 * tested - start)
        change, tested = _first_change(trend_of(reference, horizon, watched), confirm, tested)
        reached = max(paid, change.position) if change else tested
        stream.budget.earn(reached - paid)
        paid = reached
        if change or horizon == len(stream):
            return change, tested


def _first_change(trend: Trend, confirm: Confirm, tested: int) -> tuple[ChangePoint | None, int]:
    n, ends = trend.reference.window.size, trend.ends
    by_fitness, by_precision = (_is_open(confirm(n, data), n) for data in (trend.fit, trend.present))
    is_due = ((ends - ends[0]) % -(-n // _TESTS_PER_WINDOW) == 0) | (ends == len(trend.reference.stream))
    for at in np.flatnonzero(is_due & (ends > tested) & (by_fitness | by_precision)).tolist():
        end = int(ends[at])
        if by_fitness[at] and (change := pinpoint_appearance(trend, end)):
            return change, end
        if by_precision[at] and (change := pinpoint_vanishing(trend, end)):
            return change, end
    return None, int(ends[-1])


def _is_open(confirmed: Bools, n: int) -> Bools:
    return np.logical_or.accumulate(confirmed) & (run_lengths(~confirmed) <= _OPEN_WINDOWS * n)


def _apart(drifts: Iterable[Span], sublogs: list[Sublog]) -> tuple[Span, ...]:
    """Change points closer than a window are one drift, smeared by the cases that were in flight."""
    windows = {span.start: reference.window.size for span, reference in sublogs}
    kept: list[Span] = []
    for drift in drifts:
        if not kept or drift.start - kept[-1].end >= windows[kept[-1].end]:
            kept.append(drift)
    return tuple(kept)

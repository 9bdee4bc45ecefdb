"""Window adjustment and confirmation: the block edges at which some relation's share changes."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drift_tasks.arrays import Ints
from drift_tasks.detection.multiscale.evidence import Evidence
from drift_tasks.eventlog import Span

_GROWTH = 1.6
_LOPSIDED = 5
"""A short stretch stands out best against a long one."""
_STEPS_PER_WINDOW = 4
_SHORTFALL = 3.0
"""A window seldom fits a change exactly, so one that falls this short of the bar still earns a retest."""
_LEADING_RELATIONS = 8


class Point(NamedTuple):
    edge: int
    margin: float
    """By how much the evidence between its neighbours passes the bar."""
    relation: int
    """The relation that gives that evidence."""


def find_points(evidence: Evidence, span: Span) -> list[Point]:
    points = _confirm(evidence, span, _propose(evidence, span, []))
    if not points:
        return points
    # A relation that is known to change no longer has to be picked out of all the others.
    bars = evidence.bars.copy()
    bars[[point.relation for point in points]] -= np.log(len(bars)) / 2
    informed = replace(evidence, bars=bars)
    return _confirm(informed, span, _propose(informed, span, [point.edge for point in points]))


def scales(longest: int) -> list[int]:
    """Window sizes in blocks, up to the first that reaches `longest`."""
    sizes = [1]
    while sizes[-1] < longest:
        sizes.append(max(sizes[-1] + 1, round(sizes[-1] * _GROWTH)))
    return sizes


def _windows(span: Span) -> Ints:
    """Pairs of neighbouring windows at every scale, as rows of (start, split, split, end)."""
    sizes = np.array(scales(span.size // 2))
    steps = np.maximum(sizes // _STEPS_PER_WINDOW, 1)
    per_scale = [np.arange(span.start + step, span.end, step) for step in steps]
    splits, widths = np.concatenate(per_scale), np.repeat(sizes, [len(found) for found in per_scale])
    before, after = np.array([[1, _LOPSIDED], [_LOPSIDED, 1], [1, 1]]).T
    windows = np.empty((len(splits), len(before), 4), np.int64)
    windows[..., 1:3] = splits[:, None, None]
    windows[..., 0] = np.maximum(splits[:, None] - widths[:, None] * before, span.start)
    windows[..., 3] = np.minimum(splits[:, None] + widths[:, None] * after, span.end)
    return windows.reshape(-1, 4)


def _propose(evidence: Evidence, span: Span, edges: list[int]) -> list[int]:
    """Accept splits strongest first, dropping the windows that hold one, then search between them again."""
    relations = np.arange(len(evidence.bars))
    searched: set[Span] = set()
    while fresh := {Span(*ends) for ends in pairwise([span.start, *edges, span.end])} - searched:
        searched |= fresh
        windows = np.concatenate([_windows(segment) for segment in sorted(fresh)])
        margins = evidence.margins(windows, relations, -_SHORTFALL)
        passing = np.flatnonzero(margins > -_SHORTFALL)
        windows = windows[passing[np.argsort(-margins[passing], kind="stable")]]
        while len(windows):
            edge = _best_edge(evidence, *windows[0, [0, 1, 3]])
            edges = sorted({*edges, edge})
            windows = windows[(windows[:, 0] >= edge) | (windows[:, 3] <= edge)]
    return edges


def _confirm(evidence: Evidence, span: Span, proposed: list[int]) -> list[Point]:
    """Retest each split between its neighbours, and drop the weakest until all pass."""
    edges = [span.start, *proposed, span.end]

    def retest(index: int) -> Point:
        start, edge, end = edges[index : index + 3]
        edge = edges[index + 1] = _best_edge(evidence, start, edge, end)
        margins = evidence.between(evidence.sample(start, edge), evidence.sample(edge, end)) - evidence.bars
        return Point(edge, float(margins.max()), int(margins.argmax()))

    points = [retest(index) for index in range(len(proposed))]
    while points:
        weakest = min(range(len(points)), key=lambda index: points[index].margin)
        if points[weakest].margin > 0:
            break
        del points[weakest], edges[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(points))):
            points[index] = retest(index)
    return points


def _best_edge(evidence: Evidence, start: int, edge: int, end: int) -> int:
    """The best split of a stretch by the relations that differ most at `edge`."""
    margins = evidence.between(evidence.sample(start, edge), evidence.sample(edge, end)) - evidence.bars
    leading = np.argsort(-margins, kind="stable")[:_LEADING_RELATIONS]
    windows = np.full((end - start - 1, 4), [start, 0, 0, end])
    windows[:, 1:3] = np.arange(start + 1, end)[:, None]
    moved = evidence.margins(windows, leading, margins.max())
    return start + 1 + int(moved.argmax()) if moved.max() > margins.max() else int(edge)

"""Window adjustment and confirmation: the block edges at which some relation's share changes."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.evidence import Evidence


class Point(NamedTuple):
    edge: int
    margin: float
    """By how much the evidence between its neighbours passes the bar."""
    relation: int
    """The relation that gives that evidence."""


def find_points(evidence: Evidence, span: Span) -> list[Point]:
    edges = [span.start, *_propose(evidence, span, []), span.end]
    retested = [_retest(evidence, edges, index) for index in range(len(edges) - 2)]
    if changing := _sure_to_change(retested):
        evidence = evidence.knowing(changing)
        edges[1:-1] = _propose(evidence.only(np.array(changing)), span, edges[1:-1])
    return _confirm(evidence, edges, changing)


def _sure_to_change(points: list[Point]) -> list[int]:
    """The relations that pass with room to spare, or at more points than the two ends of one fluke."""
    passing = [point for point in points if point.margin > 0]
    relations = [point.relation for point in passing]
    return sorted(
        {p.relation for p in passing if p.margin > tuning.SECOND_END or relations.count(p.relation) > 2}
    )


def scales(longest: int) -> list[int]:
    """Window sizes in blocks, up to the first that reaches `longest`."""
    sizes = [1]
    while sizes[-1] < longest:
        sizes.append(max(sizes[-1] + 1, round(sizes[-1] * tuning.GROWTH)))
    return sizes


@lru_cache(maxsize=64)
def _windows(n_blocks: int) -> Ints:
    """Pairs of neighbouring windows at every scale, as rows of (start, split, end)."""
    sizes = np.array(scales(n_blocks // 2))
    per_scale = [np.arange(step, n_blocks, step) for step in np.maximum(sizes // tuning.STEPS_PER_WINDOW, 1)]
    splits, widths = np.concatenate(per_scale), np.repeat(sizes, [len(found) for found in per_scale])
    reaches = np.array([[-1, 0, 1], [-1, 0, tuning.LOPSIDED], [-tuning.LOPSIDED, 0, 1]])
    windows: Ints = np.clip(splits[:, None, None] + widths[:, None, None] * reaches, 0, n_blocks)
    return windows.reshape(-1, 3)


def _propose(evidence: Evidence, span: Span, edges: list[int]) -> list[int]:
    """Accept splits strongest first, dropping the windows that hold one, then search between them again."""
    searched: set[Span] = set()
    while fresh := {Span(*ends) for ends in pairwise([span.start, *edges, span.end])} - searched:
        searched |= fresh
        windows = np.concatenate([segment.start + _windows(segment.size) for segment in sorted(fresh)])
        margins = evidence.margins(windows, -tuning.SHORTFALL)
        passing = np.flatnonzero(margins > -tuning.SHORTFALL)
        windows = windows[passing[np.argsort(-margins[passing], kind="stable")]]
        while len(windows):
            edge = _retest(evidence, windows[0].tolist(), 0).edge
            edges = sorted({*edges, edge})
            windows = windows[(windows[:, 0] >= edge) | (windows[:, 2] <= edge)]
    return edges


def _confirm(evidence: Evidence, edges: list[int], changing: list[int]) -> list[Point]:
    """Retest each inner edge between its neighbours, and drop the weakest until all pass."""
    points = [_retest(evidence, edges, index) for index in range(len(edges) - 2)]
    while points:
        doubt = tuning.SECOND_END if len(points) > 1 else tuning.LONE_POINT
        spare = [point.margin - doubt * (point.relation not in changing) for point in points]
        weakest = spare.index(min(spare))
        if spare[weakest] > 0:
            break
        del points[weakest], edges[weakest + 1]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(points))):
            points[index] = _retest(evidence, edges, index)
    return points


def _retest(evidence: Evidence, edges: list[int], index: int) -> Point:
    """Move the edge after `edges[index]` to the best split for the relation that differs most across it."""
    start, edge, end = edges[index : index + 3]
    relation = int(evidence.excess(evidence.sums(start, edge), evidence.sums(edge, end)).argmax())
    windows = np.tile([start, 0, end], (end - start - 1, 1))
    windows[:, 1] = np.arange(start + 1, end)
    margins = evidence.only(np.array([relation])).margins(windows, -2 * tuning.SHORTFALL)
    if margins.max() > margins[edge - start - 1]:
        edge = edges[index + 1] = start + 1 + int(margins.argmax())
    return Point(edge, float(margins[edge - start - 1]), relation)

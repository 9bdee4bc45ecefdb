"""Window adjustment and confirmation: the block edges at which some relation's share changes."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drift_tasks.detection.evidence import Evidence
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Span

_GROWTH = 1.6
_LOPSIDED = 5
"""A short stretch stands out best against a long one."""
_STEPS_PER_WINDOW = 4
_SHORTFALL = 2.5
"""A window seldom fits a change exactly, so one that falls this short of the bar still earns a retest."""


_ALONE = 2.0
"""Nightly audits test much the same cases again and again, so a lone point must pass with this to spare."""
SECOND_END = 3.0
"""A stretch that picks its end as well as its start has more ways to be a fluke, which raises the bar."""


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
    return sorted({p.relation for p in passing if p.margin > SECOND_END or relations.count(p.relation) > 2})


def scales(longest: int) -> list[int]:
    """Window sizes in blocks, up to the first that reaches `longest`."""
    sizes = [1]
    while sizes[-1] < longest:
        sizes.append(max(sizes[-1] + 1, round(sizes[-1] * _GROWTH)))
    return sizes


@lru_cache(maxsize=64)
def _windows(n_blocks: int) -> Ints:
    """Pairs of neighbouring windows at every scale, as rows of (start, split, split, end)."""
    sizes = np.array(scales(n_blocks // 2))
    per_scale = [np.arange(step, n_blocks, step) for step in np.maximum(sizes // _STEPS_PER_WINDOW, 1)]
    splits, widths = np.concatenate(per_scale), np.repeat(sizes, [len(found) for found in per_scale])
    reaches = np.array([[-1, 0, 0, 1], [-1, 0, 0, _LOPSIDED], [-_LOPSIDED, 0, 0, 1]])
    windows: Ints = np.clip(splits[:, None, None] + widths[:, None, None] * reaches, 0, n_blocks)
    return windows.reshape(-1, 4)


def _propose(evidence: Evidence, span: Span, edges: list[int]) -> list[int]:
    """Accept splits strongest first, dropping the windows that hold one, then search between them again."""
    searched: set[Span] = set()
    while fresh := {Span(*ends) for ends in pairwise([span.start, *edges, span.end])} - searched:
        searched |= fresh
        windows = np.concatenate([segment.start + _windows(segment.size) for segment in sorted(fresh)])
        margins = evidence.margins(windows, -_SHORTFALL)
        passing = np.flatnonzero(margins > -_SHORTFALL)
        windows = windows[passing[np.argsort(-margins[passing], kind="stable")]]
        while len(windows):
            start, split, _, end = windows[0].tolist()
            edge = _retest(evidence, [start, split, end], 0).edge
            edges = sorted({*edges, edge})
            windows = windows[(windows[:, 0] >= edge) | (windows[:, 3] <= edge)]
    return edges


def _confirm(evidence: Evidence, edges: list[int], changing: list[int]) -> list[Point]:
    """Retest each inner edge between its neighbours, and drop the weakest until all pass."""
    points = [_retest(evidence, edges, index) for index in range(len(edges) - 2)]
    while points:
        doubt = SECOND_END if len(points) > 1 else _ALONE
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
    relation = int(evidence.excess(evidence.sample(start, edge), evidence.sample(edge, end)).argmax())
    windows = np.empty((end - start - 1, 4), np.int64)
    windows[:] = start, 0, 0, end
    windows[:, 1] = windows[:, 2] = np.arange(start + 1, end)
    margins = evidence.only(np.array([relation])).margins(windows, -2 * _SHORTFALL)
    if margins.max() > margins[edge - start - 1]:
        edge = edges[index + 1] = start + 1 + int(margins.argmax())
    return Point(edge, float(margins[edge - start - 1]), relation)

"""The default detector: tests of each relation's share in windows of every scale."""

from itertools import pairwise

import numpy as np

from drift_tasks.arrays import Codes, Ints
from drift_tasks.detection.multiscale.blocks import Blocks, count_blocks
from drift_tasks.detection.multiscale.changes import Change, Classifier, Segment
from drift_tasks.detection.multiscale.conformance import conformance_of
from drift_tasks.detection.multiscale.dispersion import overdispersion, steady_stretches
from drift_tasks.detection.multiscale.evidence import Evidence, Floor
from drift_tasks.detection.multiscale.newest import is_truncation, rise_among_pending
from drift_tasks.detection.multiscale.placement import Placer
from drift_tasks.detection.multiscale.rhythm import DAY, calendar_strata
from drift_tasks.detection.multiscale.search import Point, find_points
from drift_tasks.detection.multiscale.timeline import Timeline
from drift_tasks.detection.result import Conformance, Detection
from drift_tasks.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings

_FEWEST_CASES = 4
"""A relation that fewer cases show, or lack, cannot be evidence of anything."""


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Detection:
    if not len(cases):
        none = np.empty(0, np.int64)
        return Detection((), Conformance(none, none, np.empty(0), np.empty(0)), enough_cases=False)
    blocks = count_blocks(cases, pending_since)
    timeline = Timeline.of(blocks, settings.min_duration)
    enough_cases = timeline.lasts(0, len(cases) / 2) and timeline.lasts(*timeline.positions(timeline.settled))
    drifts, episodes = (
        _find(cases, blocks, timeline, Floor.of(settings.min_share)) if enough_cases else ([], [])
    )
    conformance = conformance_of(blocks, timeline.settled, drifts)
    return Detection(tuple(drifts), conformance, tuple(episodes), enough_cases)


def _find(cases: Cases, blocks: Blocks, timeline: Timeline, floor: Floor) -> tuple[list[Span], list[Span]]:
    totals = blocks.counts.sum(axis=0)
    varying = np.flatnonzero(np.minimum(totals, len(cases) - totals) >= _FEWEST_CASES)
    if not len(varying):
        return [], []
    keys = blocks.keys[varying]
    evidence, strata, points = _calibrated_points(blocks.counts[:, varying], timeline, floor)
    regimes, episodes = Classifier(evidence, timeline).classify([point.edge for point in points])
    while (
        len(regimes) > 1
        and not timeline.lasts(*timeline.positions(Span(regimes[-2].span.end, timeline.settled.end)))
        and timeline.has_young_tail
    ):
        regimes.pop()
    if len(regimes) > 1 and is_truncation(evidence, timeline, keys, Change(*regimes[-2:])):
        regimes.pop()
    changes = [Change(*pair) for pair in pairwise(regimes)]
    rise = rise_among_pending(evidence, timeline, keys, regimes) if timeline.has_young_tail else None
    steps = [(change, None) for episode in episodes for change in episode]
    drifts, positions = Placer(evidence, timeline, keys, strata).place(
        cases, changes, steps + ([rise] if rise else [])
    )
    if rise:
        position = positions.pop()
        if not drifts or timeline.lasts(drifts[-1].end, position):
            drifts.append(Span(position, position))
    found = [Span(*pair) for pair in zip(positions[::2], positions[1::2], strict=True)]
    block = timeline.block
    found = [
        e
        for e in found
        if e.size > 0
        and not any(e.start <= d.end + e.size + block and d.start <= e.end + e.size + block for d in drifts)
    ]
    first = timeline.positions(timeline.settled).start
    drifts = [d for d in drifts if timeline.lasts(first, d.end) and timeline.lasts(d.start, len(cases))]
    return drifts, found


def _calibrated_points(counts: Codes, timeline: Timeline, floor: Floor) -> tuple[Evidence, Ints, list[Point]]:
    sizes, strata = np.diff(timeline.edges), np.zeros(len(counts), np.int64)
    evidence = Evidence.of(counts, sizes, strata, floor)
    points = find_points(evidence, timeline.settled)
    if not points:
        return evidence, strata, points
    strata = calendar_strata(counts, timeline, points)
    longest = timeline.longest_batch()
    if strata.any():
        evidence = Evidence.of(counts, sizes, strata, floor)
        points = find_points(evidence, timeline.settled)
        longest = max(longest, timeline.cases_in(DAY))
    longest /= timeline.block
    for _ in range(6):
        reach = max(longest, 2 * np.median(evidence.dispersion) / timeline.block)
        dispersion = overdispersion(evidence, steady_stretches(points, timeline.settled, longest), reach)
        if (dispersion <= 1.1 * evidence.dispersion).all():
            break
        evidence = evidence.dispersed(np.maximum(dispersion, evidence.dispersion))
        points = find_points(evidence, timeline.settled)
    return evidence, strata, points

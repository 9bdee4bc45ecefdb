"""Search again with a comparison that allows for the stream's rhythm and batches."""

from itertools import pairwise

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.search import Point, find_points
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.comparison import Floor
from drift_tasks.statistics.counts import Counts
from drift_tasks.statistics.dispersion import overdispersion
from drift_tasks.statistics.evidence import Evidence
from drift_tasks.statistics.rhythm import calendar_strata

_LEADING_RELATIONS = 6
_SETTLED = 1.2


def calibrated_points(counts: Counts, timeline: Timeline, floor: Floor) -> tuple[Evidence, list[Point]]:
    """Rhythm and batches can only explain points away, so a stream without any is done in one search."""
    totals = counts.hits.sum(axis=0)
    counts = counts.only(
        np.flatnonzero(np.minimum(totals, timeline.n_cases - totals) >= tuning.FEWEST_SHOWING)
    )
    evidence = Evidence.of(counts, np.zeros(len(counts), np.int64), floor)
    can_search = len(counts.keys) and timeline.has_room_for_a_drift
    points = find_points(evidence, timeline.settled) if can_search else []
    if not points:
        return evidence, points
    strata, longest = _strata(counts, timeline, points), timeline.longest_batch() / timeline.block
    if strata.any():
        evidence = Evidence.of(counts, strata, floor)
        points = find_points(evidence, timeline.settled)
    # Points that batches explain no longer cut the stream, which lets more of its batches show.
    for _ in range(tuning.BATCH_ROUNDS):
        dispersion = overdispersion(evidence, _steady_stretches(points, timeline.settled, longest), longest)
        if (dispersion <= _SETTLED * evidence.dispersion).all():
            break
        evidence = evidence.dispersed(np.maximum(dispersion, evidence.dispersion))
        points = find_points(evidence, timeline.settled)
    return evidence, points


def _strata(counts: Counts, timeline: Timeline, points: list[Point]) -> Ints:
    if timeline.times is None:
        return np.zeros(len(counts), np.int64)
    points = sorted(points, key=lambda point: -point.margin)
    leading = list(dict.fromkeys(point.relation for point in points))[:_LEADING_RELATIONS]
    return calendar_strata(counts.only(np.array(leading)), timeline.times, timeline.settled)


def _steady_stretches(points: list[Point], span: Span, longest_batch: float) -> list[Span]:
    """Cut at the points, strongest first, except at those that crowd together as batches do."""
    cuts: list[int] = []
    crowded: list[int] = []
    for point in sorted(points, key=lambda point: -point.margin):
        is_apart = all(abs(point.edge - cut) >= 0.75 * longest_batch for cut in cuts)
        (cuts if is_apart else crowded).append(point.edge)
    return [Span(*ends) for ends in pairwise(sorted([*span, *cuts, *crowded[: tuning.MOST_EPISODES]]))]

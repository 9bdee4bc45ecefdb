"""Search again until the test allows for the stream's rhythm and batches."""

from typing import NamedTuple

import numpy as np

from drift_tasks.detection.dispersion import overdispersion, steady_stretches
from drift_tasks.detection.evidence import Evidence, Floor
from drift_tasks.detection.rhythm import DAY, calendar_strata
from drift_tasks.detection.search import Point, find_points
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Codes, Ints

_MOST_ROUNDS = 6
_SETTLED = 1.2


class Calibrated(NamedTuple):
    evidence: Evidence
    strata: Ints
    points: list[Point]


def calibrated_points(counts: Codes, timeline: Timeline, floor: Floor) -> Calibrated:
    """Rhythm and batches can only explain points away, so a stream without any is done in one search."""
    sizes, strata = np.diff(timeline.edges), np.zeros(len(counts), np.int64)
    evidence = Evidence.of(counts, sizes, strata, floor)
    points = find_points(evidence, timeline.settled)
    if not points:
        return Calibrated(evidence, strata, points)
    strata, longest_batch = calendar_strata(counts, timeline, points), timeline.longest_batch()
    if strata.any():
        evidence = Evidence.of(counts, sizes, strata, floor)
        points = find_points(evidence, timeline.settled)
        # Two levels only approximate a daily curve. What is left of it is treated as batches are.
        longest_batch = max(longest_batch, timeline.cases_in(DAY))
    for _ in range(_MOST_ROUNDS):
        # The longer the runs turn out to be, the longer the windows that it takes to measure them.
        runs = np.median(evidence.dispersion[[point.relation for point in points]]) if points else 1.0
        longest = max(longest_batch, 3 * runs) / timeline.block
        dispersion = overdispersion(evidence, steady_stretches(points, timeline.settled, longest), longest)
        if (dispersion <= _SETTLED * evidence.dispersion).all():
            break
        evidence = evidence.dispersed(np.maximum(dispersion, evidence.dispersion))
        points = find_points(evidence, timeline.settled)
    return Calibrated(evidence, strata, points)

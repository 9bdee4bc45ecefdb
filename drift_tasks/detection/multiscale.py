"""The default detector: tests of each relation's share in windows of every scale."""

from itertools import pairwise

import numpy as np

from drift_tasks.detection.blocks import Blocks, count_blocks
from drift_tasks.detection.calibration import calibrated_points
from drift_tasks.detection.changes import Change, Classifier
from drift_tasks.detection.evidence import Floor
from drift_tasks.detection.fitness import conformance_of
from drift_tasks.detection.newest import Newest
from drift_tasks.detection.placement import Placer
from drift_tasks.detection.result import Conformance, Detection
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings

_FEWEST_CASES = 4
"""A relation that fewer cases show, or lack, cannot be evidence of anything."""


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Detection:
    if not len(cases):
        none = np.empty(0, np.int64)
        return Detection((), Conformance(none, none, np.empty(0), np.empty(0)), enough_cases=False)
    blocks = count_blocks(cases, pending_since)
    timeline = Timeline.of(blocks, settings.min_duration)
    if not timeline.has_room_for_a_drift:
        return Detection((), conformance_of(blocks, timeline.settled, []), enough_cases=False)
    drifts, episodes = _find(cases, blocks, timeline, Floor.of(settings.min_share))
    return Detection(tuple(drifts), conformance_of(blocks, timeline.settled, drifts), tuple(episodes))


def _find(cases: Cases, blocks: Blocks, timeline: Timeline, floor: Floor) -> tuple[list[Span], list[Span]]:
    totals = blocks.counts.sum(axis=0)
    varying = np.flatnonzero(np.minimum(totals, len(cases) - totals) >= _FEWEST_CASES)
    if not len(varying):
        return [], []
    keys = blocks.keys[varying]
    evidence, strata, points = calibrated_points(blocks.counts.take(varying, axis=1), timeline, floor)
    regimes, excursions = Classifier(evidence, timeline).classify(points)
    newest = Newest(evidence, timeline, keys)
    regimes = newest.established(regimes)
    changes = [Change(*pair) for pair in pairwise(regimes)] + newest.rises(regimes)
    if not changes and not excursions:
        return [], []
    drifts, episodes = Placer(evidence, timeline, keys, strata).place(cases, changes, excursions)
    # What came before the first case is unknown: a short first regime may be the end of an episode.
    first = timeline.positions(timeline.settled).start
    lasting = [d for d in drifts if timeline.lasts(first, d.end) and timeline.lasts(d.start, len(cases))]
    return lasting, [episode for episode in episodes if episode.size > 0 and _is_apart(episode, drifts)]


def _is_apart(episode: Span, drifts: list[Span]) -> bool:
    """An early or late run of a drift's own cases is no finding of its own."""
    return all(episode.end + episode.size < d.start or d.end + episode.size < episode.start for d in drifts)

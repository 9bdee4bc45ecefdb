"""The second, short pass: how new each case near a change looks, by the relations that changed."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks.detection.blocks import tasks
from drift_tasks.detection.classifying import Transition
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.measures.relations import relations_of
from drift_tasks.statistics.counts import columns_of
from drift_tasks.statistics.evidence import Evidence

_MOST_RELATIONS = 64
_LARGEST_TIMED_ZONE = 1 << 17
_STEPS = 2.0 ** np.arange(-1, 6)
_GRADES = np.concatenate([-_STEPS[::-1], _STEPS])
N_GRADES = len(_GRADES) + 1


class Marker(NamedTuple):
    """Naive Bayes log odds that a case is new. They only grade cases, so overconfidence is harmless."""

    zone: Span
    keys: Ints
    weights: Floats
    offset: float
    dispersion: float


@dataclass(frozen=True, eq=False)
class Marks:
    first: int
    grades: NDArray[np.uint8]
    times: Ints | None
    """Two rows, the cases' starts and ends. Only for a zone that is small enough."""


def marker_of(evidence: Evidence, change: Transition, zone: Span) -> Marker:
    before, after = change.before.sums, change.after.sums
    ratios = evidence.compare(before, after).evidence
    least = min(ratios.max(), max(np.log(len(ratios)) + 1, ratios.max() / 50))
    chosen = np.sort(np.argsort(-ratios, kind="stable")[: min(_MOST_RELATIONS, (ratios >= least).sum())])
    old, new = ((s.hits.sum(axis=0)[chosen] + 0.5) / (s.size + 1) for s in (before, after))
    absent = np.log((1 - new) / (1 - old))
    dispersion = float(evidence.dispersion[ratios.argmax()])
    return Marker(zone, evidence.keys[chosen], np.log(new / old) - absent, float(absent.sum()), dispersion)


def mark_cases(cases: Cases, markers: list[Marker]) -> list[Marks]:
    """Grade the cases in each marker's zone, all in one round."""
    if not markers:
        return []
    pieces = cases.map(partial(_mark, markers=markers), _covering(markers, cases))
    return [_joined([piece[index] for piece in pieces if index in piece]) for index in range(len(markers))]


def _covering(markers: list[Marker], cases: Cases) -> list[Span]:
    whole = Span(0, len(cases))
    if len(tasks(cases, whole)) == 1 and 2 * sum(marker.zone.size for marker in markers) > len(cases):
        return [whole]
    merged: list[Span] = []
    for zone in sorted(marker.zone for marker in markers):
        if merged and zone.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(zone.end, merged[-1].end))
        else:
            merged.append(zone)
    return [task for span in merged for task in tasks(cases, span)]


def _mark(log: EventLog, markers: list[Marker]) -> dict[int, Marks]:
    relations = relations_of(log)
    shown, marks = relations.of_variants, {}
    for index, marker in enumerate(markers):
        start, end = (min(max(edge - log.first_position, 0), len(log)) for edge in marker.zone)
        if start < end:
            weights = np.append(marker.weights, 0)[columns_of(relations.keys, marker.keys)]
            odds = marker.offset + np.add.reduceat(weights.take(shown.values), shown.offsets[:-1])
            grades = np.searchsorted(_GRADES, odds).astype(np.uint8)[log.case_variants[start:end]]
            times = None
            if (
                log.start_times is not None
                and log.end_times is not None
                and marker.zone.size <= _LARGEST_TIMED_ZONE
            ):
                times = np.array([log.start_times[start:end], log.end_times[start:end]])
            marks[index] = Marks(log.first_position + start, grades, times)
    return marks


def _joined(pieces: list[Marks]) -> Marks:
    times = [piece.times for piece in pieces if piece.times is not None]
    grades = np.concatenate([piece.grades for piece in pieces])
    return Marks(pieces[0].first, grades, np.concatenate(times, axis=1) if times else None)

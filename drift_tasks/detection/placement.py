"""From changes between blocks to the cases at which drifts and episodes start and end."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.classifying import Transition
from drift_tasks.detection.marks import N_GRADES, Marker, Marks, mark_cases, marker_of
from drift_tasks.detection.shape import Odds, locate
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.statistics.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Placer:
    evidence: Evidence
    timeline: Timeline

    def place(
        self, cases: Cases, changes: list[Transition], excursions: list[tuple[Transition, Transition]]
    ) -> tuple[list[Span], list[Span]]:
        """The drifts and the episodes, in positions."""
        everything = changes + [change for excursion in excursions for change in excursion]
        markers = [marker_of(self.evidence, change, self._zone(change)) for change in everything]
        marks = mark_cases(cases, markers)
        spans = [self.timeline.positions(change.span) for change in everything]
        drifts = spans[: len(changes)]
        for sweep, index in product(range(tuning.SWEEPS), range(len(changes))):
            if not sweep or any(drift.size for drift in drifts[index + 1 : index + 2]):
                drifts[index] = self._transition(drifts, index, markers[index], marks[index])
        steps = [self._step(spans[i], markers[i], marks[i]) for i in range(len(changes), len(everything))]
        return _joined(drifts), [Span(*ends) for ends in zip(steps[::2], steps[1::2], strict=True)]

    def _zone(self, change: Transition) -> Span:
        before, after = change.before.sums, change.after.sums
        start, end = self.timeline.positions(change.span)
        strength = max(self.evidence.compare(before, after).evidence.max(), 1)
        telling = int(tuning.TELLING_CONTEXT / strength * min(before.size, after.size))
        reach = max(tuning.LEAST_CONTEXT, 2 * (end - start), 4 * self.timeline.block, telling)
        first, last = self.timeline.positions(Span(change.before.span.start, change.after.span.end))
        return Span(max(start - reach, first), min(end + reach, last))

    def _kinds(self, marks: Marks) -> Ints:
        """Cases near a switch of the calendar form a stratum of their own."""
        blocks = np.arange(marks.first, marks.first + len(marks.grades)) // self.timeline.block
        strata = self.evidence.strata
        kinds: Ints = strata[blocks] % (int(strata.max()) + 2) * N_GRADES + marks.grades
        return kinds

    def _step(self, guess: Span, marker: Marker, marks: Marks) -> int:
        within = Span(guess.start - marks.first, guess.end - marks.first)
        return marks.first + Odds.learned(self._kinds(marks), within, marker.dispersion).step()

    def _transition(self, drifts: list[Span], index: int, marker: Marker, marks: Marks) -> Span:
        first = max([marker.zone.start, *(drift.end for drift in drifts[:index])])
        last = min([marker.zone.end, *(drift.start for drift in drifts[index + 1 :])])
        if last <= first:
            return Span(first, first)
        inside = slice(first - marks.first, last - marks.first)
        times = None if marks.times is None else marks.times[:, inside]
        guess = Span(*(min(max(edge, first), last) - first for edge in drifts[index]))
        found = locate(self._kinds(marks)[inside], guess, marker.dispersion, times)
        return Span(first + found.start, first + found.end)


def _joined(drifts: list[Span]) -> list[Span]:
    """Drifts that leave no regime between them are one."""
    joined = drifts[:1]
    for drift in drifts[1:]:
        if drift.start > joined[-1].end:
            joined.append(drift)
        else:
            joined[-1] = Span(joined[-1].start, max(drift.end, joined[-1].end))
    return joined

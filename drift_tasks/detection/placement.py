"""From changes between blocks to the cases at which drifts and episodes start and end."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.detection.changes import Change
from drift_tasks.detection.evidence import Evidence
from drift_tasks.detection.marks import N_GRADES, Marker, Marks, mark_cases, marker_of
from drift_tasks.detection.shape import Odds, locate
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, Span

_LEAST_CONTEXT = 2000
_TELLING_CONTEXT = 300
"""The log-likelihood that the cases on each side of a change should be worth."""


@dataclass(frozen=True, eq=False)
class Placer:
    evidence: Evidence
    timeline: Timeline
    keys: Ints
    strata: Ints

    def place(
        self, cases: Cases, changes: list[Change], excursions: list[tuple[Change, Change]]
    ) -> tuple[list[Span], list[Span]]:
        """The drifts and the episodes, in positions."""
        everything = changes + [change for excursion in excursions for change in excursion]
        markers = [marker_of(self.evidence, self.keys, change, self._zone(change)) for change in everything]
        marks = mark_cases(cases, markers)
        spans = [self.timeline.positions(change.span) for change in everything]
        drifts = spans[: len(changes)]
        for sweep in range(2):
            for index, change in enumerate(changes):
                # A gradual drift reaches further than its blocks showed, so the one before is placed again.
                if sweep == 0 or any(drift.size for drift in drifts[index + 1 : index + 2]):
                    if change.rising is None:
                        drifts[index] = self._transition(drifts, index, markers[index], marks[index])
                    else:
                        step = self._step(spans[index], markers[index], marks[index])
                        step = max([step, *(drift.end for drift in drifts[:index])])
                        drifts[index] = Span(step, step)
        steps = [self._step(spans[i], markers[i], marks[i]) for i in range(len(changes), len(everything))]
        return _joined(drifts), [Span(*ends) for ends in zip(steps[::2], steps[1::2], strict=True)]

    def _zone(self, change: Change) -> Span:
        before, after = change.before.sample, change.after.sample
        start, end = self.timeline.positions(change.span)
        strength = max(self.evidence.between(before, after).max(), 1)
        telling = int(_TELLING_CONTEXT / strength * min(before.cases.sum(), after.cases.sum()))
        reach = max(_LEAST_CONTEXT, 2 * (end - start), 4 * self.timeline.block, telling)
        first, last = self.timeline.positions(Span(change.before.span.start, change.after.span.end))
        return Span(max(start - reach, first), min(end + reach, last))

    def _kinds(self, marks: Marks) -> Ints:
        """Cases near a switch of the calendar form a stratum of their own."""
        blocks = np.arange(marks.first, marks.first + len(marks.grades)) // self.timeline.block
        kinds: Ints = self.strata[blocks] % (self.strata.max() + 2) * N_GRADES + marks.grades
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

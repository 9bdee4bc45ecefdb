"""From changes between blocks to the cases at which drifts and episodes start and end."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.arrays import Bools, Ints
from drift_tasks.detection.multiscale.changes import Change
from drift_tasks.detection.multiscale.evidence import Evidence
from drift_tasks.detection.multiscale.marks import N_GRADES, Marker, Marks, mark_cases, marker_of
from drift_tasks.detection.multiscale.shape import Odds, locate
from drift_tasks.detection.multiscale.timeline import Timeline
from drift_tasks.eventlog import Cases, Span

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
        self, cases: Cases, drifts: list[Change], steps: list[tuple[Change, Bools | None]]
    ) -> tuple[list[Span], list[int]]:
        """The transition of each drift, and the position of each change that is taken to be sudden."""
        markers = [self._marker(change, None) for change in drifts] + [self._marker(*step) for step in steps]
        marks = mark_cases(cases, markers)
        positions = [
            self._step(change, marker, marked)
            for (change, _), marker, marked in zip(
                steps, markers[len(drifts) :], marks[len(drifts) :], strict=True
            )
        ]
        spans = [self.timeline.positions(change.span) for change in drifts]
        for sweep in range(2):
            # A gradual neighbour reaches further than its blocks showed, so those beside one are placed again.
            for index in range(len(drifts)):
                if sweep == 0 or any(span.size for span in spans[index + 1 : index + 2]):
                    spans[index] = self._transition(spans, index, markers[index], marks[index])
        return spans, positions

    def _marker(self, change: Change, usable: Bools | None) -> Marker:
        before, after = change.before.sample, change.after.sample
        start, end = self.timeline.positions(change.span)
        per_case = self.evidence.between(before, after).max() / max(
            min(before.cases.sum(), after.cases.sum()), 1
        )
        reach = int(
            max(
                _LEAST_CONTEXT,
                2 * (end - start),
                4 * self.timeline.block,
                _TELLING_CONTEXT / max(per_case, 1e-9),
            )
        )
        first, last = self.timeline.positions(Span(change.before.span.start, change.after.span.end))
        zone = Span(max(start - reach, first), min(end + reach, last))
        return marker_of(
            self.evidence, self.keys, before, after, zone, 1.0 if usable is None else usable * 1.0
        )

    def _kinds(self, marks: Marks) -> Ints:
        """Cases near a switch of the calendar form a stratum of their own."""
        blocks = np.arange(marks.first, marks.first + len(marks.grades)) // self.timeline.block
        strata = self.strata[blocks] % (self.strata.max() + 2)
        return strata * N_GRADES + marks.grades

    def _step(self, change: Change, marker: Marker, marks: Marks) -> int:
        start, end = self.timeline.positions(change.span)
        guess = Span(start - marks.first, end - marks.first)
        return marks.first + Odds.learned(self._kinds(marks), guess, marker.dispersion).step()

    def _transition(self, spans: list[Span], index: int, marker: Marker, marks: Marks) -> Span:
        guess = spans[index]
        first = max([marker.zone.start, *(span.end for span in spans[:index])])
        last = min([marker.zone.end, *(span.start for span in spans[index + 1 :])])
        if last <= first:
            return Span(first, first)
        inside = slice(first - marks.first, last - marks.first)
        times = None if marks.times is None else marks.times[:, inside]
        within = Span(*(min(max(edge, first), last) - first for edge in guess))
        found = locate(self._kinds(marks)[inside], within, marker.dispersion, times)
        return Span(first + found.start, first + found.end)

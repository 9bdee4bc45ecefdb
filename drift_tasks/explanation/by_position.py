"""Which cases of a stream are compared for each drift and episode in their order."""

from bisect import bisect_right
from datetime import datetime

import numpy as np

from drift_tasks.detection.result import Detection
from drift_tasks.explanation.account import Account, account_from_counts, account_of
from drift_tasks.explanation.sides import MIN_SAMPLE, Sides
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.eventlog import Cases, Span, cases_holding
from drift_tasks.statistics.comparison import compare

_MOST_CASES, _MOST_EVENTS = 10_000, 250_000
"""Of each side."""
_FEWEST_TELLING = 100
"""A change that fewer of those show is measured by the detector's counts instead."""
_PIECES = 14
"""A longer side is read in pieces from all over it, so that it holds every part of the week."""


class Comparer:
    def __init__(self, cases: Cases, detection: Detection) -> None:
        assert detection.survey is not None
        self._cases, self._survey, self._episodes = cases, detection.survey, detection.episodes
        self._cuts = sorted({0, len(cases), *(position for drift in detection.drifts for position in drift)})
        self._reach = min(_MOST_CASES, max(cases_holding(cases, _MOST_EVENTS), MIN_SAMPLE))

    def drift(self, span: Span) -> Account:
        old, new = self._stretch_at(span.start - 1), self._stretch_at(span.end)
        sides = Sides.read(self._cases, self._usual(old), self._usual(new), self._survey)
        account = account_of(sides)
        is_faint = not account.is_clear or account.affected_share * self._reach < _FEWEST_TELLING
        if is_faint and max(old.size, new.size) > self._reach:
            survey = self._survey
            counted = compare(survey.sums(old), survey.sums(new), dispersion=survey.evidence.dispersion)
            return account_from_counts(sides, counted) or account
        return account

    def episode(self, span: Span) -> Account:
        around, inside = self._usual(self._stretch_at(span.start)), self._pieces(span)
        return account_of(Sides.read(self._cases, around, inside, self._survey))

    def _stretch_at(self, position: int) -> Span:
        """The regime or gradual drift that holds a position, or the nearest; if possible its settled part."""
        index = min(max(bisect_right(self._cuts, position), 1), len(self._cuts) - 1)
        start, end = self._cuts[index - 1 : index + 1]
        first, last = self._survey.timeline.positions(self._survey.timeline.settled)
        settled = Span(max(start, first), min(end, last))
        return settled if settled.size >= MIN_SAMPLE else Span(start, end)

    def _usual(self, span: Span) -> list[Span]:
        """Pieces of a span without its episodes, unless they fill it."""
        pieces = self._pieces(span)
        for first, last in self._episodes:
            halves = ((Span(p.start, min(p.end, first)), Span(max(p.start, last), p.end)) for p in pieces)
            pieces = [half for pair in halves for half in pair if half.size > 0]
        return pieces or self._pieces(span)

    def _pieces(self, span: Span) -> list[Span]:
        if span.size <= self._reach:
            return [span]
        size = self._reach // _PIECES
        starts = np.linspace(span.start, span.end - size, _PIECES).astype(np.int64).tolist()
        return [Span(start, start + size) for start in starts]


def place_of(cases: Cases, span: Span) -> tuple[int, int, datetime | None, datetime | None, str]:
    """A finding's positions, their times, and its first case."""
    start_time, case_id = _case_at(cases, span.start)
    end_time = _case_at(cases, span.end)[0] if span.size else start_time
    return span.start, span.end, start_time, end_time, case_id


def _case_at(cases: Cases, position: int) -> tuple[datetime | None, str]:
    position = min(position, len(cases) - 1)
    case = cases.slice(Span(position, position + 1))
    times = case.end_times if cases.view.order == "end" else case.start_times
    return None if times is None else to_datetime(times[0]), case.case_ids[0].as_py()

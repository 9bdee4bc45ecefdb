"""The drifts and episodes in the order of cases: which cases are compared for each, and what they show."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks.detection.result import Detection
from drift_tasks.detection.segments import Outcomes, Segment, Segments
from drift_tasks.explanation.account import Account, account_from_counts, account_of
from drift_tasks.explanation.curves import Curve, Frame
from drift_tasks.explanation.sides import MIN_SAMPLE, Sides
from drift_tasks.explanation.wording import without_shares
from drift_tasks.log.eventlog import Cases, Span, cases_holding
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.statistics.comparison import compare

_MOST_CASES, _MOST_EVENTS = 10_000, 250_000
"""Of each side."""
_FEWEST_TELLING = 100
"""A change that fewer of those show is measured by the detector's counts instead."""
_PIECES = 14
"""A longer side is read in pieces from all over it, so that it holds every part of the week."""


@dataclass(frozen=True, eq=False)
class Compared:
    account: Account
    sides: Sides
    n_later: int
    """The cases on the new side, sampled or not."""

    @cached_property
    def segment(self) -> Segment | None:
        sides, segments = self.sides, Segments.of(self.sides.log)
        if segments is None:
            return None
        log, among = sides.log, self.account.changes[0].among if self.account.changes else None
        reaching = np.ones(len(log.variants), np.bool_)
        if among:
            reaching = log.variants.keep(log.variants.values == log.activities.index(among)).lengths > 0
        cases = np.flatnonzero(reaching[log.case_variants])
        is_hit = self.account.showing[log.case_variants[cases]]
        return segments.carrying(Outcomes(cases, sides.is_after[cases], is_hit, sides.calibration.batching))

    def curve(self, periods: Periods, *, has_ended: bool) -> Curve | None:
        """The cases behind the leading change, by their start."""
        sides, times = self.sides, self.sides.log.start_times
        if times is None or not self.account.changes:
            return None
        is_hit, later = self.account.showing[sides.log.case_variants], times[sides.is_after]
        window = Window(int(times.min()), int(later.min()), int(later.max()) + 1)
        levels = float(is_hit[~sides.is_after].mean()), float(is_hit[sides.is_after].mean())
        label = f"{without_shares(self.account.changes[0].description)}: the cases behind it, by their start"
        return Frame(periods, window, levels, has_ended).shares(times[is_hit], times, label)


class Comparer:
    def __init__(self, cases: Cases, detection: Detection) -> None:
        assert detection.survey is not None
        self._cases, self._survey, self._episodes = cases, detection.survey, detection.episodes
        self._cuts = sorted({0, len(cases), *(position for drift in detection.drifts for position in drift)})
        self._reach = min(_MOST_CASES, max(cases_holding(cases, _MOST_EVENTS), MIN_SAMPLE))

    def drift(self, span: Span) -> Compared:
        old, new = self._stretch_at(span.start - 1), self._stretch_at(span.end)
        sides = Sides.read(self._cases, self._usual(old), self._usual(new), self._survey)
        account = account_of(sides)
        is_faint = not account.is_clear or account.affected_share * self._reach < _FEWEST_TELLING
        if is_faint and max(old.size, new.size) > self._reach:
            survey = self._survey
            counted = compare(survey.sums(old), survey.sums(new), dispersion=survey.evidence.dispersion)
            account = account_from_counts(sides, counted) or account
        return Compared(account, sides, new.size + span.size // 2)

    def episode(self, span: Span) -> Compared:
        sides = Sides.read(
            self._cases, self._usual(self._stretch_at(span.start)), self._pieces(span), self._survey
        )
        return Compared(account_of(sides), sides, span.size)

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

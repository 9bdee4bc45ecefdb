"""Which cases of a stream are compared for each drift and episode."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime

from drift_tasks.detection.result import Detection
from drift_tasks.explanation import wording
from drift_tasks.explanation.account import Account, account_of
from drift_tasks.explanation.findings import Drift, Episode
from drift_tasks.explanation.sides import MIN_SAMPLE, Sides
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.eventlog import Cases, Span, cases_holding

_REACH = 10_000
"""Of a longer regime, the cases next to the change are read. A path taken by 0.5% is in 50 of them."""
_FAR_REACH = 200_000
"""For a change that is too faint to show in those."""
_MAX_EVENTS = {_REACH: 2_000_000, _FAR_REACH: 8_000_000}
"""Of long cases, fewer are read."""


def explain(
    cases: Cases, detection: Detection, pending_since: int | None = None, order: str = "start"
) -> tuple[tuple[Drift, ...], tuple[Episode, ...]]:
    """Compare the cases before and after each drift, and those in each episode with those around it."""
    stream = _Stream(cases, detection, pending_since, order)
    drifts = tuple(map(stream.drift, detection.drifts))
    episodes = tuple(map(stream.episode, detection.episodes))
    return drifts, episodes


class _Stream:
    def __init__(self, cases: Cases, detection: Detection, pending_since: int | None, order: str) -> None:
        self.cases = cases
        self.episodes = detection.episodes
        self.pending_since = pending_since
        self.by_end = order == "end"
        self.cuts = sorted({0, len(cases), *(position for drift in detection.drifts for position in drift)})

    def drift(self, span: Span) -> Drift:
        old, new = self._stretch_at(span.start - 1), self._stretch_at(span.end)
        for reach in map(self._affordable, (_REACH, _FAR_REACH)):
            account = self._compare(
                self._usual(Span(max(old.start, old.end - reach), old.end)),
                self._usual(Span(new.start, min(new.end, new.start + reach))),
            )
            if account.is_clear or reach >= max(old.size, new.size):
                break
        return Drift(
            *self._place(span),
            shape="gradual" if span.size else "sudden",
            kind=account.kind,
            affected_share=account.affected_share,
            summary=account.summary,
            changes=account.changes,
        )

    def episode(self, span: Span) -> Episode:
        regime, reach = self._stretch_at(span.start), self._affordable(_REACH) // 2
        around = Span(max(regime.start, span.start - reach), min(regime.end, span.end + reach))
        account = self._compare(
            self._usual(around), [Span(span.start, min(span.end, span.start + 2 * reach))]
        )
        summary = wording.episode_summary(span.size, account.summary)
        return Episode(*self._place(span), summary, account.changes)

    def _affordable(self, n_cases: int) -> int:
        return min(n_cases, max(cases_holding(self.cases, _MAX_EVENTS[n_cases]), MIN_SAMPLE))

    def _compare(self, before: Sequence[Span], after: Sequence[Span]) -> Account:
        return account_of(Sides.read(self.cases, before, after, self.pending_since))

    def _stretch_at(self, position: int) -> Span:
        """The regime or gradual drift that holds a position, or the nearest one."""
        index = min(max(bisect_right(self.cuts, position), 1), len(self.cuts) - 1)
        return Span(self.cuts[index - 1], self.cuts[index])

    def _usual(self, span: Span) -> list[Span]:
        """A span without its episodes, unless they fill it."""
        inside = [
            episode for episode in self.episodes if episode.start < span.end and episode.end > span.start
        ]
        starts = [span.start, *(episode.end for episode in inside)]
        ends = [*(episode.start for episode in inside), span.end]
        return [Span(start, end) for start, end in zip(starts, ends, strict=True) if start < end] or [span]

    def _place(self, span: Span) -> tuple[int, int, datetime | None, datetime | None, str]:
        start_time, case_id = self._case_at(span.start)
        end_time = self._case_at(span.end)[0] if span.size else start_time
        return span.start, span.end, start_time, end_time, case_id

    def _case_at(self, position: int) -> tuple[datetime | None, str]:
        position = min(position, len(self.cases) - 1)
        case = self.cases.slice(Span(position, position + 1))
        times = case.end_times if self.by_end else case.start_times
        return None if times is None else to_datetime(times[0]), case.case_ids[0].as_py()

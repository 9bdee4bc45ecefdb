"""A drift or an episode as the order of cases shows it, or as calendar time does."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from drift_tasks.detection.segments import Segment
from drift_tasks.explanation import wording
from drift_tasks.explanation.by_position import Compared
from drift_tasks.explanation.curves import Curve
from drift_tasks.explanation.findings import Change, Drift, Episode, Kind
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.measures.quantiles import median
from drift_tasks.measures.steps import Steps

_MOSTLY_FINISHED = 0.02
_NEIGHBOURS = 9


@dataclass(frozen=True, eq=False)
class Turn:
    span: Span
    is_episode: bool
    starts: tuple[int, int] | None
    """When the cases at both ends of the span began."""
    changed_at: int | None
    kind: Kind
    affected_share: float
    n_cases: int
    segment: Segment | None
    summary: str
    changes: tuple[Change, ...]
    curve: Curve | None
    is_cut: bool = False
    """Whether its cases stop short, which calendar time tells better."""
    reroutes: tuple[Reroute, ...] = ()

    @classmethod
    def by_position(
        cls, cases: Cases, steps: Steps | None, span: Span, compared: Compared, is_episode: bool
    ) -> Turn:
        account, starts = compared.account, _starts(cases, span)
        segment = None if is_episode else compared.segment
        return cls(
            span,
            is_episode,
            starts,
            starts[0] + _age(steps, account.changes) if starts else None,
            account.kind,
            account.affected_share,
            round(account.affected_share * compared.n_later),
            segment,
            segment.qualify(account.summary, "Above all where") if segment else account.summary,
            account.changes,
            compared.curve(steps.periods, has_ended=is_episode) if steps else None,
            compared.sides.cut_share > _MOSTLY_FINISHED or account.only_ends_sooner,
        )

    @classmethod
    def by_calendar(cls, cases: Cases, span: Span, reroute: Reroute, is_episode: bool) -> Turn:
        is_structure = any(change.change in ("appeared", "vanished") for change in reroute.changes)
        part = 1.0 if reroute.segment.cases is None else float(reroute.segment.cases.mean())
        return cls(
            span,
            is_episode,
            _starts(cases, span),
            reroute.changed_at,
            "structure" if is_structure else "frequency",
            part * max(abs(change.share_after - change.share_before) for change in reroute.changes),
            reroute.n_cases,
            reroute.segment if cases.attribute_names else None,
            reroute.summary,
            reroute.changes,
            reroute.curve,
            reroutes=(reroute,),
        )

    def record(self, cases: Cases) -> Drift | Episode:
        span, changed_at = self.span, None if self.changed_at is None else to_datetime(self.changed_at)
        start_time, case_id = _case_at(cases, span.start)
        end_time = _case_at(cases, span.end)[0] if span.size else start_time
        place = changed_at, *span, start_time, end_time, case_id
        if self.is_episode:
            return Episode(*place, span.size, wording.episode_summary(span.size, self.summary), self.changes)
        size = self.kind, self.affected_share, self.n_cases, self.segment.to_json() if self.segment else None
        return Drift(*place, "gradual" if span.size else "sudden", *size, self.summary, self.changes)


def directions_of(changes: Sequence[Change]) -> set[tuple[str | None, bool]]:
    """The activities that cases came to more often, or less."""
    steps = (change for change in changes if change.subject != "rule")
    return {(c.b if c.subject == "relation" else c.a, c.share_after > c.share_before) for c in steps}


def _starts(cases: Cases, span: Span) -> tuple[int, int] | None:
    """Cases in the order of their ends began at all times, so a few are asked."""

    def start(position: int) -> int:
        end = min(position, len(cases) - 1) + 1
        log, rows = _holding(
            cases, Span(max(end - (_NEIGHBOURS if cases.view.order == "end" else 1), 0), end)
        )
        assert log.start_times is not None
        return int(median(log.start_times[rows]))

    return (start(span.start), start(span.end)) if cases.has_times else None


def _age(steps: Steps | None, changes: tuple[Change, ...]) -> int:
    """How long cases have usually run when they come to the leading change."""
    name = changes[0].b or changes[0].a if changes else None
    if steps is None or steps.log.start_times is None or name is None:
        return 0
    there = steps.visits(steps.log.activities.index(name))
    ages = steps.time[there] - steps.log.start_times[steps.case[there]]
    return int(median(ages)) if len(ages) else 0


def _case_at(cases: Cases, position: int) -> tuple[datetime | None, str]:
    position = min(position, len(cases) - 1)
    log, rows = _holding(cases, Span(position, position + 1))
    times = log.end_times if cases.view.order == "end" else log.start_times
    return None if times is None else to_datetime(times[rows.start]), log.case_ids[rows.start].as_py()


def _holding(cases: Cases, span: Span) -> tuple[EventLog, slice]:
    """A log with these cases, and their rows in it. One that is in memory need not be cut."""
    return (cases, slice(*span)) if isinstance(cases, EventLog) else (cases.slice(span), slice(0, span.size))

"""A change of flow is one finding, whether the order of cases shows it, or calendar time, or both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.corroboration import stands_out
from drift_tasks.detection.segments import Segment
from drift_tasks.detection.survey import Survey
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation import wording
from drift_tasks.explanation.account import Account
from drift_tasks.explanation.by_position import Compared
from drift_tasks.explanation.curves import Curve
from drift_tasks.explanation.findings import Change, Drift, Episode, Kind
from drift_tasks.explanation.passages import Passage
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.log.arrays import MICROSECOND, Bools, to_datetime
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.measures.periods import Window
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of
from drift_tasks.settings import DetectSettings

_RAMP_PARTS = 4
_SAFELY_OLD = 4
"""Running cases look short, so cases have surely finished only at this many times the longest durations."""
_MOSTLY_FINISHED = 0.02
"""With more of its cases still running, the order of cases tells a change less well than the calendar."""


@dataclass(frozen=True, eq=False)
class Turn:
    """A drift or an episode, with all that is known of it."""

    span: Span
    is_episode: bool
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
    may_be_youth: bool = False
    """Whether it may be no more than cases that have yet to finish, which only the calendar can tell."""
    reroutes: tuple[Reroute, ...] = ()

    @property
    def names(self) -> set[str | None]:
        return {name for change in self.changes for name in (change.a, change.b)} - {None}

    def record(self, cases: Cases) -> Drift | Episode:
        span, changed_at = self.span, None if self.changed_at is None else to_datetime(self.changed_at)
        start_time, case_id = _case_at(cases, span.start)
        place = (
            changed_at,
            *span,
            start_time,
            _case_at(cases, span.end)[0] if span.size else start_time,
            case_id,
        )
        if self.is_episode:
            return Episode(*place, span.size, wording.episode_summary(span.size, self.summary), self.changes)
        size = self.kind, self.affected_share, self.n_cases, self.segment.to_json() if self.segment else None
        return Drift(*place, "gradual" if span.size else "sudden", *size, self.summary, self.changes)


@dataclass(frozen=True, eq=False)
class Views:
    cases: Cases
    survey: Survey
    settings: DetectSettings
    watch: Watch | None

    def by_position(self, span: Span, compared: Compared, *, is_episode: bool) -> Turn:
        account, steps = compared.account, self.survey.steps
        segment = None if is_episode else compared.segment
        return Turn(
            span,
            is_episode,
            self._start_of(span.start) + self._age(account) if self.cases.has_times else None,
            account.kind,
            account.affected_share,
            round(account.affected_share * compared.n_later),
            segment,
            segment.qualify(account.summary, "Above all where") if segment else account.summary,
            account.changes,
            compared.curve(steps.periods, has_ended=is_episode) if steps else None,
            compared.sides.cut_share > _MOSTLY_FINISHED or account.only_ends_sooner,
            account.only_ends_sooner
            and self._is_recent(span)
            and (self.cases.view.since is not None or not compared.is_level),
        )

    def is_borne_out(self, compared: Compared) -> bool:
        """A sliding window is searched every night, and the runs of like cases in real logs would add up."""
        steps, sides, timeline = self.survey.steps, compared.sides, self.survey.timeline
        lines = [change for change in compared.account.changes if change.subject != "rule"]
        if (
            steps is None
            or self.cases.view.since is None
            or not (self.survey.can_watch and timeline.follows_time and lines)
        ):
            return True
        assert sides.log.start_times is not None
        later = sides.log.start_times[sides.is_after]
        window = Window(int(sides.log.start_times.min()), int(later.min()), int(later.max()))
        relations = relations_of(steps.log)
        sources, targets = endpoints(relations.keys)

        def shows(change: Change) -> Bools:
            a, b = (
                EDGE if name is None else steps.log.activities.index(name) for name in (change.a, change.b)
            )
            chosen = (sources == a) & (targets == (PRESENT if change.subject == "activity" else b))
            return relations.variants_with(chosen)[steps.log.case_variants]

        named = (steps.log.activities.index(name) for name in (lines[0].a, lines[0].b) if name)
        if any(Passage.to(steps, activity, window).comes_in_batches(steps.periods) for activity in named):
            return False
        fair_until = self._start_of(timeline.positions(timeline.settled).end)
        return any(stands_out(steps, shows(change), window, fair_until) for change in lines[:2])

    def joined(self, turns: list[Turn], reroutes: list[Reroute], *, may_add: bool) -> list[Turn]:
        placed = [turn for turn in turns if not (turn.may_be_youth or turn.is_episode)]
        for reroute in reroutes:
            near = [turn for turn in turns if not turn.may_be_youth and self._is_near(turn, reroute)]
            if not near and placed and self._follows_regimes(reroute, placed):
                # Long cases bring the ways of their regime to its later steps long after it began.
                earlier = [
                    t for t in turns if not t.may_be_youth and (t.changed_at or 0) <= reroute.changed_at
                ]
                near = earlier[-1:] or [turn for turn in turns if not turn.may_be_youth][:1]
            same = [turn for turn in near if self._is_same(turn, reroute) and not turn.reroutes]
            if same:
                first = min(same, key=lambda turn: abs((turn.changed_at or 0) - reroute.changed_at))
                # Cases that were in flight can make two steps of one change.
                echoes = [
                    turn for turn in same if may_add and _marks(turn.changes[:1]) & _marks(first.changes)
                ]
                turns = [turn for turn in turns if turn is not first and turn not in echoes]
                # A change that is over is an episode, unless the order of cases has a second drift for its end.
                is_undone = any(
                    {(name, not rose) for name, rose in _marks(first.changes)} & _marks(t.changes)
                    and t.span > first.span
                    for t in turns
                )
                passing = (
                    may_add
                    and reroute.ended_at
                    and not (first.is_episode or is_undone)
                    and self.cases.view.since is not None
                )
                turns.append((passing and self._by_calendar(reroute)) or self._told_by_both(first, reroute))
            elif near:
                turns = [replace(t, reroutes=(*t.reroutes, reroute)) if t is near[0] else t for t in turns]
            elif (
                may_add
                and (turn := self._by_calendar(reroute))
                and all(t.may_be_youth or _are_apart(turn, t) for t in turns)
            ):
                turns = [*turns, turn]
        kept = [turn for turn in turns if not (may_add and turn.may_be_youth)]
        return sorted(kept, key=lambda turn: turn.span)

    def _follows_regimes(self, reroute: Reroute, turns: list[Turn]) -> bool:
        watch = self.watch
        assert watch is not None
        cuts = np.unique([np.linspace(*turn.span, _RAMP_PARTS + 1) for turn in turns])
        regimes = np.searchsorted(cuts, watch.steps.positions(len(self.cases)), side="right")
        start, _, end = watch.steps.periods.window(reroute.move.window)
        longest, length = int(np.quantile(watch.steps.lasted, 0.99)), watch.steps.periods.length
        spans = [(self._start_of(turn.span.start), self._start_of(turn.span.end) + longest) for turn in turns]
        if reroute.changes[0].subject == "relation" and any(
            a - tuning.SAME_MOMENT * length <= reroute.changed_at <= b for a, b in spans
        ):
            return True
        least = tuning.ROUTES.bar + tuning.FREQUENCY_MARGIN
        is_mixed = any(a < end and start < b for a, b in spans)
        return is_mixed and watch.is_matter_of(
            reroute.move, lambda steps: regimes[watch.steps.case[steps]], least
        )

    def _is_recent(self, span: Span) -> bool:
        steps = self.survey.steps
        if steps is None or not (self.survey.can_watch and self.survey.timeline.follows_time):
            return False
        return bool(
            steps.periods.last_time - self._start_of(span.end) < _SAFELY_OLD * np.quantile(steps.lasted, 0.99)
        )

    def _is_near(self, turn: Turn, reroute: Reroute) -> bool:
        assert self.survey.steps is not None
        is_related = not turn.names.isdisjoint(map(self.survey.steps.name, reroute.activities))
        length, (first, last) = self.survey.steps.periods.length, self._reach(turn)
        if _marks(turn.changes[:1]) & _marks(reroute.changes[:1]):
            blur = tuning.USUAL_HISTORY * length
        elif _marks(turn.changes) & _marks(reroute.changes[:1]):
            blur = tuning.LEAST_HISTORY * length
        else:
            # Another subject belongs to it only at the same time.
            lag = (turn.changed_at or first) - first
            first, last = first + lag, self._start_of(turn.span.end) + lag
            blur = (tuning.AFTERMATH if is_related else tuning.SAME_MOMENT) * length
        return first - blur <= reroute.changed_at <= last + blur

    def _is_same(self, turn: Turn, reroute: Reroute) -> bool:
        first, last = self._reach(turn)
        slack = reroute.age + int(self.survey.timeline.elapsed(max(turn.span.start - 20, 0), turn.span.start))
        agrees = _marks(turn.changes) & _marks(reroute.changes) or turn.is_cut
        return bool(agrees) and first - slack <= reroute.changed_at <= last + slack

    def _reach(self, turn: Turn) -> tuple[int, int]:
        """From the start of its first case until most of its last cases had ended."""
        assert self.survey.steps is not None
        lasted = np.quantile(self.survey.steps.lasted, 0.9)
        return self._start_of(turn.span.start), self._start_of(turn.span.end) + int(lasted)

    def _told_by_both(self, turn: Turn, reroute: Reroute) -> Turn:
        # A true ramp begins before its middle, which is where the calendar puts it.
        first, last = (self._start_of(position) for position in turn.span)
        is_ramp = not turn.is_episode and last - first > reroute.blur and turn.changed_at is not None
        changed_at = turn.changed_at if is_ramp else reroute.changed_at
        turn = replace(turn, changed_at=changed_at, reroutes=(reroute,))
        lead, own = reroute.changes[0], (*turn.changes, *reroute.changes)[0]
        is_told = is_ramp or ((own.a, own.change) == (lead.a, "vanished") and own.subject == "activity")
        if (
            turn.is_cut
            or reroute.segment.values
            or (reroute.is_bypass and lead.subject == "activity" and not is_told)
        ):
            others = [
                c for c in turn.changes if not turn.is_cut and not _marks([c]) & _marks(reroute.changes)
            ]
            lines = [*reroute.changes, *others][: tuning.MOST_LINES]
            changes = tuple(replace(change, rank=rank) for rank, change in enumerate(lines, 1))
            return replace(
                self._as_turn(reroute, turn.span, turn.is_episode), changed_at=changed_at, changes=changes
            )
        return turn

    def _by_calendar(self, reroute: Reroute) -> Turn | None:
        """It is placed at the cases that were about to come to the step."""
        timeline, lasting = self.survey.timeline, self.settings.min_duration
        if not (reroute.is_news and timeline.follows_time):
            return None
        start = min(max(timeline.position_at(reroute.changed_at - reroute.age), 1), len(self.cases) - 1)
        if reroute.ended_at is not None:
            end = max(timeline.position_at(reroute.ended_at - reroute.age), start + 1)
            return self._as_turn(reroute, Span(start, end), True)
        turn = self._as_turn(reroute, Span(start, start), False)
        if isinstance(lasting, timedelta):
            has_lasted = (self.survey.blocks.last_time or 0) - reroute.changed_at >= lasting // MICROSECOND
        else:
            has_lasted = len(self.cases) - start >= (lasting or 0)
        return turn if has_lasted and turn.affected_share >= (self.settings.min_share or 0) else None

    def _as_turn(self, reroute: Reroute, span: Span, is_episode: bool) -> Turn:
        is_structure = any(change.change in ("appeared", "vanished") for change in reroute.changes)
        segment = reroute.segment
        part = 1.0 if segment.cases is None else float(segment.cases.mean())
        return Turn(
            span,
            is_episode,
            reroute.changed_at,
            "structure" if is_structure else "frequency",
            part * max(abs(change.share_after - change.share_before) for change in reroute.changes),
            reroute.n_cases,
            segment if self.cases.attribute_names else None,
            reroute.summary,
            reroute.changes,
            reroute.curve,
            reroutes=(reroute,),
        )

    def _start_of(self, position: int) -> int:
        """When the cases at a position began, whichever way they are ordered."""
        last = min(position, len(self.cases) - 1) + 1
        times = self.cases.slice(
            Span(max(last - 9, 0) if self.cases.view.order == "end" else last - 1, last)
        ).start_times
        assert times is not None
        return int(np.median(times))

    def _age(self, account: Account) -> int:
        """How long cases have usually run when they come to the leading change."""
        steps, lead = self.survey.steps, account.changes[:1]
        name = lead[0].b or lead[0].a if lead else None
        if steps is None or steps.log.start_times is None or name is None:
            return 0
        there = steps.activity == steps.log.activities.index(name)
        return (
            int(np.median(steps.time[there] - steps.log.start_times[steps.case[there]])) if there.any() else 0
        )


def _marks(changes: tuple[Change, ...] | list[Change]) -> set[tuple[str | None, bool]]:
    """The activities that cases came to more often, or less."""
    steps = (change for change in changes if change.subject != "rule")
    return {(c.b if c.subject == "relation" else c.a, c.share_after > c.share_before) for c in steps}


def _are_apart(one: Turn, other: Turn) -> bool:
    """Two drifts need a regime between them."""
    return one.is_episode or other.is_episode or not other.span.start <= one.span.start <= other.span.end


def _case_at(cases: Cases, position: int) -> tuple[datetime | None, str]:
    position = min(position, len(cases) - 1)
    case = cases.slice(Span(position, position + 1))
    times = case.end_times if cases.view.order == "end" else case.start_times
    return None if times is None else to_datetime(times[0]), case.case_ids[0].as_py()

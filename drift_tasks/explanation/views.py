"""A change of flow is one finding, whether the order of cases shows it, or calendar time, or both."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.timeline import Timeline
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.explanation.turns import Turn, directions_of
from drift_tasks.log.arrays import MICROSECOND, Ints
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.measures.quantiles import quantile
from drift_tasks.settings import DetectSettings

_RAMP_PARTS = 4
_PLACING_ERROR = 20
"""In cases."""


@dataclass(frozen=True, eq=False)
class Views:
    cases: Cases
    timeline: Timeline
    watch: Watch
    settings: DetectSettings

    def joined(self, turns: list[Turn], reroutes: list[Reroute]) -> list[Turn]:
        """The thesis's detectors keep their own drifts, and only have them dated."""
        may_add = self.settings.method == "multiscale"
        drifts = [turn for turn in turns if not turn.is_episode]
        for reroute in reroutes:
            near = [turn for turn in turns if self._is_near(turn, reroute, turns)]
            if not near and drifts and self._follows_regimes(reroute, drifts):
                earlier = [turn for turn in turns if (turn.changed_at or 0) <= reroute.changed_at]
                near = earlier[-1:] or turns[:1]
            if same := [turn for turn in near if not turn.reroutes and self._is_same(turn, reroute)]:
                turns = (
                    self._merged(turns, same, reroute)
                    if may_add
                    else [self._told_by_both(t, reroute) if t is same[0] else t for t in turns]
                )
            elif near:
                turns = [replace(t, reroutes=(*t.reroutes, reroute)) if t is near[0] else t for t in turns]
            elif may_add and (new := self._placed(reroute, turns)):
                turns = [*turns, new]
            turns.sort(key=lambda turn: turn.span)
        return turns

    def _merged(self, turns: list[Turn], same: list[Turn], reroute: Reroute) -> list[Turn]:
        first = min(same, key=lambda turn: abs((turn.changed_at or 0) - reroute.changed_at))
        # Cases that were in flight can make two steps of one change.
        echoes = [
            turn
            for turn in same
            if turn is first or directions_of(turn.changes[:1]) & directions_of(first.changes)
        ]
        others = [turn for turn in turns if turn not in echoes]
        # A night knows that a change is over long before the order of cases has a second drift for its end.
        is_over = reroute.ended_at and self.cases.view.since is not None and not first.is_episode
        episode = self._placed(reroute, others) if is_over and not _undoing(first, others) else None
        return [*others, episode or self._told_by_both(first, reroute)]

    def _is_near(self, turn: Turn, reroute: Reroute, turns: list[Turn]) -> bool:
        assert turn.starts is not None and turn.changed_at is not None
        steps, (first, last), lead = self.watch.steps, turn.starts, directions_of(reroute.changes[:1])
        if lead & directions_of(turn.changes):
            # In a thin stream the two views date a change weeks apart. What has passed can come again.
            has_passed = turn.is_episode or any(
                (t.changed_at or 0) < reroute.changed_at for t in _undoing(turn, turns)
            )
            periods = tuning.USUAL_HISTORY if lead & directions_of(turn.changes[:1]) else tuning.LEAST_HISTORY
            periods, last = 1 if has_passed else periods, last + self._long_case
        else:
            names = {name for change in turn.changes for name in (change.a, change.b)}
            periods = (
                tuning.SAME_MOMENT
                if names.isdisjoint(map(steps.name, reroute.activities))
                else tuning.AFTERMATH
            )
            first, last = turn.changed_at, last + turn.changed_at - first
        blur = periods * steps.periods.length
        return first - blur <= reroute.changed_at <= last + blur

    def _is_same(self, turn: Turn, reroute: Reroute) -> bool:
        assert turn.starts is not None
        slack = reroute.age + self.timeline.elapsed(max(turn.span.start - _PLACING_ERROR, 0), turn.span.start)
        agrees = turn.is_cut or bool(directions_of(turn.changes) & directions_of(reroute.changes))
        return (
            agrees
            and turn.starts[0] - slack <= reroute.changed_at <= turn.starts[1] + self._long_case + slack
        )

    def _follows_regimes(self, reroute: Reroute, drifts: list[Turn]) -> bool:
        """Long cases bring the ways of their regime to its later steps long after it began."""
        steps = self.watch.steps
        spans = [(turn.starts[0], turn.starts[1] + self._very_long_case) for turn in drifts if turn.starts]
        early = tuning.SAME_MOMENT * steps.periods.length
        if reroute.changes[0].subject == "relation" and any(
            a - early <= reroute.changed_at <= b for a, b in spans
        ):
            return True
        start, _, end = steps.periods.window(reroute.move.window)
        if not any(a < end and start < b for a, b in spans):
            return False
        cuts = np.unique([np.linspace(*turn.span, _RAMP_PARTS + 1) for turn in drifts])
        regimes = np.searchsorted(cuts, self._positions, side="right")
        least = tuning.ROUTES.bar + tuning.FREQUENCY_MARGIN
        return self.watch.is_matter_of(reroute.move, lambda chosen: regimes[steps.case[chosen]], least)

    @cached_property
    def _positions(self) -> Ints:
        return self.watch.steps.positions(len(self.cases))

    @cached_property
    def _long_case(self) -> int:
        """How long one lasts."""
        return int(quantile(self.watch.steps.lasted, 0.9))

    @cached_property
    def _very_long_case(self) -> int:
        return int(quantile(self.watch.steps.lasted, 0.99))

    def _told_by_both(self, turn: Turn, reroute: Reroute) -> Turn:
        assert turn.starts is not None
        # A true ramp begins before its middle, which is where the calendar puts it.
        is_ramp = not turn.is_episode and turn.starts[1] - turn.starts[0] > reroute.blur
        changed_at = turn.changed_at if is_ramp else reroute.changed_at
        lead, own = reroute.changes[0], (*turn.changes, *reroute.changes)[0]
        is_told = is_ramp or (own.subject, own.a, own.change) == ("activity", lead.a, "vanished")
        is_plainer = reroute.is_bypass and lead.subject == "activity" and not is_told
        is_confined = any(segment and segment.values for segment in (turn.segment, reroute.segment))
        if not (turn.is_cut or is_confined or is_plainer):
            return replace(turn, changed_at=changed_at, reroutes=(reroute,))
        more = (
            []
            if turn.is_cut
            else [c for c in turn.changes if not directions_of([c]) & directions_of(reroute.changes)]
        )
        lines = [*reroute.changes, *more][: tuning.MOST_LINES]
        changes = tuple(replace(change, rank=rank) for rank, change in enumerate(lines, 1))
        told = Turn.by_calendar(self.cases, turn.span, reroute, turn.is_episode)
        return replace(told, changed_at=changed_at, changes=changes)

    def _placed(self, reroute: Reroute, turns: list[Turn]) -> Turn | None:
        """At the cases that were about to come to the step, with a regime between it and any other drift."""
        timeline, lasting, n_cases = self.timeline, self.settings.min_duration, len(self.cases)
        if not (reroute.is_news and timeline.follows_time):
            return None
        drifts = [turn for turn in turns if not (turn.is_episode or reroute.ended_at)]
        low = max((t.span.end for t in drifts if (t.changed_at or 0) <= reroute.changed_at), default=0) + 1
        high = min((t.span.start for t in drifts if t.span.start >= low), default=n_cases) - 1
        if low > high:
            return None
        start = min(max(timeline.position_at(reroute.changed_at - reroute.age), low), high)
        end = (
            start
            if reroute.ended_at is None
            else max(timeline.position_at(reroute.ended_at - reroute.age), start + 1)
        )
        turn = Turn.by_calendar(self.cases, Span(start, end), reroute, end > start)
        if isinstance(lasting, timedelta):
            has_lasted = self.watch.steps.periods.last_time - reroute.changed_at >= lasting // MICROSECOND
        else:
            has_lasted = n_cases - start >= (lasting or 0)
        is_large = turn.affected_share >= (self.settings.min_share or 0)
        return turn if is_large and (has_lasted or turn.is_episode) else None


def _undoing(turn: Turn, turns: list[Turn]) -> list[Turn]:
    opposites = {(name, not rose) for name, rose in directions_of(turn.changes[:1])}
    return [other for other in turns if other.span > turn.span and opposites & directions_of(other.changes)]

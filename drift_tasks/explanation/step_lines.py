"""What happened at one place in the flow: a step came, went, is skipped, or a branch moved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.explanation import wording
from drift_tasks.explanation.curves import Curve, Frame
from drift_tasks.explanation.findings import Change
from drift_tasks.explanation.passages import DONE, REACHED, Clock, Passage, usual
from drift_tasks.explanation.sides import N_EXAMPLES
from drift_tasks.measures.periods import Window
from drift_tasks.measures.quantiles import median
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

_RIVALS = 4
_WAITS_TO_SETTLE = 10
_COMPENSATES = 0.3
"""Another way out of a step is named if it moved the other way by this part of the change."""


@dataclass(frozen=True, eq=False)
class StepLines:
    steps: Steps
    gain: Passage | None
    loss: Passage | None
    window: Window
    clock: Clock
    proven: Passage | None
    """The way whose own count showed that it came or went."""

    @classmethod
    def around(cls, steps: Steps, lead: Passage, window: Window, rose: bool, *, is_proven: bool) -> StepLines:
        """From one passage that moved, the way that cases took instead or no longer take, and the moment."""
        # A change at the step itself shows among cases that reached the place before it earlier.
        end = min(window.end + 3 * lead.wait, steps.periods.last_time + 1)
        searched, reach = (
            window._replace(end=end),
            3 * lead.wait + tuning.LEAST_HISTORY * steps.periods.length,
        )
        dated = lead.dated(searched, reach, rose)
        end = max(window.end, dated.moment + 1) if dated.clock == REACHED else end
        sides = Window(window.start, dated.moment, end)
        other = _counterpart(steps, lead, sides, dated.clock, rose) if lead.is_direct else None
        low, high = sorted(lead.shares(sides, dated.clock))
        # Nothing dates a change as well as the first or last time that a step was taken.
        if other is not None and (low > tuning.ABSENT**2 * high):
            dated = max(dated, other.dated(searched, reach + 3 * other.wait, not rose))
        gain, loss = (lead, other) if rose else (other, lead)
        return cls(
            steps,
            gain,
            loss,
            Window(window.start, dated.moment, end),
            dated.clock,
            lead if is_proven else None,
        )

    @cached_property
    def passages(self) -> list[Passage]:
        """The one to be named first, then any other."""
        found = [passage for passage in (self.gain, self.loss) if passage]
        if self.gain and self.loss and self._verb(self.gain, is_activity=True) != "appeared":
            is_cause = self.is_skipped or self._verb(self.loss, is_activity=True) == "vanished"
            return found[::-1] if is_cause or self._is_side_branch(self.loss, self.gain) else found
        return found

    @property
    def subject(self) -> Passage:
        return self.passages[0]

    @cached_property
    def shares(self) -> tuple[float, float]:
        return self._shares(self.subject)

    @property
    def is_borne_out(self) -> bool:
        """By the shares that would be stated."""
        before, after = self.shares
        return (after > before) == (self.subject is self.gain) and abs(
            after - before
        ) >= tuning.ROUTES.share / 2

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        return tuple(self._line(p, rank) for rank, p in enumerate(self.passages, 1))

    @property
    def summary(self) -> str:
        first, last = self.changes[0], self.changes[-1]
        # A new step comes between two others, which then follow each other less often.
        is_inserted = (first.subject, first.change, last.subject) == ("activity", "appeared", "relation")
        sentence = wording.summary(self.changes[: 1 if is_inserted else 2], clear=True)
        source = self.steps.name(self.subject.source)
        return f"{sentence} Those cases get no further than “{source}”." if self.is_stalled else sentence

    @property
    def n_cases(self) -> int:
        taken, chances = self.subject.sums(*self.window[1:], self.clock)
        return max(round(abs(taken - chances * self.shares[0]) / self.steps.coverage), 1)

    @property
    def age(self) -> int:
        starts = self.steps.log.start_times
        assert starts is not None
        return int(median(self.subject.taken[self.clock] - starts[self.subject.cases]))

    def curve(self, frame: Frame) -> Curve:
        passage, (chances, weight) = self.subject, self.subject.chances
        source, target = self.steps.name(passage.source), self.steps.name(passage.target)
        label = (
            f"Cases at “{source}” that went on to “{target}”" if source else f"Cases that came to “{target}”"
        )
        return frame.shares(passage.taken[self.clock], chances[self.clock], label, weight)

    def verb(self, passage: Passage) -> str:
        return self._verb(passage, self._is_way_in[passage])

    def _shares(self, passage: Passage) -> tuple[float, float]:
        """Until the slower of two ways has had time, it is taken to make up for the quicker one."""
        before, after = passage.shares(self.window, self.clock)
        other, lasted = self.loss if passage is self.gain else self.gain, self.window.end - self.window.split
        is_early = lasted < _WAITS_TO_SETTLE * max(passage.wait, self.steps.periods.length // 2)
        if other and is_early and other.wait < passage.wait and passage is not self.proven:
            after = min(max(before - other.rise(self.window, self.clock), 0.0), 1.0)
        return round(before, 2) if before > 0.5 else before, round(after, 2) if after > 0.5 else after

    def _line(self, passage: Passage, rank: int) -> Change:
        steps, rose, shares = self.steps, passage is self.gain, self._shares(passage)
        source, target = steps.name(passage.source), str(steps.name(passage.target))
        is_activity = self._is_way_in[passage]
        verb = self.verb(passage)
        if not is_activity:
            clause = wording.relation_clause(verb, source, target)
        elif verb == "fell" and self.is_skipped:
            clause = f"“{target}” is now skipped in part"
        else:
            following = steps.following[steps.visits(passage.target)]
            follows = usual(following[following != EDGE])
            place = (source, None if follows is None else steps.name(follows)) if verb == "appeared" else ()
            clause = wording.activity_clause(verb, target, *place)
        reach = self._reach(passage.source)
        return Change(
            rank=rank,
            subject="activity" if is_activity else "relation",
            change=verb,
            template=None,
            a=target if is_activity else source,
            b=None if is_activity else target,
            n=None,
            share_before=shares[0] * reach,
            share_after=shares[1] * reach,
            example_case_ids=self._examples(passage, rose),
            description=wording.with_shares(clause, *shares, source),
            among=source,
            among_before=shares[0] if source else None,
            among_after=shares[1] if source else None,
        )

    def _verb(self, passage: Passage, is_activity: bool) -> str:
        rose, (low, high) = passage is self.gain, sorted(self._shares(passage))
        is_absent = low <= tuning.ABSENT * high and (not is_activity or self._is_way_in[passage])
        return (("fell", "rose"), ("vanished", "appeared"))[is_absent][rose]

    @cached_property
    def _is_way_in(self) -> dict[Passage, bool]:
        return {passage: self._moves_its_target(passage) for passage in (self.gain, self.loss) if passage}

    def _moves_its_target(self, passage: Passage) -> bool:
        """Whether the activity itself moved as this way to it did, and not just the way."""
        if not passage.is_direct:
            return True
        steps, (start, split, end) = self.steps, self.window
        events = steps.visits(passage.target)
        times = steps.time[events[steps.counts[events] & ~passage.is_taken_by(events)]]
        # How often cases came to it in other ways, as a share of those that could have come this way.
        others = [
            np.count_nonzero((times >= low) & (times < high)) / max(passage.sums(low, high, DONE)[1], 1)
            for low, high in ((start, split), (split, end))
        ]
        shares = passage.shares(self.window, self.clock)
        if min(others) > max(shares) / 2 or (others[1] - others[0]) / (shares[0] - shares[1] + 1e-9) > 0.5:
            return False
        # Cases that skip a step come to the next one all the same.
        other = self.loss if passage is self.gain else self.gain
        return other is None or not self._leads_to(other, passage.target)

    def _leads_to(self, passage: Passage, activity: int) -> bool:
        """Whether cases that went this way, and then on, mostly came to the activity."""
        steps = self.steps
        events, later = steps.visits(passage.target), steps.visits(activity)
        events = events[(steps.following[events] != EDGE) & passage.is_taken_by(events)]
        last = np.full(len(steps.log), -1)
        last[steps.case[later]] = later
        return usual((last[steps.case[events]] > events) * 1) == 1

    def _is_side_branch(self, one: Passage, other: Passage) -> bool:
        return self._is_way_in[one] and not self._is_way_in[other]

    @cached_property
    def is_skipped(self) -> bool:
        gain, loss = self.gain, self.loss
        if gain is None or loss is None:
            return False
        return self._verb(gain, is_activity=False) == "appeared" and self._leads_to(loss, gain.target)

    @cached_property
    def is_stalled(self) -> bool:
        """Whether the cases that the step lost are still at the place before it."""
        steps = self.steps
        if self.gain or self.subject.source == EDGE:
            return False
        visits = steps.during(steps.visits(self.subject.source), *self.window[1:])
        before, after = self.shares
        return bool(len(visits) and (steps.following[visits] == EDGE).mean() >= 0.7 * (before - after))

    def _reach(self, source: int) -> float:
        """The share of all cases that come to an activity."""
        steps = self.steps
        visits, starts = (steps.during(steps.visits(a), *self.window[:2]) for a in (source, EDGE))
        n_visitors = len(steps.first_per_case(visits[steps.counts[visits]]))
        return min(n_visitors / max(int(np.count_nonzero(steps.counts[starts])), 1), 1.0)

    def _examples(self, passage: Passage, rose: bool) -> tuple[str, ...]:
        """Of the new behaviour: cases that took the step, or were the first to come to it and not take it."""
        steps, split = self.steps, self.window.split
        if rose:
            order = np.argsort(passage.taken[DONE], kind="stable")
            cases = passage.cases[order][passage.taken[self.clock][order] >= split]
        else:
            visits = steps.visits(passage.source)
            visits = visits[(steps.time[visits] >= split) & ~passage.is_taken_by(visits)]
            cases = steps.case[visits[np.argsort(steps.time[visits], kind="stable")]]
        chosen = list(dict.fromkeys(cases[: 10 * N_EXAMPLES].tolist()))[:N_EXAMPLES]
        return tuple(steps.log.case_ids[case].as_py() for case in chosen)


def _counterpart(steps: Steps, lead: Passage, window: Window, clock: Clock, rose: bool) -> Passage | None:
    """The other way out of the same place that moved most in the other direction."""
    side = (window.start, window.split) if rose else (window.split - lead.wait, window.end)
    ways = steps.following[steps.during(steps.visits(lead.source), *side)]
    sizes = np.bincount(ways[(ways != EDGE) & (ways != lead.target)])
    others = [
        Passage.between(steps, lead.source, target, steady=rose)
        for target in np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _RIVALS)].tolist()
    ]
    rise = lead.rise(window, clock)
    made_up = [-other.rise(window, clock) * np.sign(rise) for other in others]
    return others[made_up.index(max(made_up))] if others and max(made_up) > _COMPENSATES * abs(rise) else None

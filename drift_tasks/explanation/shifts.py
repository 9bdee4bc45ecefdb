"""Moves in time, volume, resources and data as shifts, each told once and with its cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.dating import moment_of
from drift_tasks.detection.moments import Move, followed
from drift_tasks.detection.segments import Segment
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.curves import Curve, Frame
from drift_tasks.explanation.findings import Shift
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.log.arrays import to_datetime
from drift_tasks.measures.kinds import Moved, Reading
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.waits import Durations, Waits

_AS_WELL = 0.8
_QUEUE = 1.5


@dataclass(frozen=True, eq=False)
class _Told:
    move: Move
    moved: Moved
    reading: Reading
    segment: Segment
    changed_at: int

    @property
    def subject(self) -> tuple[str, str | None, str | None]:
        is_work = self.reading.measure == "service"
        return (
            "service" if is_work else self.move.kind.perspective,
            self.reading.activity,
            self.reading.attribute,
        )

    @property
    def rose(self) -> bool:
        return self.reading.after > self.reading.before

    @property
    def lag(self) -> int:
        """A case is counted when it begins, so it moves this long before what holds it up."""
        return int(2 * self.reading.before * SECOND) if self.reading.measure == "duration" else 0


def shifts_of(watch: Watch, causes: Sequence[tuple[str | None, Reroute]]) -> list[tuple[Shift, Curve]]:
    """`causes` are the changes of flow, each with the id of its finding if it has one."""
    length, told = watch.steps.periods.length, _distinct(watch, [reroute for _, reroute in causes])
    parents = {shift: _cause(shift, told, causes, length) for shift in told}

    def root(shift: _Told) -> _Told | str | None:
        parent = parents[shift]
        return root(parent) if isinstance(parent, _Told) else shift if parent is False else parent

    # A case's duration only sums up its steps, and the effects of old news are old news.
    kept = [
        shift
        for shift in sorted(told, key=lambda shift: shift.changed_at)
        if (first := root(shift)) is not None
        and (first.move.is_news if isinstance(first, _Told) else True)
        and (first is shift or (shift.move.is_news and not isinstance(shift.move.kind, Durations)))
    ]
    # What fell short of its bar is told only as the cause of what did not.
    certain = {root(shift) for shift in kept if shift.move.margin > 0}
    kept = [shift for shift in kept if root(shift) in certain]
    ids: dict[object, str] = {shift: f"shift-{number}" for number, shift in enumerate(kept)}
    found = []
    for shift in kept:
        first = root(shift)
        cause_id = first if isinstance(first, str) else None if first is shift else ids[first]
        segment = None if watch.segments is None else shift.segment
        record = shift_of(shift.move, shift.moved, shift.reading, segment)
        moment = to_datetime(_date(shift, first) if isinstance(first, _Told) else shift.changed_at)
        found.append(
            (replace(record, changed_at=moment, shift_id=ids[shift], cause_id=cause_id), _curve(shift))
        )
    return found


def _date(shift: _Told, cause: _Told) -> int:
    """An effect that shows on some weekdays only fits its cause's date about as well as its own."""
    move, split = shift.move, cause.move.window.split
    if not max(move.window.start, move.window.split - move.series.periods.turn) < split < move.window.split:
        return shift.changed_at
    own, borrowed = move.series.likelihoods(
        move.measure, np.array([move.window, move.window._replace(split=split)])
    )
    return cause.changed_at if borrowed >= _AS_WELL * own else shift.changed_at


def shift_of(move: Move, moved: Moved, reading: Reading, segment: Segment | None) -> Shift:
    after = moved.sides()[1]
    part = abs(reading.after - reading.before) if reading.unit == "share" else 1.0
    if move.kind.perspective == "volume":
        n_cases = (
            abs(reading.after - reading.before)
            * (moved.window.end - moved.window.split)
            / after.periods.length
        )
    else:
        n_cases = part * len(np.unique(after.case)) / after.coverage
    return Shift(
        changed_at=to_datetime(moved.window.split),
        ended_at=to_datetime(moved.window.end) if move.has_ended else None,
        perspective=move.kind.perspective,
        measure=reading.measure,
        activity=reading.activity,
        attribute=reading.attribute,
        value=reading.value,
        before=reading.before,
        after=reading.after,
        unit=reading.unit,
        segment=None if segment is None else segment.to_json(),
        n_cases=max(round(n_cases), 1),
        summary=segment.qualify(reading.sentence) if segment else reading.sentence,
    )


def _distinct(watch: Watch, reroutes: list[Reroute]) -> list[_Told]:
    """One account of each subject and time: its strongest move that is no part of a change of flow."""
    periods, told = watch.steps.periods, list[_Told]()
    tried: list[Move] = []
    for move, found_in in watch.moves:
        kind, moment = move.kind, periods.moment(move.window.split)
        activities = kind.activities(move.key)
        is_flow = isinstance(kind, Waits) and any(r.covers(activities[:1], moment) for r in reroutes)
        if kind.perspective == "flow" or is_flow or any(_are_alike(move, other) for other in tried):
            continue
        tried.append(move := followed(move))
        if watch.is_matter_of_age(move) or (there := watch.confined(move, found_in)) is None:
            continue
        move, segment = there
        changed_at = moment_of(move)
        move = replace(move, window=move.window._replace(split=int(periods.index(changed_at))))
        moved = watch.moved(move)
        has_trials = all(len(side.case) for side in moved.sides()[: 1 + (kind.perspective != "volume")])
        if has_trials and (reading := kind.describe(moved)):
            _add(told, _Told(move, moved, reading, segment, changed_at))
    return told


def _add(told: list[_Told], new: _Told) -> None:
    """A wait is told for the commonest way into its activity."""
    for index, known in enumerate(told):
        if new.subject == known.subject and _overlap(new.move, known.move):
            is_commoner = len(new.moved.trials.case) > 1.5 * len(known.moved.trials.case)
            if (
                is_commoner
                and new.reading.measure == "wait"
                and new.rose == known.rose
                and not new.segment.values
            ):
                told[index] = new
            return
    told.append(new)


def _are_alike(move: Move, other: Move) -> bool:
    return (
        move.kind is other.kind
        and move.kind.subject(move.key) == move.kind.subject(other.key)
        and _overlap(move, other)
    )


def _overlap(move: Move, other: Move) -> bool:
    """A move near another, or at its end, is the same change seen through other trials."""
    if move.series is other.series and move.measure == other.measure:
        return False
    first, second = sorted((move, other), key=lambda one: one.window.split)
    last = first.window.end if first.has_ended else first.window.split
    is_entwined = second.window.start < first.window.split and second.window.split < first.window.end
    return second.window.split <= last + tuning.AFTERMATH or (is_entwined and move.rose == other.rose)


def _cause(
    shift: _Told, told: list[_Told], causes: Sequence[tuple[str | None, Reroute]], length: int
) -> _Told | str | Literal[False] | None:
    """Another shift, or a change of flow by its id. False if it stands alone."""
    perspective, own = shift.move.kind.perspective, shift.reading
    # Only a queue feels what changed elsewhere days ago. A wait for outsiders does not swing as one does.
    is_sensitive = own.measure == "duration" or (own.measure == "wait" and shift.move.dispersion > _QUEUE)

    def follows(start: int, end: int | None, is_felt: bool) -> bool:
        first = start - tuning.SAME_MOMENT * length - shift.lag
        last = (end or start) + tuning.AFTERMATH * length if is_felt else start + tuning.SAME_MOMENT * length
        return first <= shift.changed_at <= last

    for finding_id, reroute in causes:
        is_there = not reroute.activities.isdisjoint(shift.move.kind.activities(shift.move.key))
        if perspective != "data" and follows(reroute.changed_at, reroute.ended_at, is_sensitive or is_there):
            return finding_id
    rank = _rank(shift, told)
    for other in sorted((o for o in told if _rank(o, told) < rank), key=lambda o: _rank(o, told)):
        kind, theirs = other.move.kind.perspective, other.reading
        is_mix = theirs.attribute is not None and theirs.attribute == shift.segment.mix_of
        # A queue that gets more than it can do grows for as long as that lasts.
        is_surge = kind == "volume" and other.rose and shift.rose
        end = other.moved.window.end if other.move.has_ended or is_surge else None
        if perspective == "time":
            is_plausible = kind != "data" or is_mix
            is_felt = kind == "volume" or theirs.activity == own.activity or is_sensitive
        else:
            is_plausible, is_felt = (
                kind == perspective or is_mix or own.attribute in dict(other.segment.values),
                False,
            )
        if is_plausible and follows(other.changed_at, end, is_felt):
            return other
    return False


def _rank(shift: _Told, told: list[_Told]) -> tuple[int, int]:
    """What comes in can change what is done and by whom, and both can change how long it takes."""
    order = ("arrivals", "value", "blank", "level", "resource", "service", "wait", "duration")
    return order.index(shift.reading.measure) if shift.reading.measure in order else 0, told.index(shift)


def _curve(shift: _Told) -> Curve:
    move, moved, reading = shift.move, shift.moved, shift.reading
    steps, seen, cases = move.series.source.steps, move.series.source.seen, move.series.cases
    frame = Frame(steps.periods, moved.window, (reading.before, reading.after), move.has_ended)
    label = move.kind.label(move.key, steps)
    if reading.points:
        return frame.medians(*reading.points, label, reading.unit)
    own = seen.only(seen.group == move.key.group)
    own = own if cases is None else own.only(cases[steps.case[own.step]])
    times = steps.time[own.step]
    if move.kind.perspective == "volume":
        return frame.rates(times, steps.coverage, label, reading.unit)
    if threshold := move.kind.threshold(move.key):
        label = f"{label}: the share {threshold}"
    return frame._replace(levels=move.shares).shares(times[own.outcome == move.key.outcome], times, label)

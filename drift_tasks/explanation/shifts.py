"""Moves in time, volume, resources and data as shifts, each told once and with its cause."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.dating import moment_of
from drift_tasks.detection.moments import Move, followed
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.causes import Described, roots_of
from drift_tasks.explanation.curves import Curve, Frame
from drift_tasks.explanation.findings import Shift
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.log.arrays import to_datetime
from drift_tasks.measures.waits import Waits

_AS_WELL = 0.8


def shifts_of(watch: Watch, flow: Mapping[Reroute, str | None]) -> list[tuple[Shift, Curve]]:
    """`flow` gives each change of flow the id of its finding, if it has one."""
    roots = roots_of(_distinct(watch, list(flow)), list(flow), watch.steps.periods.length)
    # The effects of old news are old news, and a case's duration only sums up its steps.
    kept = [
        shift
        for shift, root in roots.items()
        if (flow[root] if isinstance(root, Reroute) else root.move.is_news)
        and (root is shift or (shift.move.is_news and shift.reading.measure != "duration"))
    ]
    # What fell short of its bar is told only as the cause of what did not.
    certain = {roots[shift] for shift in kept if shift.move.margin > 0}
    kept = sorted((shift for shift in kept if roots[shift] in certain), key=lambda shift: shift.changed_at)
    ids = {shift: f"shift-{number}" for number, shift in enumerate(kept)}
    found = []
    for shift in kept:
        root, record = roots[shift], _record(shift, ids[shift], has_segments=watch.segments is not None)
        if isinstance(root, Reroute):
            record = replace(record, cause_id=flow[root])
        elif root is not shift:
            record = replace(record, cause_id=ids[root], changed_at=to_datetime(_date(shift, root)))
        found.append((record, _curve(shift)))
    return found


def _date(shift: Described, cause: Described) -> int:
    """An effect that shows on some weekdays only fits its cause's date about as well as its own."""
    move, split = shift.move, cause.move.window.split
    if not max(move.window.start, move.window.split - move.series.periods.turn) < split < move.window.split:
        return shift.changed_at
    start, own_split, end = move.window
    own, borrowed = move.series.likelihoods(move.measure, start, np.array([own_split, split]), end)
    return cause.changed_at if borrowed >= _AS_WELL * own else shift.changed_at


def _record(shift: Described, shift_id: str, *, has_segments: bool) -> Shift:
    move, moved, reading = shift.move, shift.moved, shift.reading
    after = moved.sides()[1]
    part = abs(reading.after - reading.before) if reading.unit == "share" else 1.0
    if move.kind.perspective == "volume":
        n_cases = (
            abs(reading.after - reading.before)
            * (moved.window.end - moved.window.split)
            / after.periods.length
        )
    else:
        n_cases = part * np.count_nonzero(np.bincount(after.case)) / after.coverage
    return Shift(
        changed_at=to_datetime(shift.changed_at),
        ended_at=to_datetime(moved.window.end) if move.has_ended else None,
        perspective=move.kind.perspective,
        measure=reading.measure,
        activity=reading.activity,
        attribute=reading.attribute,
        value=reading.value,
        before=reading.before,
        after=reading.after,
        unit=reading.unit,
        segment=shift.segment.to_json() if has_segments else None,
        n_cases=max(round(n_cases), 1),
        summary=shift.segment.qualify(reading.sentence),
        shift_id=shift_id,
    )


def _distinct(watch: Watch, reroutes: list[Reroute]) -> list[Described]:
    """One account of each subject and time: its strongest move that is no part of a change of flow."""
    periods, told = watch.steps.periods, list[Described]()
    tried: list[Move] = []
    # As in the search, the windows of a nightly audit come first.
    for move, found_in in sorted(
        watch.moves, key=lambda pair: pair[0].window.longer_side > tuning.USUAL_HISTORY + tuning.AFTERMATH
    ):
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
        before, after = moved.sides()
        # Arrivals may stop altogether.
        has_trials = len(before.case) and (len(after.case) or kind.perspective == "volume")
        if has_trials and (reading := kind.describe(moved)):
            _add(told, Described(move, moved, reading, segment, changed_at))
    return told


def _add(told: list[Described], new: Described) -> None:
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
        and move.subject == other.subject
        and abs(move.window.split - other.window.split) <= tuning.AFTERMATH
        and (move.series is not other.series or move.measure != other.measure)
    )


def _overlap(move: Move, other: Move) -> bool:
    """A move near another, or at its end, is the same change seen through other trials."""
    if move.series is other.series and move.measure == other.measure:
        return False
    first, second = sorted((move, other), key=lambda one: one.window.split)
    last = first.window.end if first.has_ended else first.window.split
    is_entwined = second.window.start < first.window.split and second.window.split < first.window.end
    return second.window.split <= last + tuning.AFTERMATH or (is_entwined and move.rose == other.rose)


def _curve(shift: Described) -> Curve:
    move, moved, reading = shift.move, shift.moved, shift.reading
    steps = move.series.source.steps
    frame = Frame(steps.periods, moved.window, (reading.before, reading.after), move.has_ended)
    label = move.kind.label(move.key, steps)
    label = shift.segment.qualify(label) if shift.segment.values else label
    if reading.points:
        return frame.medians(*reading.points, label, reading.unit)
    trials, is_hit = move.trials()
    times = steps.time[trials]
    if move.kind.perspective == "volume":
        return frame.rates(times, steps.coverage, label, reading.unit)
    if threshold := move.kind.threshold(move.key):
        label = f"{label}: the share {threshold}"
    return frame._replace(levels=move.shares).shares(times[is_hit], times, label)

"""Changes of flow that calendar time shows, each told once and by the step that it concerns."""

from dataclasses import dataclass, replace

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.moments import Move, followed
from drift_tasks.detection.segments import Segment
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.curves import Curve, Frame
from drift_tasks.explanation.findings import Change
from drift_tasks.explanation.passages import DONE, Clock, Passage, usual
from drift_tasks.explanation.step_lines import StepLines
from drift_tasks.measures.flow import Occurrences
from drift_tasks.measures.kinds import Moved
from drift_tasks.measures.pace import Pace
from drift_tasks.measures.periods import Window
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.waits import Waits, pace_between
from drift_tasks.statistics.comparison import Floor, compare
from drift_tasks.statistics.counts import Sums
from drift_tasks.statistics.trials import EXPOSURE

_LEAST_RATIO = 1.05
_LONGEST_LAG = 20


@dataclass(frozen=True, eq=False)
class Reroute:
    changed_at: int
    ended_at: int | None
    changes: tuple[Change, ...]
    summary: str
    segment: Segment
    n_cases: int
    age: int
    """How long a case has usually been running when it comes to the step."""
    activities: frozenset[int]
    """The step and its neighbours."""
    blur: int
    """How far from `changed_at` their measures may seem to move, since cases take time between them."""
    curve: Curve
    move: Move
    is_news: bool
    is_bypass: bool
    """Whether cases skip the step or stall before it, which the order of cases tells by its side effects."""

    def covers(self, activities: tuple[int, ...], moment: int) -> bool:
        """Whether a move of these activities is one of its effects."""
        first, last = self.changed_at - self.blur, (self.ended_at or self.changed_at) + self.blur
        return first <= moment <= last and not self.activities.isdisjoint(activities)


def reroutes_of(watch: Watch) -> list[Reroute]:
    """A step that comes or goes is the plainest account, so those are tried first."""
    found: list[Reroute] = []
    tried: list[tuple[object, int]] = []
    periods = watch.steps.periods
    leads = [
        pair for pair in watch.moves if pair[0].kind.perspective == "flow" or isinstance(pair[0].kind, Waits)
    ]
    for move, found_in in sorted(leads, key=lambda pair: (_precedence(pair[0]), -pair[0].margin)):
        activities, split = move.kind.activities(move.key), move.window.split
        subject = type(move.kind), activities, move.rose
        if any(known.covers(activities, periods.moment(split)) for known in found) or any(
            subject == other and abs(split - at) <= tuning.LEAST_HISTORY for other, at in tried
        ):
            continue
        tried.append((subject, split))
        is_slight = (
            min(move.shares) > tuning.ABSENT / 4 * max(move.shares) and move.margin < tuning.FREQUENCY_MARGIN
        )
        if is_slight or watch.is_matter_of_age(move):
            continue
        there = watch.confined(followed(move), found_in)
        if reroute := there and _reroute(there[0], watch.moved(there[0]), there[1]):
            _add(found, reroute, tuning.SAME_MOMENT * periods.length)
    return sorted(found, key=lambda reroute: reroute.changed_at)


def _precedence(move: Move) -> int:
    return 0 if isinstance(move.kind, Occurrences) else 1 + isinstance(move.kind, Waits)


def _add(found: list[Reroute], new: Reroute, near: int) -> None:
    """Changes at one moment are one drift."""
    start = new.move.series.periods.moment(new.move.window.start)
    for index, known in enumerate(found):
        if (
            known.ended_at is None
            and start < known.changed_at < new.changed_at
            and _lead(known) == _lead(new)
        ):
            return
        if (
            known.covers(tuple(new.activities), new.changed_at)
            or abs(known.changed_at - new.changed_at) <= near
        ):
            said = {(change.a, change.b) for change in known.changes}
            more = [change for change in new.changes[:1] if (change.a, change.b) not in said]
            changes = (*known.changes, *(replace(change, rank=len(said) + 1) for change in more))
            found[index] = replace(
                known, changes=changes[: tuning.MOST_LINES], activities=known.activities | new.activities
            )
            return
    found.append(new)


def _lead(reroute: Reroute) -> tuple[str | None, str | None, bool]:
    change = reroute.changes[0]
    return change.a, change.b, change.share_after > change.share_before


def _reroute(move: Move, moved: Moved, segment: Segment) -> Reroute | None:
    kind, steps, window = move.kind, moved.steps, moved.window
    if isinstance(kind, Occurrences):
        lead = Passage.to(steps, move.key.outcome, window, steady=not move.rose)
        if not _moved_on_its_own(lead, moved, move.rose):
            return None
    else:
        source, target = kind.activities(move.key)
        if not _is_flow(move, None if source == EDGE else pace_between(moved, source, target)):
            return None
        lead = Passage.between(steps, source, target, steady=not move.rose)
    lines = StepLines.around(steps, lead, window, move.rose, is_proven=isinstance(kind, Occurrences))
    if not (lines.is_borne_out and _is_shown(lines, moved)) or _is_artefact(lines):
        return None
    if any(Passage.to(steps, p.target, window).comes_in_batches() for p in lines.passages):
        return None
    near = [lines.subject.source, *(passage.target for passage in lines.passages)]
    events = steps.visits(lines.subject.target)
    neighbours = usual(steps.following[events]), usual(steps.activity[events - 1])
    wait = max(passage.wait for passage in lines.passages)
    frame = Frame(steps.periods, lines.window, lines.shares, move.has_ended)
    curve = lines.curve(frame)
    return Reroute(
        changed_at=lines.window.split,
        ended_at=window.end if move.has_ended else None,
        changes=lines.changes,
        summary=segment.qualify(lines.summary),
        segment=segment,
        n_cases=lines.n_cases,
        age=lines.age,
        activities=frozenset(a for a in (*near, *neighbours) if a is not None and a != EDGE),
        blur=min(3 * wait, _LONGEST_LAG * steps.periods.length) + tuning.AFTERMATH * steps.periods.length,
        curve=curve._replace(label=segment.qualify(curve.label)) if segment.values else curve,
        is_bypass=lines.is_skipped or lines.is_stalled,
        move=move,
        is_news=move.is_news and int(steps.periods.index(lines.window.split)) + 1 >= tuning.LEAST_HISTORY,
    )


def _is_flow(move: Move, pace: Pace | None) -> bool:
    if isinstance(move.kind, Waits):
        return pace is not None and pace.verdict == "flow"
    # A way that is new needs no waits to prove it.
    is_new = move.shares[0] <= tuning.ABSENT * move.shares[1]
    return pace is None or pace.verdict == "flow" or (is_new and pace.verdict == "open")


def _is_artefact(lines: StepLines) -> bool:
    """The first cases of a log come to each step for the first time, and its last are its odd ones."""
    steps, moment = lines.steps, lines.window.split
    periods, starts, week = steps.periods, steps.log.start_times, steps.periods.turn * steps.periods.length
    assert starts is not None
    gain, last_start = lines.gain, steps.start_time.max()
    takers = starts[gain.cases[gain.taken[lines.clock] >= moment]] if gain else starts[:0]
    is_filling = (
        len(takers)
        and np.sort(takers)[min(len(takers) // 10, tuning.FEWEST_SHOWING)] < periods.first_time + week
    )
    has_drained = periods.last_time - last_start > tuning.SAME_MOMENT * periods.length
    is_structural = lines.verb(lines.subject) in ("appeared", "vanished")
    is_draining = (
        has_drained
        and moment > last_start - periods.length
        and not (min(lines.shares) == 0 and lines.subject.is_direct)
    )
    # Without a usual predecessor, a step's share is known too roughly for anything but all or nothing.
    return bool(is_filling or is_draining or not (is_structural or lines.subject.is_direct))


def _moved_on_its_own(passage: Passage, moved: Moved, rose: bool) -> bool:
    """An activity also comes and goes with the cases that are sent to it, as when a log begins or drains."""
    return _differs(
        passage, moved.window, DONE, rose, Floor(ratio=tuning.OCCURRENCES.ratio / 2), moved.dispersion
    )


def _is_shown(lines: StepLines, moved: Moved) -> bool:
    """Cases that go nowhere else may be in a queue, unless the step itself is done less often."""
    window, floor, dispersion = lines.window, Floor(ratio=_LEAST_RATIO), moved.dispersion
    if lines.gain is None:
        # In whole periods too, since no step is done after hours.
        return all(_differs(lines.subject, w, DONE, False, floor, dispersion) for w in (window, moved.window))
    return any(_differs(p, window, lines.clock, p is lines.gain, floor, dispersion) for p in lines.passages)


def _differs(
    passage: Passage, window: Window, clock: Clock, rose: bool, floor: Floor, dispersion: float
) -> bool:
    sums = np.array([passage.sums(*window[:2], clock), passage.sums(*window[1:], clock)])[:, :, None, None]
    # The chances are only estimated, and may be fewer than the takers. So the takers are held as a count.
    before, after = (Sums(taken, (chances + 1e-6) * EXPOSURE) for taken, chances in sums)
    found = compare(before, after, floor, dispersion)
    return bool(found.rose[0] == rose and found.evidence[0] > 2 * tuning.SETTLED_QUESTION)

"""Which shifts follow from another finding, so that one cause makes one alert."""

from collections.abc import Sequence
from dataclasses import dataclass

from drift_tasks import tuning
from drift_tasks.detection.moments import Move
from drift_tasks.detection.segments import Segment
from drift_tasks.explanation.reroutes import Reroute
from drift_tasks.measures.kinds import Moved, Reading
from drift_tasks.measures.periods import SECOND

_QUEUE = 1.5
"""The dispersion from which a wait swings as a queue does, and a wait for outsiders does not."""
_UPSTREAM_FIRST = ("arrivals", "value", "blank", "level", "resource", "service", "wait", "duration")
"""What comes in can change what is done and by whom, and both can change how long it takes."""


@dataclass(frozen=True, eq=False)
class Described:
    """A move in words."""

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
    def is_sensitive(self) -> bool:
        """Whether it feels what changed elsewhere days ago."""
        return self.reading.measure == "duration" or (
            self.reading.measure == "wait" and self.move.dispersion > _QUEUE
        )

    @property
    def lag(self) -> int:
        """A case is counted when it begins, so it moves this long before what holds it up."""
        return int(2 * self.reading.before * SECOND) if self.reading.measure == "duration" else 0


def roots_of(
    shifts: list[Described], reroutes: Sequence[Reroute], length: int
) -> dict[Described, Described | Reroute]:
    """For each shift the first of its causes, or else itself. The strongest shifts come first."""
    roots: dict[Described, Described | Reroute] = {}
    rank = {measure: index for index, measure in enumerate(_UPSTREAM_FIRST)}
    for shift in sorted(shifts, key=lambda shift: rank.get(shift.reading.measure, 0)):
        flow = (reroute for reroute in reroutes if _follows_flow(shift, reroute, length))
        others = (root for other, root in roots.items() if _follows_shift(shift, other, length))
        roots[shift] = next(flow, None) or next(others, shift)
    return roots


def _follows_flow(shift: Described, reroute: Reroute, length: int) -> bool:
    is_there = not reroute.activities.isdisjoint(shift.move.kind.activities(shift.move.key))
    is_in_time = _is_in_time(
        shift, reroute.changed_at, reroute.ended_at, shift.is_sensitive or is_there, length
    )
    return is_in_time and shift.move.kind.perspective != "data"


def _follows_shift(shift: Described, other: Described, length: int) -> bool:
    (perspective, own), (kind, theirs) = ((s.move.kind.perspective, s.reading) for s in (shift, other))
    if other.move.margin < 0 and not (shift.is_sensitive and other.rose == shift.rose):
        return False
    is_mix = theirs.attribute is not None and theirs.attribute == shift.segment.mix_of
    if perspective == "time":
        is_plausible = kind != "data" or is_mix
        is_felt = kind == "volume" or theirs.activity == own.activity or shift.is_sensitive
    else:
        is_plausible, is_felt = (
            kind == perspective or is_mix or own.attribute in dict(other.segment.values),
            False,
        )
    # A queue that gets more than it can do grows for as long as that lasts.
    is_surge = kind == "volume" and other.rose and shift.rose
    end = other.moved.window.end if other.move.has_ended or is_surge else None
    return is_plausible and _is_in_time(shift, other.changed_at, end, is_felt, length)


def _is_in_time(shift: Described, start: int, end: int | None, is_felt: bool, length: int) -> bool:
    last = (end or start) + tuning.AFTERMATH * length if is_felt else start + tuning.SAME_MOMENT * length
    return start - tuning.SAME_MOMENT * length - shift.lag <= shift.changed_at <= last

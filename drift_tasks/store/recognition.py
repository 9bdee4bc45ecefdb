"""Knowing a finding again on a later night: it is the same change, at the same time."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from drift_tasks.log.arrays import to_rows
from drift_tasks.store.ledger import LEDGER, Viewpoint
from drift_tasks.tables import Row

_NEAR_CASES = 200
_NEAR_SHARE, _FAR_SHARE = 0.07, 0.25
"""How far an estimate moves between runs, as parts of the window: commonly, and at the most."""
_BLIND_SHARE = 0.4
"""A change in this first part of a sliding window has too little before it to be seen for sure."""


@dataclass(frozen=True)
class _Ruler:
    """Measures along one stream: in seconds, or in cases where times do not follow positions."""

    by_time: bool
    start: float
    length: float
    near: float

    @classmethod
    def of(cls, kind: str, stream: Row, view: Viewpoint) -> Self:
        if stream["first_time"] is None or (
            kind != "shift" and view.order == "file" and view.lookback is None
        ):
            return cls(False, 0, stream["n_cases"], _NEAR_CASES)
        start = max(stream["first_time"], view.window_start or stream["first_time"])
        length = (stream["last_time"] - start).total_seconds()
        share = _NEAR_SHARE if view.lookback else min(_NEAR_SHARE, _NEAR_CASES / stream["n_cases"])
        return cls(True, start.timestamp(), length, length * share)

    def extent(self, finding: Row) -> tuple[float, float]:
        if not (self.by_time and finding["earliest"]):
            return finding["start_position"] or 0, finding["end_position"] or 0
        return finding["earliest"].timestamp(), (finding["ended_at"] or finding["latest"]).timestamp()

    def distance(self, sighting: Row, entry: Row) -> float:
        """Positive if the sighting lies after the entry, and negative if before."""
        (start, end), (known_start, known_end) = self.extent(sighting), self.extent(entry)
        if self.by_time and entry["changed_at"] is None and sighting["start_time"]:
            # Format 1 knew a drift by when its cases started.
            start = min(start, sighting["start_time"].timestamp())
        return max(start - known_end, 0) or min(end - known_start, 0)


class Register:
    """The ledger's drifts, episodes and shifts, while one run brings them up to date."""

    def __init__(self, entries: pa.Table, view: Viewpoint) -> None:
        self._view = view
        self._entries: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for entry in to_rows(entries):
            self._entries[entry["kind"], entry["stream"]].append(entry)

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_pylist([row for rows in self._entries.values() for row in rows], LEDGER.schema)

    def streams_with(self, kind: str) -> set[str]:
        return {stream for own_kind, stream in self._entries if own_kind == kind}

    def recognise(self, kind: str, stream: Row, sightings: list[Row]) -> list[Row]:
        """The entry of each of one stream's sightings. Known findings that are missing are withdrawn."""
        known = self._entries[kind, stream["stream"]]
        if not (known or sightings) or not stream["n_cases"]:
            return []
        ruler, matches = _Ruler.of(kind, stream, self._view), dict[int, int]()
        for *_, seen, index in sorted(_candidates(ruler, sightings, known)):
            if seen not in matches and index not in matches.values():
                matches[seen] = index
        for index, entry in enumerate(known):
            if index not in matches.values() and self._refutes(entry, stream, ruler):
                entry.update(
                    withdrawn_by=entry["withdrawn_by"] or self._view.run_id, judged_at=self._view.as_of
                )
        entries = []
        for seen, sighting in enumerate(sightings):
            entry = known[matches[seen]] if seen in matches else self._enter(kind, stream, sighting, ruler)
            if self._view.supersedes(entry):
                entry.update(
                    sighting, last_run=self._view.run_id, judged_at=self._view.as_of, withdrawn_by=None
                )
            entries.append(entry)
        return entries

    def _refutes(self, entry: Row, stream: Row, ruler: _Ruler) -> bool:
        """Whether this run would have seen the finding if it were real."""
        if not self._view.supersedes(entry):
            return False
        if entry["last_run"] == self._view.run_id:
            return True
        if entry["ended_by"] or stream["reason"] or stream["verdict"] not in ("stable", "drifted", "shifted"):
            return False
        return ruler.extent(entry)[0] >= ruler.start + ruler.length * _BLIND_SHARE * bool(self._view.lookback)

    def _enter(self, kind: str, stream: Row, sighting: Row, ruler: _Ruler) -> Row:
        """Another reading of what has been told, such as a drift that proves an episode, is no news."""
        known = self._entries[kind, stream["stream"]]
        entry = self._view.new_entry(kind, stream["stream"], len(known) + 1)
        for other_kind in ("drift", "episode", "shift"):
            for other in self._entries[other_kind, stream["stream"]]:
                if other["sent"] and _retells(kind, sighting, other, ruler, self._view.run_id):
                    entry.update(is_inherited=True, sent=True)
                    if (kind, other_kind) == ("episode", "drift") and other["last_run"] != self._view.run_id:
                        other.update(
                            withdrawn_by=None, ended_at=sighting["ended_at"], ended_by=self._view.run_id
                        )
        known.append(entry)
        return entry


def _candidates(
    ruler: _Ruler, sightings: list[Row], known: list[Row]
) -> Iterator[tuple[float, float, int, int]]:
    """Two measures of how far a sighting is from an entry that it may be, then the index of each."""
    for seen, sighting in enumerate(sightings):
        for index, entry in enumerate(known):
            distance, far = ruler.distance(sighting, entry), max(ruler.near, ruler.length * _FAR_SHARE)
            if sighting["case_id"] is not None and sighting["case_id"] == entry["case_id"]:
                distance = 0
            if sighting["perspective"] != (entry["perspective"] or "flow") or abs(distance) > far:
                continue
            likeness = _likeness(sighting, entry)
            reach = far if likeness > 0 else ruler.near if _is_akin(sighting, entry, likeness) else -1
            # What begins after a finding was over is another change, however alike.
            later = 0 if entry["ended_at"] else ruler.near if entry["withdrawn_by"] else reach
            earlier = 0 if entry["ended_at"] and sighting["ended_at"] else reach
            if reach >= 0 and -earlier <= distance <= later:
                yield abs(distance), abs(ruler.extent(sighting)[0] - ruler.extent(entry)[0]), seen, index


def _retells(kind: str, sighting: Row, entry: Row, ruler: _Ruler, run_id: str) -> bool:
    """Whether the sighting is the entry in another form, or its end once its start has left the window."""
    if not ruler.by_time or entry["earliest"] is None or entry["withdrawn_by"] not in (None, run_id):
        return False
    start, (known_start, known_end) = ruler.extent(sighting)[0], ruler.extent(entry)
    is_related = "episode" in (kind, entry["kind"]) or _shares_a_subject(sighting, entry)
    if entry["ended_at"] and abs(start - known_end) <= ruler.near:
        likeness, has_left = _likeness(sighting, entry), known_start < ruler.start + ruler.near
        is_return = (has_left and is_related and likeness <= 0) or (kind == "drift" and likeness < 0)
        if is_return and sighting["perspective"] == (entry["perspective"] or "flow"):
            return True
    if kind == entry["kind"] == "drift" and abs(start - known_start) <= ruler.near:
        return _likeness(sighting, entry) > 0
    replaces_drift = entry["kind"] == "drift" and kind != "drift" and entry["last_run"] != run_id
    return replaces_drift and is_related and abs(start - known_start) <= ruler.near


def _likeness(sighting: Row, entry: Row) -> int:
    """The changes that two sightings share, less those in which they are opposite."""
    theirs = _marks(entry)
    return sum(((rose, what) in theirs) - ((not rose, what) in theirs) for rose, what in _marks(sighting))


def _marks(finding: Row) -> set[tuple[bool, tuple[str | None, ...]]]:
    return {(mark[0] == "+", _subject(*json.loads(mark[1:]))) for mark in finding["signature"] or ()}


def _subject(kind: str, *names: str | None) -> tuple[str | None, ...]:
    """A relation counts as its target, so that a new activity and the way into it are the same."""
    if kind == "relation" and names[1] is not None:
        return "activity", names[1], None
    return kind, *names


def _is_akin(sighting: Row, entry: Row, likeness: int) -> bool:
    """One change can be told by another of its steps or values. An episode lists none."""
    has_steps = sighting["signature"] and entry["signature"]
    return likeness == 0 and (not has_steps or _shares_a_subject(sighting, entry))


def _shares_a_subject(sighting: Row, entry: Row) -> bool:
    ours, theirs = (
        {name for mark in finding["signature"] or () for name in json.loads(mark[1:])[1:3] if name} or {None}
        for finding in (sighting, entry)
    )
    return not ours.isdisjoint(theirs)

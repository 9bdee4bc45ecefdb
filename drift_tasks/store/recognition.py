"""Knowing a drift, an episode or a silence again when the window has slid and its position has moved."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from drift_tasks.store.ledger import LEDGER, Row, Viewpoint
from drift_tasks.store.names import digest

_NEAR_CASES = 200
"""How far a position may move between runs, besides the cases in flight, without other evidence."""
_FAR_SHARE = 0.25
"""The same, as a share of the stream, for a drift at which the same things changed."""
_OPPOSITE = {"+": "-", "-": "+"}

_Candidate = tuple[float, float, int, int]
"""Two measures of how far a sighting is from an entry that it may be, then the index of each."""


@dataclass(frozen=True)
class _Ruler:
    """Measures along one stream: in seconds, or in cases where times do not follow positions."""

    by_time: bool
    start: float
    length: float
    near: float

    @staticmethod
    def of(stream: Row, view: Viewpoint) -> "_Ruler":
        if stream["first_time"] is None or (view.order == "file" and view.lookback is None):
            return _Ruler(False, 0, stream["n_cases"], _NEAR_CASES)
        length = (stream["last_time"] - stream["first_time"]).total_seconds()
        share = (_NEAR_CASES + (stream["n_pending"] or 0)) / stream["n_cases"]
        return _Ruler(True, stream["first_time"].timestamp(), length, length * min(share, _FAR_SHARE))

    def extent(self, finding: Row) -> tuple[float, float]:
        if self.by_time and finding["earliest"]:
            return finding["earliest"].timestamp(), finding["latest"].timestamp()
        return finding["start_position"], finding["end_position"]


class Register:
    """The ledger's entries other than violations, while one run brings them up to date."""

    def __init__(self, entries: pa.Table, view: Viewpoint) -> None:
        self._view = view
        self._entries: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for entry in entries.to_pylist():
            self._entries[entry["kind"], entry["stream"]].append(entry)

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_pylist([row for rows in self._entries.values() for row in rows], LEDGER.schema)

    def recognise(self, kind: str, stream: Row, sightings: list[Row]) -> list[Row]:
        """The entry of each of one stream's sightings. Known findings that are missing are withdrawn."""
        known = self._entries[kind, stream["stream"]]
        if not known and not sightings:
            return []
        matches: dict[int, int] = {}
        taken: set[int] = set()
        candidates = self._same_silences if kind == "silence" else self._same_changes
        for *_, seen, index in sorted(candidates(stream, sightings, known)) if sightings else ():
            if seen not in matches and index not in taken:
                matches[seen] = index
                taken.add(index)
        for index, entry in enumerate(known):
            if index not in taken and self._refutes(entry, stream):
                entry.update(
                    withdrawn_by=entry["withdrawn_by"] or self._view.run_id, judged_at=self._view.as_of
                )
        entries = [
            known[matches[seen]] if seen in matches else self._enter(kind, stream["stream"])
            for seen in range(len(sightings))
        ]
        for entry, sighting in zip(entries, sightings, strict=True):
            self._refine(entry, sighting)
        return entries

    def _same_silences(self, stream: Row, sightings: list[Row], known: list[Row]) -> Iterator[_Candidate]:
        """A silence runs from the last event to `as_of`, so the nights of one outage overlap."""
        (sighting,) = sightings
        for index, entry in enumerate(known):
            times = (sighting["earliest"], sighting["latest"], entry["earliest"], entry["latest"])
            overlaps = all(times) and times[0] <= times[3] and times[2] <= times[1]
            if overlaps or entry["first_run"] == self._view.run_id:
                yield 0, 0, 0, index
            elif stream["is_new"] is False:
                yield 1, -index, 0, index

    def _same_changes(self, stream: Row, sightings: list[Row], known: list[Row]) -> Iterator[_Candidate]:
        ruler = _Ruler.of(stream, self._view)
        for seen, sighting in enumerate(sightings):
            start, end = ruler.extent(sighting)
            for index, entry in enumerate(known):
                known_start, known_end = ruler.extent(entry)
                distance = max(start - known_end, known_start - end, 0)
                if (
                    distance > max(ruler.near, ruler.length * _FAR_SHARE)
                    and sighting["case_id"] != entry["case_id"]
                ):
                    continue
                likeness = _likeness(sighting, entry)
                if likeness > 0 or (likeness == 0 and distance <= ruler.near):
                    yield distance, abs(start - known_start), seen, index

    def _refutes(self, entry: Row, stream: Row) -> bool:
        """Whether this run would have seen the finding if it were real."""
        if not self._view.supersedes(entry):
            return False
        if entry["last_run"] == self._view.run_id:
            return True
        if entry["kind"] == "silence" or stream["verdict"] not in ("stable", "drifted"):
            return False
        ruler = _Ruler.of(stream, self._view)
        # A drift near the start of a sliding window has too few cases before it to be seen.
        return ruler.extent(entry)[0] >= ruler.start + ruler.length * _FAR_SHARE * bool(self._view.lookback)

    def _enter(self, kind: str, stream: str) -> Row:
        known = self._entries[kind, stream]
        # Numbered, not derived from the position, which depends on the run that happens to come first.
        finding_id = f"{kind}-{digest(f'{self._view.key}/{stream}', 12)}-{len(known) + 1}"
        entry: Row = dict.fromkeys(LEDGER.schema.names)
        entry.update(kind=kind, stream=stream, finding_id=finding_id, first_run=self._view.run_id)
        entry.update(sent=False, sent_to=0)
        known.append(entry)
        return entry

    def _refine(self, entry: Row, sighting: Row) -> None:
        earliest = min(filter(None, (entry["earliest"], sighting["earliest"])), default=None)
        latest = max(filter(None, (entry["latest"], sighting["latest"])), default=None)
        if self._view.supersedes(entry):
            entry.update(sighting, last_run=self._view.run_id, judged_at=self._view.as_of, withdrawn_by=None)
        entry.update(earliest=earliest, latest=latest)


def _likeness(sighting: Row, entry: Row) -> int:
    """The changes that two sightings share, less those in which they are opposite."""
    ours, theirs = sighting["signature"], set(entry["signature"])
    return sum((mark in theirs) - (_OPPOSITE[mark[0]] + mark[1:] in theirs) for mark in ours)

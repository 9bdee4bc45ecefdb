"""Findings that last for a spell and then end: a silence, a fault of the feed, an audit that cannot judge."""

from collections import defaultdict
from collections.abc import Collection

from drift_tasks.store.ledger import Viewpoint
from drift_tasks.tables import Row

SPELLS = ("silence", "fault", "unjudged")


class Spells:
    """The ledger's entries of these kinds, while one run brings them up to date."""

    def __init__(self, entries: list[Row], view: Viewpoint) -> None:
        self.entries = entries
        self._view = view
        self._known: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._seen: set[str] = set()
        for entry in entries:
            self._known[entry["kind"], entry["stream"]].append(entry)

    def see(self, kind: str, stream: str, sighting: Row, *, goes_on: bool = False) -> Row:
        """The sighting's entry. `goes_on` says that the run before this one saw the same spell."""
        view, known = self._view, self._known[kind, stream]
        alike = [
            entry
            for entry in reversed(known)
            if entry["signature"] == sighting.get("signature") and entry["finding_id"] not in self._seen
        ]
        same = [entry for entry in alike if _overlaps(entry, sighting)]
        same = same or [entry for entry in alike if goes_on or entry["first_run"] == view.run_id]
        entry = same[0] if same else view.new_entry(kind, stream, len(known) + 1)
        if not same:
            known.append(entry)
            self.entries.append(entry)
        extent = {
            edge: pick(filter(None, (entry[edge], sighting[edge])), default=None)
            for edge, pick in (("earliest", min), ("latest", max))
        }
        if view.supersedes(entry):
            entry.update({"ended_at": None} | sighting, perspective="feed", withdrawn_by=None)
            entry.update(last_run=view.run_id, judged_at=view.as_of)
            entry["ended_by"] = entry["ended_at"] and (entry["ended_by"] or view.run_id)
        entry.update(extent)
        self._seen.add(entry["finding_id"])
        return entry

    def end_unseen(self, streams: Collection[str]) -> None:
        """End the spells that this run did not see. `streams` are the run's."""
        view = self._view
        for entry in self.entries:
            if entry["finding_id"] in self._seen or entry["withdrawn_by"] or not view.supersedes(entry):
                continue
            if entry["first_run"] == entry["last_run"] == view.run_id:  # A rerun of its only night.
                entry.update(withdrawn_by=view.run_id, judged_at=view.as_of)
            elif not entry["ended_by"]:
                entry.update(ended_by=view.run_id, ended_at=view.as_of, judged_at=view.as_of)
                if entry["kind"] == "silence" and entry["stream"] not in streams:
                    entry["closed_to"] = entry["sent_to"]  # It was dropped, so nobody hears that it is back.


def _overlaps(entry: Row, sighting: Row) -> bool:
    """A spell that lasts runs up to `as_of`, so its nights overlap."""
    edges = (sighting["earliest"], sighting["latest"], entry["earliest"], entry["latest"])
    if all(edges):
        return bool(edges[0] <= edges[3] and edges[2] <= edges[1])
    return not entry["ended_by"] and not entry["withdrawn_by"]

"""A finding of any kind as a reader meets it: its date, its kind, its size and its segment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from drift_tasks.measures.formats import count, day, minute, rounded
from drift_tasks.report.listing import Listing
from drift_tasks.store.statuses import KINDS, STATUSES, with_effects
from drift_tasks.tables import Row

CHANGES = ("drift", "shift", "episode")
"""The kinds that concern the process. The others concern the feed."""
MAX_LISTED = 30
_MAX_EFFECTS = 3
"""Under one cause, so that it leaves room for the others."""
_SHORT = timedelta(days=30)
"""In a shorter stream, the day alone does not place a finding."""


@dataclass(eq=False)
class Finding:
    kind: str
    row: Row
    """From the table of its kind, or from `findings`."""
    status: str = "open"
    span: timedelta | None = None
    """From its stream's first event to its last."""
    number: int = 0
    """Among the changes of its stream, by date, from 1. An effect has none."""
    effects: list[Finding] = field(default_factory=list)
    """The shifts that follow from it."""

    @property
    def id(self) -> str | None:
        return self.row.get(f"{self.kind}_id") or self.row.get("finding_id")

    @property
    def stream(self) -> str:
        return self.row.get("stream") or ""

    @property
    def summary(self) -> str:
        return str(self.row["summary"])

    @property
    def is_new(self) -> bool:
        """Whether it calls for attention tonight."""
        return bool(self.row.get("is_new")) and self.status not in ("muted", "withdrawn")

    @property
    def began(self) -> datetime | None:
        """Format 1 has only the time of the first case."""
        return self.row.get("changed_at") or self.row.get("start_time")

    @property
    def ended(self) -> datetime | None:
        """When it was over or, for a gradual drift, complete."""
        is_stretch = self.kind == "episode" or self.row.get("shape") == "gradual"
        end = self.row.get("ended_at") or (self.row.get("end_time") if is_stretch else None)
        return end if end and self.began and end > self.began else None

    @property
    def when(self) -> str:
        if self.began:
            spelled = minute if self.span is None or self.span < _SHORT or self.kind not in CHANGES else day
            end = self.ended or self.began
            first, last = spelled(self.began), spelled(end)
            return last if first == last else f"{first.replace(f' {end.year}', '')} to {last}"
        return f"Position {self.positions}" if self.positions else "Undated"

    @property
    def positions(self) -> str:
        edges = dict.fromkeys(self.row.get(name) for name in ("start_position", "end_position"))
        return " to ".join(f"{edge:,}" for edge in edges if edge is not None)

    @property
    def title(self) -> str:
        manner = self.row.get("perspective" if self.kind == "shift" else "shape")
        return f"{manner or ''} {KINDS[self.kind]}".strip()

    @property
    def tags(self) -> list[str]:
        """A finding that was never published is neither new nor known."""
        words = ["new"] * self.is_new + [self.status] * (self.status != "open")
        return words or ["known"] * ("is_new" in self.row)

    @property
    def size(self) -> str:
        return count(self.row["n_cases"], "case") if self.row.get("n_cases") else ""

    @property
    def segment(self) -> str:
        """Empty where no attributes were read."""
        if (segment := self.row.get("segment")) is None:
            return ""
        pairs = json.loads(segment)
        return " and ".join(f"{name} {_values(values)}" for name, values in pairs.items()) or "everywhere"

    @property
    def is_confined(self) -> bool:
        return self.row.get("segment") not in (None, "{}")

    @property
    def lateness(self) -> float:
        return self.began.timestamp() if self.began else self.row.get("start_position") or 0


def _values(values: str | list[Any]) -> str:
    """One value, either of several, or a range."""
    if isinstance(values, str):
        return f"“{values}”"
    if isinstance(values[0], str):
        return " or ".join(map(_values, values))
    bounds = zip(("from", "up to" if values[0] is None else "to"), values, strict=True)
    return " ".join(f"{word} {rounded(bound, 6)}" for word, bound in bounds if bound is not None)


def told_together(findings: list[Finding]) -> list[Finding]:
    """The causes, each with its `effects`: the new first, then by status, then as an alert ranks them."""
    entries = [
        {"changed_at": None, "n_cases": None, **f.row, "kind": f.kind, "stream": f.stream, "finding": f}
        | {"finding_id": (f.stream, f.id or index), "cause_id": (f.stream, f.row.get("cause_id"))}
        | {"perspective": "" if f.kind in (*CHANGES, "violation") else "feed"}
        for index, f in enumerate(findings)
    ]
    causes = []
    for entry in with_effects(entries):
        entry["finding"].effects = [effect["finding"] for effect in entry["effects"]]
        causes.append(entry["finding"])
    return sorted(causes, key=lambda f: (not f.is_new, STATUSES.index(f.status) * (not f.is_new)))


def findings_listing(
    findings: Sequence[Finding], labels: Mapping[str, str], handle: Literal["Id", "Position", ""] = ""
) -> Listing:
    """The first of them, each followed by its effects. Streams without a label are not named.

    `handle` adds the column by which a reader acknowledges a finding or looks up its cases.
    """
    told = [(cause, finding) for cause in findings for finding in (cause, *cause.effects[:_MAX_EFFECTS])]
    rows = (
        (
            f.when if f.began or handle != "Position" else "",
            labels.get(f.stream, ""),
            {"Id": f.id or "", "Position": f.positions, "": ""}[handle],
            " ".join([*f.tags, f.title]),
            f"{f.row['n_cases']:,}" if f.size else "",
            f.segment,
            ("" if f is cause else "As a result: ") + f.summary,
        )
        for cause, f in told[:MAX_LISTED]
    )
    titles = ("When (UTC)", "Stream", handle, "Finding", "Cases", "Segment", "What changed")
    return Listing.of(titles, rows, sum(1 + len(cause.effects) for cause in findings))

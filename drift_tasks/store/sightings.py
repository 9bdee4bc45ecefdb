"""What the ledger notes of a row of the result tables."""

import json

from drift_tasks.store.ledger import Viewpoint
from drift_tasks.tables import Row

_DETAILS = 3
_DIRECTIONS = {"appeared": "+", "rose": "+", "started": "+", "vanished": "-", "fell": "-", "stopped": "-"}


def of_change(row: Row, changes: list[Row]) -> Row:
    """A drift with its `changes`, or an episode."""
    changes = sorted(changes, key=lambda change: change["rank"])
    steps = [change for change in changes if change["subject"] != "rule"]
    named = [*steps[:1], *(change for change in steps if change["subject"] == "activity")]
    times = [time for time in (row["start_time"], row["end_time"]) if time]
    if row["changed_at"]:
        # The cases' starts lie before the change, but say how long it took.
        times = [row["changed_at"] + (time - min(times)) for time in times] or [row["changed_at"]]
    return {
        **{
            name: row[name] for name in ("summary", "start_position", "end_position", "start_time", "n_cases")
        },
        "perspective": "flow",
        "changed_at": row["changed_at"] or row["start_time"],
        "ended_at": max(times, default=None) if "episode_id" in row else None,
        "case_id": row["start_case_id"],
        "earliest": min(times, default=None),
        "latest": max(times, default=None),
        "details": [change["description"] for change in changes[:_DETAILS]],
        "example_case_ids": changes[0]["example_case_ids"] if changes else None,
        "signature": [
            _DIRECTIONS[step["change"]] + json.dumps([step["subject"], step["a"], step["b"]])
            for step in steps
        ],
        **_subjects(row, [change[end] for change in named for end in "ab"]),
    }


def of_shift(row: Row) -> Row:
    subject = json.dumps([row[name] for name in ("measure", "activity", "attribute", "value")])
    return {
        **{name: row[name] for name in ("summary", "perspective", "changed_at", "ended_at", "n_cases")},
        **dict.fromkeys(("start_time", "earliest", "latest"), row["changed_at"]),
        **dict.fromkeys(("case_id", "start_position", "end_position")),
        "signature": [("-" if (row["after"] or 0) < (row["before"] or 0) else "+") + subject],
        **_subjects(row, [row["activity"]]),
    }


def of_silence(stream: Row, view: Viewpoint) -> Row:
    last_time = stream["last_time"]
    summary = "No events have come for longer than is usual." if last_time else "It has no events."
    return {
        "summary": summary if stream["n_cases"] or not stream["reason"] else f"{summary} {stream['reason']}",
        "changed_at": last_time,
        "earliest": last_time or view.window_start or view.as_of,
        "latest": view.as_of,
    }


def of_fault(row: Row, view: Viewpoint) -> Row:
    return {
        **{name: row[name] for name in ("summary", "changed_at", "ended_at", "n_cases")},
        "signature": [row["fault"]],
        "earliest": row["changed_at"],
        "latest": row["ended_at"] or view.as_of,
    }


def of_unjudged(streams: list[Row], n_runs: int, view: Viewpoint) -> Row:
    largest = max(streams, key=lambda stream: stream["n_cases"])
    reason = largest["reason"] or "There are too few cases. Set a longer lookback."
    return {
        "summary": f"The last {n_runs:,} runs could not judge the process. {reason}",
        "n_cases": sum(stream["n_cases"] for stream in streams),
        "earliest": view.as_of,
        "latest": view.as_of,
    }


def _subjects(row: Row, activities: list[str | None]) -> Row:
    attributes = [row.get("attribute"), *json.loads(row.get("segment") or "{}")]
    return {
        "segment": row.get("segment"),
        "activities": [name for name in dict.fromkeys(activities) if name is not None],
        "attributes": [name for name in dict.fromkeys(attributes) if name is not None],
    }

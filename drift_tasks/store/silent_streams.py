"""The verdict `silent`, also for streams that are no longer in the window at all."""

from datetime import datetime, timedelta

import pyarrow as pa

from drift_tasks.store.ledger import Row
from drift_tasks.tables import TABLES, WHOLE_LOG

RETIRED_AFTER = timedelta(days=90)
"""A vanished stream is listed until it has been silent for this long."""


def judge_silence(streams: pa.Table, previous: pa.Table, as_of: datetime | None) -> pa.Table:
    """Complete a run's `streams` from those of the run before it."""
    rows = {row["stream"]: row for row in streams.to_pylist()}
    for before in previous.to_pylist():
        if row := rows.get(before["stream"]):
            _keep_deadline(row, before)
        elif _is_missed(before, as_of):
            rows[before["stream"]] = _without_cases(
                before["stream"], before["last_time"], before["silent_after"]
            )
    if not rows:
        rows[WHOLE_LOG] = _without_cases(WHOLE_LOG, None, None)
    for row in rows.values():
        if _is_overdue(row, as_of):
            row["verdict"] = "silent"
    return pa.Table.from_pylist([rows[name] for name in sorted(rows)], TABLES["streams"].schema)


def _keep_deadline(row: Row, before: Row) -> None:
    """As the window slides off a dead stream, ever less is left to judge it by."""
    if before["silent_after"] and row["last_time"] and row["last_time"] <= before["last_time"]:
        row["silent_after"] = before["silent_after"]


def _is_missed(before: Row, as_of: datetime | None) -> bool:
    if before["silent_after"] is None or as_of is None:
        # With times, it was too rare to be missed. Without, no gap can excuse its absence.
        return before["last_time"] is None and before["verdict"] not in ("silent", "too_few_cases")
    return bool(before["verdict"] != "silent" or as_of - before["silent_after"] < RETIRED_AFTER)


def _is_overdue(row: Row, as_of: datetime | None) -> bool:
    if row["silent_after"] is None or as_of is None:
        return not row["n_cases"]
    return bool(as_of > row["silent_after"])


def _without_cases(stream: str, last_time: datetime | None, silent_after: datetime | None) -> Row:
    counts = {"n_cases": 0, "n_events": 0, "n_pending": 0}
    return {
        "stream": stream,
        "verdict": "too_few_cases",
        "last_time": last_time,
        "silent_after": silent_after,
    } | counts

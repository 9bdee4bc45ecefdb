"""The verdict `silent`, also for streams that are no longer in the window at all."""

from datetime import datetime, timedelta

import pyarrow as pa

from drift_tasks.store.ledger import Row
from drift_tasks.tables import TABLES, WHOLE_LOG

RETIRED_AFTER = timedelta(days=90)
"""A vanished stream is listed until it has been silent for this long."""


def judge_silence(streams: pa.Table, previous: pa.Table, as_of: datetime | None) -> pa.Table:
    """Complete a run's `streams` from those of the run before it.

    `is_new` is false where a silence goes on from that run, and otherwise left to the ledger.
    """
    rows = {row["stream"]: row for row in streams.to_pylist()}
    befores = {row["stream"]: row for row in previous.to_pylist()}
    for name, before in befores.items():
        if name not in rows and _is_missed(before, as_of):
            rows[name] = _without_cases(name, before["last_time"])
    rows = rows or {WHOLE_LOG: _without_cases(WHOLE_LOG, None)}
    for name, row in rows.items():
        if name in befores and _nothing_came(row, befores[name]):
            # As the window slides off a dead stream, ever less is left to judge it by.
            row["silent_after"] = befores[name]["silent_after"] or row["silent_after"]
            row["is_new"] = False if befores[name]["verdict"] == "silent" else None
        if _is_overdue(row, as_of):
            row["verdict"] = "silent"
    return pa.Table.from_pylist([rows[name] for name in sorted(rows)], TABLES["streams"].schema)


def _is_missed(before: Row, as_of: datetime | None) -> bool:
    if as_of and before["silent_after"]:
        return bool(before["verdict"] != "silent" or as_of - before["silent_after"] < RETIRED_AFTER)
    # With times, it was too rare to be missed. Without, no gap can excuse its absence.
    return (
        before["last_time"] is None and before["stream"] != WHOLE_LOG and before["verdict"] != "too_few_cases"
    )


def _nothing_came(row: Row, before: Row) -> bool:
    if row["last_time"] and before["last_time"]:
        return bool(row["last_time"] <= before["last_time"])
    return not row["n_cases"]


def _is_overdue(row: Row, as_of: datetime | None) -> bool:
    return bool(as_of > row["silent_after"]) if as_of and row["silent_after"] else not row["n_cases"]


def _without_cases(stream: str, last_time: datetime | None) -> Row:
    counts = dict.fromkeys(("n_cases", "n_events", "n_pending"), 0)
    return {
        "stream": stream,
        "verdict": "too_few_cases",
        "last_time": last_time,
        "silent_after": None,
        **counts,
    }

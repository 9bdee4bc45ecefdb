"""The verdict `silent`, also for streams that are no longer in the window at all."""

import json
from datetime import datetime, timedelta

import pyarrow as pa

from drift_tasks.log.arrays import to_rows
from drift_tasks.tables import TABLES, WHOLE_LOG, Row

RETIRED_AFTER = timedelta(days=90)
"""A vanished stream is listed until it has been silent for this long."""

_HOUR = timedelta(hours=1)
_DAILY_LOAD = 24.0
"""The lag, in hours, that is excused before a feed has shown its habits."""
_LOADS_KEPT = 15
_LEEWAY_HOURS = 4


def judge_silence(streams: pa.Table, previous: pa.Table, as_of: datetime | None) -> pa.Table:
    """Complete a run's `streams` from those of the run before it.

    `is_new` is false where a silence goes on from that run, and otherwise left to the ledger. `lags`
    holds how far behind each of the latest loads left the stream, by which `silent_after` is put off.
    """
    rows = {row["stream"]: row for row in to_rows(streams) if row["n_cases"]}
    empty: Row = next(iter(to_rows(streams)), {}) if not rows else {}
    befores = {row["stream"]: row for row in to_rows(previous)}
    for name, last in befores.items():
        if name not in rows and _is_missed(last, as_of):
            rows[name] = _without_cases(name, last["last_time"], empty.get("reason"))
    rows = rows or {WHOLE_LOG: _without_cases(WHOLE_LOG, empty.get("last_time"), empty.get("reason"))}
    for name, row in rows.items():
        before = befores.get(name)
        if before and _nothing_came(row, before):
            _go_on_waiting(row, before, as_of)
        elif as_of and row["last_time"]:
            _allow_for_lag(row, _lags(before), as_of)
        if _is_overdue(row, as_of):
            row["verdict"] = "silent"
            row["is_new"] = False if before and before["verdict"] == "silent" else None
    return pa.Table.from_pylist([rows[name] for name in sorted(rows)], TABLES["streams"].schema)


def _lags(row: Row | None) -> list[float]:
    return list(json.loads(row.get("lags") or "[]")) if row else []


def _usual_lag(lags: list[float]) -> float:
    """The second longest, so that one outage does not excuse the next. The latest does not excuse itself."""
    return sorted(lags[:-1])[-2] if len(lags) > 2 else min(*lags, _DAILY_LOAD)


def _allow_for_lag(row: Row, earlier: list[float], as_of: datetime) -> None:
    lags = [*earlier, round(max((as_of - row["last_time"]) / _HOUR, 0), 1)][-_LOADS_KEPT:]
    row["lags"] = json.dumps(lags)
    if row["silent_after"]:
        row["silent_after"] += _usual_lag(lags) * _HOUR


def _go_on_waiting(row: Row, before: Row, as_of: datetime | None) -> None:
    # As the window slides off a dead stream, ever less is left to judge it by.
    row["silent_after"] = before["silent_after"] or row["silent_after"]
    if lags := _lags(before):
        # A feed that is loaded less often than it is audited falls behind until its next load.
        if as_of and row["silent_after"]:
            behind = (as_of - row["silent_after"]) / _HOUR + _usual_lag(lags)
            lags[-1] = max(lags[-1], round(behind + _LEEWAY_HOURS, 1) if behind > 0 else 0)
        row["lags"] = json.dumps(lags)


def _is_missed(before: Row, as_of: datetime | None) -> bool:
    if as_of and before["silent_after"]:
        return bool(before["verdict"] != "silent" or as_of - before["silent_after"] < RETIRED_AFTER)
    # A stream with times and no `silent_after` was too rare to be missed. One without times always is.
    return (
        before["last_time"] is None and before["stream"] != WHOLE_LOG and before["verdict"] != "too_few_cases"
    )


def _nothing_came(row: Row, before: Row) -> bool:
    if row["last_time"] and before["last_time"]:
        return bool(row["last_time"] <= before["last_time"])
    return not row["n_cases"]


def _is_overdue(row: Row, as_of: datetime | None) -> bool:
    return bool(as_of > row["silent_after"]) if as_of and row["silent_after"] else not row["n_cases"]


def _without_cases(stream: str, last_time: datetime | None, reason: str | None) -> Row:
    counts = dict.fromkeys(("n_cases", "n_events", "n_pending"), 0)
    return {
        "stream": stream,
        "verdict": "too_few_cases",
        "last_time": last_time,
        "silent_after": None,
        "reason": reason,
        **counts,
    }

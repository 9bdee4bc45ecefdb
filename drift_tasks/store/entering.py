"""Entering a run's findings in the ledger, which gives them their lasting ids and says which are new."""

import json
from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.store.ledger import Row, Viewpoint, with_columns
from drift_tasks.store.recognition import Register
from drift_tasks.store.violations import enter_violations

_DETAILS = 3
_DIRECTIONS = {"appeared": "+", "rose": "+", "started": "+", "vanished": "-", "fell": "-", "stopped": "-"}


def enter_findings(
    tables: Mapping[str, pa.Table], ledger: pa.Table, view: Viewpoint
) -> tuple[dict[str, pa.Table], pa.Table]:
    """The tables with ids and `is_new` filled in, and the new ledger."""
    is_violation = pc.equal(ledger["kind"], "violation")
    register = Register(ledger.filter(pc.invert(is_violation)), view)
    streams, changes = tables["streams"].to_pylist(), tables["changes"]
    change_keys = _keys(changes, "drift_id")
    changes_of: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for key, change in zip(change_keys, changes.drop_columns(["audit", "run_id"]).to_pylist(), strict=True):
        changes_of[key].append(change)

    entered = dict(tables)
    for kind, explanations in (("drift", changes_of), ("episode", {})):
        entered[f"{kind}s"] = _enter(kind, tables[f"{kind}s"], explanations, streams, register, view)
    ids = dict(
        zip(_keys(tables["drifts"], "drift_id"), entered["drifts"]["drift_id"].to_pylist(), strict=True)
    )
    entered["changes"] = with_columns(changes, drift_id=[ids[key] for key in change_keys])

    silences = [register.recognise("silence", stream, _silences(stream, view)) for stream in streams]
    is_new = [any(entry["first_run"] == view.run_id for entry in entries) for entries in silences]
    entered["streams"] = with_columns(tables["streams"], is_new=is_new)
    entered["violations"], violations = enter_violations(
        tables["violations"], tables["streams"], ledger.filter(is_violation), view
    )
    return entered, pa.concat_tables([register.to_arrow(), violations])


def _keys(table: pa.Table, id_column: str) -> list[tuple[str, str]]:
    """Provisional ids are unique only within their stream."""
    return list(zip(table["stream"].to_pylist(), table[id_column].to_pylist(), strict=True))


def _enter(
    kind: str,
    table: pa.Table,
    changes_of: Mapping[tuple[str, str], list[Row]],
    streams: list[Row],
    register: Register,
    view: Viewpoint,
) -> pa.Table:
    rows, id_column = table.to_pylist(), f"{kind}_id"
    rows_of: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        rows_of[row["stream"]].append(row)
    for stream in streams:
        found = rows_of[stream["stream"]]
        sightings = [_sighting(row, changes_of.get((row["stream"], row[id_column]), [])) for row in found]
        for row, entry in zip(found, register.recognise(kind, stream, sightings), strict=True):
            row.update({id_column: entry["finding_id"], "is_new": entry["first_run"] == view.run_id})
    return with_columns(table, **{name: [row[name] for row in rows] for name in (id_column, "is_new")})


def _sighting(row: Row, changes: list[Row]) -> Row:
    changes = sorted(changes, key=lambda change: change["rank"])
    times = [time for time in (row["start_time"], row["end_time"]) if time]
    return {
        **{name: row[name] for name in ("summary", "start_position", "end_position", "start_time")},
        "case_id": row["start_case_id"],
        "earliest": min(times, default=None),
        "latest": max(times, default=None),
        "details": [change["description"] for change in changes[:_DETAILS]],
        "example_case_ids": changes[0]["example_case_ids"] if changes else None,
        "signature": [
            _DIRECTIONS[change["change"]] + json.dumps([change["subject"], change["a"], change["b"]])
            for change in changes
            if change["subject"] != "rule"
        ],
    }


def _silences(stream: Row, view: Viewpoint) -> list[Row]:
    if stream["verdict"] != "silent":
        return []
    last_time = stream["last_time"]
    return [
        {
            "summary": "No events have come for longer than is usual." if last_time else "It has no events.",
            "start_time": last_time,
            "earliest": last_time or view.window_start,
            "latest": view.as_of,
        }
    ]

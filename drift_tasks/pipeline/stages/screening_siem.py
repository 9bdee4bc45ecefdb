"""A JSON line per flagged case, for a SIEM.

Staged cases do not remember their rows, so the source is read again, as far as the last offending one.
"""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Ints, to_arrow, to_numpy
from drift_tasks.screening.reasons import ranks_within
from drift_tasks.settings import PartitionSettings
from drift_tasks.sources import Source, open_source
from drift_tasks.sources.events import Origin
from drift_tasks.sources.renaming import named_like
from drift_tasks.tables import Row


def siem_lines(tables: Mapping[str, pa.Table], place: object, settings: PartitionSettings) -> bytes:
    """From a check's `violations` and `scores`, the worst first. Masked ones give no actors and places."""
    cases = _flagged(tables["violations"], tables["scores"])
    origins = _origins(cases, place, settings) if cases and cases[0]["case_id"] is not None else {}
    lines = []
    for index, case in enumerate(cases):
        place_of_row, actor = origins.get(index, (None, None))
        line = case | {"actor": actor, "place": place_of_row}
        lines.append(json.dumps(line, default=datetime.isoformat) + "\n")
    return "".join(lines).encode()


def _flagged(violations: pa.Table, scores: pa.Table) -> list[Row]:
    scored = {(row["stream"], row["position"]): row for row in scores.to_pylist()}
    groups: dict[tuple[str, int], list[Row]] = {key: [] for key in scored}
    for row in violations.to_pylist():
        groups.setdefault((row["stream"], row["position"]), []).append(row)
    cases = []
    for key, rows in groups.items():
        first, score = min(rows, key=lambda row: row["event_index"] or 0), scored.get(key)
        cases.append(
            {name: first.get(name) for name in ("run_id", "stream", "case_id", "position")}
            | {
                "score": score["score"] if score else float(len(rows)),
                "is_new": any(row.get("is_new") is not False for row in rows),
                "reasons": score["reasons"] if score else [row["description"] for row in rows],
                "rules": [row["rule"] for row in rows],
            }
            | {name: first[name] for name in ("event_time", "event_activity", "event_index")}
        )
    return sorted(cases, key=lambda case: -case["score"])


def _origins(cases: list[Row], place: object, settings: PartitionSettings) -> dict[int, Origin]:
    """By index. A row that has left the source since, as by rotation, has none."""
    if times := [case["event_time"] for case in cases if case["event_time"]]:
        period = {"as_of": max(times), "lookback": max(times) - min(times) + timedelta(seconds=1)}
        settings = settings.model_copy(update=period)  # So that a database sends little.
    wanted = pa.table(
        {
            "wanted": np.arange(len(cases)),
            "case": [
                c["case_id"].rpartition("@")[0] if settings.session_gap else c["case_id"] for c in cases
            ],
            "stream": [case["stream"] for case in cases],
            "activity": pa.array([case["event_activity"] or "" for case in cases], pa.string()),
            "time": pa.array([c["event_time"] for c in cases], pa.timestamp("us", "UTC")).cast(pa.int64()),
        }
    )
    indices, found = np.array([case["event_index"] or 0 for case in cases]), {}
    for index, origin in _search(open_source(place, settings, settings.by), wanted, indices):
        found[index] = origin
        if len(found) == len(cases):
            break
    return found


def _search(source: Source, wanted: pa.Table, indices: Ints) -> Iterator[tuple[int, Origin]]:
    """The first row with the event's case, activity and time. Where rows alone give the order, the nth."""
    n_seen = np.zeros(len(wanted), np.int64)
    for events, origins in (batch for piece in source.pieces for batch in piece.read_with_origins()):
        names = events.schema.names
        if source.has_messages:
            named = named_like(events["activity"], wanted["activity"].unique().to_pylist())
            events = events.set_column(names.index("activity"), "activity", named)
        is_counted = "time" not in names and "sequence" not in names
        keys = [key for key in ("case", "stream", "time", *["activity"] * (not is_counted)) if key in names]
        rows = pa.table(events.select(keys)).append_column("row", to_arrow(np.arange(len(events))))
        rows = rows.filter(pc.is_in(rows["case"].cast(pa.string()), wanted["case"]))
        rows = rows.cast(pa.schema([*map(wanted.schema.field, keys), ("row", pa.int64())]))
        pairs = rows.join(wanted.select(["wanted", *keys]), keys, join_type="inner", use_threads=False)
        pairs = pairs.sort_by([("wanted", "ascending"), ("row", "ascending")])
        case, row = to_numpy(pairs["wanted"]), to_numpy(pairs["row"])
        hits = ranks_within(case) + n_seen[case] == indices[case] * is_counted
        n_seen += np.bincount(case, minlength=len(wanted))
        yield from zip(case[hits].tolist(), map(origins, row[hits].tolist()), strict=True)

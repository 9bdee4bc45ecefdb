"""Gathers the rows that a stage finds per stream into parts of the result tables."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import to_arrow
from drift_tasks.pipeline.staging import StageOutput, Stream
from drift_tasks.tables import TABLES

Rows: TypeAlias = pa.Table | Mapping[str, Sequence[Any]]
"""Lists of values by column. They cost less than an Arrow table, which matters with thousands of streams."""
StreamRows = Mapping[str, Rows]
"""By table."""


def columns(records: Iterable[Mapping[str, Any]]) -> Rows:
    rows = list(records)
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def stream_row(stream: Stream, verdict: str | None) -> Rows:
    facts = ("n_cases", "n_events", "n_pending", "pending_since", "first_time", "last_time", "silent_after")
    return {"verdict": [verdict]} | {name: [getattr(stream, name)] for name in facts}


def write_parts(results: StageOutput, found: list[tuple[Stream, StreamRows]]) -> None:
    results.write_all(tables_of(found), found[0][0].first_row)


def tables_of(found: list[tuple[Stream, StreamRows]]) -> dict[str, pa.Table]:
    """Those that have any rows."""
    names, tables = pa.array([stream.name for stream, _ in found], pa.string()), {}
    for table in found[0][1] if found else ():
        parts = [rows[table] for _, rows in found]
        sizes = [_size(part) for part in parts]
        if any(sizes):
            rows = _concatenate(table, [part for part, size in zip(parts, sizes, strict=True) if size])
            streams = names.take(to_arrow(np.repeat(np.arange(len(sizes)), sizes)))
            tables[table] = rows.append_column("stream", streams)
    return tables


def _size(rows: Rows) -> int:
    return len(rows) if isinstance(rows, pa.Table) else len(next(iter(rows.values()), ()))


def _concatenate(table: str, parts: list[Rows]) -> pa.Table:
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts)
    schema = TABLES[table].schema
    values = {name: list(chain.from_iterable(part[name] for part in parts)) for name in parts[0]}
    return pa.table({name: pa.array(column, schema.field(name).type) for name, column in values.items()})

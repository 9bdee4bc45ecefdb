"""Gathers the rows that a stage finds per stream into parts of the result tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import to_arrow
from drift_tasks.pipeline.staging import StageOutput, Stream
from drift_tasks.tables import TABLES

type Rows = pa.Table | Mapping[str, Sequence[Any]]
"""Lists of values by column. They cost less than an Arrow table, which matters with thousands of streams."""
type StreamRows = Mapping[str, Rows]
"""By table."""


def columns(records: Iterable[Mapping[str, Any]]) -> Rows:
    rows = list(records)
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def stream_row(stream: Stream, verdict: str | None) -> Rows:
    facts = ("n_cases", "n_events", "n_pending", "pending_since", "first_time", "last_time", "silent_after")
    return {"verdict": [verdict]} | {name: [getattr(stream, name)] for name in facts}


def write_parts(results: StageOutput, found: Iterable[tuple[Stream, StreamRows]]) -> None:
    found = iter(found)
    first = next(found)
    results.write_all(tables_of(chain([first], found)), first[0].first_row)


def tables_of(found: Iterable[tuple[Stream, StreamRows]]) -> dict[str, pa.Table]:
    """Those that have any rows.

    No stream's rows are kept, since thousands of small lists would keep the garbage collector busy.
    """
    tables: dict[str, _Gathered] = defaultdict(_Gathered)
    for stream, own in found:
        for table, rows in own.items():
            if size := len(rows) if isinstance(rows, pa.Table) else len(next(iter(rows.values()), ())):
                tables[table].add(stream.name, rows, size)
    return {table: gathered.to_arrow(TABLES[table].schema) for table, gathered in tables.items()}


class _Gathered:
    """One table's rows, which come either all as Arrow or all as lists."""

    def __init__(self) -> None:
        self._streams: list[str] = []
        self._sizes: list[int] = []
        self._parts: list[pa.Table] = []
        self._columns: dict[str, list[Any]] = defaultdict(list)

    def add(self, stream: str, rows: Rows, size: int) -> None:
        self._streams.append(stream)
        self._sizes.append(size)
        if isinstance(rows, pa.Table):
            self._parts.append(rows)
        else:
            for name, values in rows.items():
                self._columns[name].extend(values)

    def to_arrow(self, schema: pa.Schema) -> pa.Table:
        arrays = {name: pa.array(values, schema.field(name).type) for name, values in self._columns.items()}
        rows = pa.concat_tables(self._parts) if self._parts else pa.table(arrays)
        owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        return rows.append_column("stream", pa.array(self._streams, pa.string()).take(to_arrow(owners)))

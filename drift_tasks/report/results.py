"""A run's tables, read for display. Only the rows that are shown become Python objects."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import to_arrow, to_numpy, to_rows
from drift_tasks.store.masking import masked
from drift_tasks.tables import Row


class Results:
    def __init__(self, tables: Mapping[str, pa.Table], *, mask_case_ids: bool) -> None:
        self.settings: Row = json.loads(tables["runs"]["settings"][0].as_py() or "{}")
        # What a run masked stays masked, whoever draws it again.
        self.masked = mask_case_ids or bool(self.settings.get("mask_case_ids"))
        self._tables = masked(tables, self.settings) if self.masked else tables
        self.run: Row = self._tables["runs"].to_pylist()[0]

    def table(self, name: str) -> pa.Table:
        return self._tables[name]

    def rows(self, name: str) -> list[Row]:
        return to_rows(self.table(name).drop_columns(["audit", "run_id"]))

    @cached_property
    def streams(self) -> dict[str, Row]:
        return {row["stream"]: row for row in self.rows("streams")}

    @property
    def is_screening(self) -> bool:
        return bool(self.run["kind"] == "check")

    @property
    def is_split(self) -> bool:
        return bool(self.settings.get("by")) or len(self.streams) > 1

    def label(self, stream: str) -> str:
        return stream or "(empty)"

    def by_stream(self, name: str, streams: Collection[str]) -> defaultdict[str, list[Row]]:
        table = self.table(name).drop_columns(["audit", "run_id"])
        encoded = table["stream"].combine_chunks().dictionary_encode()
        wanted = np.array([stream in streams for stream in encoded.dictionary.to_pylist()], np.bool_)
        grouped = defaultdict(list)
        for row in to_rows(table.take(to_arrow(np.flatnonzero(wanted[to_numpy(encoded.indices)])))):
            grouped[row["stream"]].append(row)
        return grouped

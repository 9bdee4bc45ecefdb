"""A run's tables, read for display. Only the rows that are shown become Python objects."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import to_arrow, to_numpy
from drift_tasks.tables import TABLES

Row = dict[str, Any]

_MAY_HOLD_CASE_IDS = {
    "drifts": ["start_case_id"],
    "episodes": ["start_case_id"],
    "changes": ["example_case_ids"],
    "violations": ["case_id"],
    "quality": ["examples"],
    "rejected": ["text", "cause"],
}


class Results:
    def __init__(self, tables: Mapping[str, pa.Table], *, mask_case_ids: bool) -> None:
        self._tables = tables
        self.run: Row = tables["runs"].to_pylist()[0]
        self.settings: Row = json.loads(self.run["settings"] or "{}")
        # What a run masked stays masked, whoever draws it again.
        self.masked = mask_case_ids or bool(self.settings.get("mask_case_ids"))

    def table(self, name: str) -> pa.Table:
        """Masking happens here, so that nothing which is drawn can show a case id."""
        table = self._tables[name]
        if self.masked and name in _MAY_HOLD_CASE_IDS:
            return TABLES[name].conform(table.drop_columns(_MAY_HOLD_CASE_IDS[name]))
        return table

    @cached_property
    def streams(self) -> dict[str, Row]:
        return {
            row["stream"]: row for row in self.table("streams").drop_columns(["audit", "run_id"]).to_pylist()
        }

    @property
    def is_screening(self) -> bool:
        return bool(self.run["kind"] == "check")

    @property
    def is_split(self) -> bool:
        return bool(self.settings.get("by")) or len(self.streams) > 1

    def label(self, stream: str) -> str:
        """A stream's name, unless it is part of the masked case ids."""
        return self._aliases.get(stream, stream or "(empty)")

    @cached_property
    def _aliases(self) -> dict[str, str]:
        # Imported on use, since `detect` prints its table without the store.
        from drift_tasks.store.message import streams_hold_case_ids

        if self.masked and streams_hold_case_ids(self.settings):
            return {name: f"Stream {number}" for number, name in enumerate(self.streams, 1)}
        return {}

    def by_stream(self, name: str, streams: Collection[str]) -> defaultdict[str, list[Row]]:
        table = self.table(name).drop_columns(["audit", "run_id"])
        encoded = table["stream"].combine_chunks().dictionary_encode()
        wanted = np.array([stream in streams for stream in encoded.dictionary.to_pylist()], np.bool_)
        grouped = defaultdict(list)
        for row in table.take(to_arrow(np.flatnonzero(wanted[to_numpy(encoded.indices)]))).to_pylist():
            grouped[row["stream"]].append(row)
        return grouped

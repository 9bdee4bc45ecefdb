"""The result tables, as `schemas/tables.toml` defines them."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from typing import Any, NamedTuple

import pyarrow as pa

WHOLE_LOG = "all"
"""The name of the only stream of a log that is not split."""

type Row = dict[str, Any]

_ARROW_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "time": pa.timestamp("us", "UTC"),
    "texts": pa.list_(pa.string()),
}


class Column(NamedTuple):
    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class Contract:
    name: str
    row: str
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in self.columns])

    def conform(self, table: pa.Table) -> pa.Table:
        """Order and type the columns, with nulls for those that are not filled yet."""
        if unknown := set(table.column_names) - set(self.schema.names):
            raise KeyError(f"The table {self.name} has no columns {sorted(unknown)}.")
        given = dict(zip(table.column_names, table.columns, strict=True))
        columns = [given.get(field.name, pa.nulls(len(table), field.type)) for field in self.schema]
        return pa.table(columns, names=self.schema.names).cast(self.schema)


def _load() -> tuple[int, Mapping[str, Contract]]:
    definition = tomllib.loads(
        resources.files("drift_tasks.schemas").joinpath("tables.toml").read_text("utf-8")
    )
    contracts = {}
    for name, table in definition["tables"].items():
        shared = definition["every_table"] | ({} if name == "runs" else definition["every_table_but_runs"])
        columns = tuple(Column(column, *facts) for column, facts in (shared | table["columns"]).items())
        contracts[name] = Contract(name, table["row"], columns)
    return definition["format_version"], contracts


FORMAT_VERSION, TABLES = _load()

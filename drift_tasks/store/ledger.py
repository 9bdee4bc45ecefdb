"""The ledger: every finding that an audit has made, who saw it first, and whether its alert was sent."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from drift_tasks.store.atomic import read_parquet
from drift_tasks.store.publishing import Home
from drift_tasks.tables import Column, Contract

LEDGER_FILE = "findings.parquet"

LEDGER = Contract(
    "ledger",
    "finding",
    (
        Column("kind", "text", "`drift`, `episode`, `violation` or `silence`."),
        Column("stream", "text", "Its stream."),
        Column("finding_id", "text", "The `drift_id` or `episode_id`, or a silence's id."),
        Column("first_run", "text", "The run that first saw it."),
        Column("last_run", "text", "The run with the latest `as_of` that saw it."),
        Column("withdrawn_by", "text", "The later run that should have seen it and did not."),
        Column("judged_at", "time", "The `as_of` of the latest run that saw or withdrew it."),
        Column("sent", "bool", "Whether every notifier has had its alert."),
        Column("sent_to", "int", "Until then, a bit for each notifier that has."),
        Column("summary", "text", "The finding in a plain sentence."),
        Column("details", "texts", "A drift's main changes in plain sentences."),
        Column("example_case_ids", "texts", "A few cases that show a drift."),
        Column("case_id", "text", "The violating case, or the first case of a drift or episode."),
        Column("rule", "text", "The violated rule."),
        Column("event_index", "int", "The first offending event's index in the case."),
        Column("start_position", "int", "Where it starts in `last_run`."),
        Column("end_position", "int", "Where it ends in `last_run`."),
        Column("start_time", "time", "When it starts in `last_run`."),
        Column("earliest", "time", "The earliest start that any run gave it."),
        Column("latest", "time", "The latest end that any run gave it."),
        Column("signature", "texts", "What rose (`+`) and fell (`-`) at a drift, to know it again."),
    ),
)

Row = dict[str, Any]


@dataclass(frozen=True)
class Viewpoint:
    """Which run is looking, and what it can see."""

    key: str
    run_id: str
    as_of: datetime | None
    lookback: timedelta | None
    order: str

    @property
    def window_start(self) -> datetime | None:
        return self.as_of - self.lookback if self.as_of and self.lookback else None

    def supersedes(self, entry: Row) -> bool:
        """A backfill knows less than the later runs that came before it, and must not overrule them."""
        return self.as_of is None or entry["judged_at"] is None or self.as_of >= entry["judged_at"]


def read_ledger(home: Home) -> pa.Table:
    try:
        return read_parquet(home.file(LEDGER_FILE))
    except FileNotFoundError:
        return LEDGER.schema.empty_table()


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Replace columns by arrays, by lists, or by one value for all rows."""
    for name, values in columns.items():
        field = table.schema.field(name)
        if isinstance(values, list):
            values = pa.array(values, field.type)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.repeat(pa.scalar(values, field.type), len(table))
        table = table.set_column(table.schema.get_field_index(name), field, values)
    return table

"""The ledger: every finding that an audit has made, what became of it, and who has been told."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.store.names import digest
from drift_tasks.tables import Column, Contract, Row

LEDGER = Contract(
    "ledger",
    "finding",
    (
        Column("kind", "text", "As in `findings`."),
        Column("stream", "text", "Its stream."),
        Column("finding_id", "text", "As in `findings`. Null for a violation."),
        Column("first_run", "text", "The run that first saw it."),
        Column("last_run", "text", "The run with the latest `as_of` that saw it."),
        Column("withdrawn_by", "text", "The later run that should have seen it and did not."),
        Column("judged_at", "time", "The `as_of` of the latest run that saw, ended or withdrew it."),
        Column("sent", "bool", "Whether no notifier is still owed its alert."),
        Column("sent_to", "int", "A bit for each notifier that has had its alert."),
        Column("summary", "text", "The finding in a plain sentence."),
        Column("details", "texts", "A drift's main changes in plain sentences."),
        Column("example_case_ids", "texts", "A few cases that show a drift."),
        Column("case_id", "text", "The violating case, or the first case of a drift or episode."),
        Column("rule", "text", "The violated rule."),
        Column("event_index", "int", "The first offending event's index in the case."),
        Column("start_position", "int", "Where it starts in `last_run`."),
        Column("end_position", "int", "Where it ends in `last_run`."),
        Column("start_time", "time", "When its first case starts, or when the offending event happened."),
        Column("earliest", "time", "The start of the stretch by which it is known again."),
        Column("latest", "time", "The end of that stretch."),
        Column("signature", "texts", "What rose (`+`) and fell (`-`), to know it again."),
        Column("perspective", "text", "As in `findings`. Null for a violation."),
        Column(
            "changed_at", "time", "When it began, on the clock of the events. Null if format 1 saw it last."
        ),
        Column("ended_at", "time", "When it ended."),
        Column("ended_by", "text", "The run that first saw it ended."),
        Column("n_cases", "int", "The cases that it has touched."),
        Column("segment", "text", "A drift's or a shift's."),
        Column("cause_id", "text", "The finding that it follows from."),
        Column("activities", "texts", "The activities that it is about, for mutes."),
        Column("attributes", "texts", "The attributes that it is about or confined by, for mutes."),
        Column("closed_to", "int", "A bit for each notifier that knows it ended or was withdrawn."),
        Column("has_returned", "bool", "Whether a notifier was told that it is open again."),
        Column("acknowledged_at", "time", "When a user acknowledged it."),
        Column(
            "is_inherited",
            "bool",
            "Whether it is no news: a shift from before the upgrade, or a known change in another form.",
        ),
    ),
)
CARRIED = ("first_run", "sent", "sent_to", "closed_to", "has_returned", "acknowledged_at")
"""What a violation keeps when a later run sees it again."""

_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Viewpoint:
    """Which run is looking, and what it can see."""

    key: str
    run_id: str
    as_of: datetime | None
    lookback: timedelta | None
    order: str
    is_check: bool = False

    @property
    def window_start(self) -> datetime | None:
        return self.as_of - self.lookback if self.as_of and self.lookback else None

    def supersedes(self, entry: Row) -> bool:
        """A backfill knows less than the later runs that came before it, and must not overrule them."""
        return self.as_of is None or entry["judged_at"] is None or self.as_of >= entry["judged_at"]

    def new_entry(self, kind: str, stream: str, number: int) -> Row:
        """The id is a serial number, since a finding's date and position differ from run to run."""
        finding_id = f"{kind}-{digest(f'{self.key}/{stream}', 12)}-{number}"
        facts = {"kind": kind, "stream": stream, "finding_id": finding_id, "first_run": self.run_id}
        return dict.fromkeys(LEDGER.schema.names) | facts | {"sent": False, "sent_to": 0}


def is_in(column: pa.ChunkedArray, *texts: str | None) -> pa.ChunkedArray:
    """Never null, unlike a comparison."""
    return pc.is_in(column, pa.array(texts, pa.string()), skip_nulls=True)


def follows(ledger: pa.Table, causes: pa.ChunkedArray) -> pa.ChunkedArray:
    """Which entries follow from one of those that `causes` selects."""
    return pc.is_in(ledger["cause_id"], ledger["finding_id"].filter(causes), skip_nulls=True)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Replace columns by arrays, by lists, or by one value for all rows."""
    for name, values in columns.items():
        field = table.schema.field(name)
        if isinstance(values, list):
            values = pa.array(values, field.type)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            # One chunk stands for all, since there may be millions of rules.
            chunk = pa.repeat(pa.scalar(values, field.type), min(len(table), _CHUNK_ROWS))
            values = pa.chunked_array([chunk] * (len(table) // _CHUNK_ROWS + 1))[: len(table)]
        table = table.set_column(table.schema.get_field_index(name), field, values)
    return table

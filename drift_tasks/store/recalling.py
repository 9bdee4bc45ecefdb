"""Reading an audit's memory from its folder."""

import logging

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from drift_tasks.store import names
from drift_tasks.store.atomic import DamagedFileError, parsed, read_parquet
from drift_tasks.store.entering import Memory
from drift_tasks.store.history import History, start_of_future
from drift_tasks.store.ledger import LEDGER, Viewpoint, with_columns
from drift_tasks.store.mutes import Mute
from drift_tasks.store.publishing import Home
from drift_tasks.tables import TABLES

LEDGER_FILE = "findings.parquet"
MUTES_FILE = "mutes.json"

_logger = logging.getLogger("drift_tasks")


def read_ledger(home: Home) -> pa.Table:
    try:
        return read_parquet(home.file(LEDGER_FILE), remedy="Without it, each finding is alerted on again.")
    except FileNotFoundError:
        return LEDGER.schema.empty_table()


def read_mutes(home: Home) -> tuple[Mute, ...]:
    try:
        parse = TypeAdapter(tuple[Mute, ...]).validate_json
        return parsed(home.file(MUTES_FILE), parse, "Without it, nothing is muted.")
    except FileNotFoundError:
        return ()


def recall(home: Home, history: History, view: Viewpoint) -> Memory:
    """What the run starts from. The history already lists it."""
    previous = history.previous(view.run_id)
    return Memory(
        _without_future_judgements(read_ledger(home), view),
        _streams_of(home, previous),
        history.runs[previous].n_unjudged if previous else 0,
        read_mutes(home),
        history.shifts_since(view.run_id),
    )


def _without_future_judgements(ledger: pa.Table, view: Viewpoint) -> pa.Table:
    """A run that was dated in the future would otherwise overrule every real one."""
    horizon, judged_at = start_of_future(), ledger["judged_at"]
    if view.as_of is None or view.as_of > horizon:
        return ledger
    is_future = pc.greater(judged_at, pa.scalar(horizon, judged_at.type))
    return with_columns(ledger, judged_at=pc.if_else(is_future, None, judged_at))


def _streams_of(home: Home, run_id: str | None) -> pa.Table:
    streams = TABLES["streams"]
    try:
        if run_id:
            return streams.conform(read_parquet(home.out / names.table_path("streams", run_id)))
    except (FileNotFoundError, DamagedFileError) as error:
        _logger.warning("This run cannot tell which streams have vanished since the last. %s", error)
    return streams.schema.empty_table()

"""Bringing an output folder of format 1 to today's layout.

Readers of Parquet folders take one layout for all files, so every audit in the folder is migrated at once.
Each run is a commit of its own and an audit's history comes last, so the next run goes on after a kill.
"""

import logging
from contextlib import suppress
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.store import names
from drift_tasks.store.atomic import DamagedFileError, read_parquet, to_parquet
from drift_tasks.store.history import HISTORY_FILE, History, histories_in, require_known_tables
from drift_tasks.store.ledger import LEDGER, is_in, with_columns
from drift_tasks.store.publishing import Home, Writer
from drift_tasks.store.recalling import LEDGER_FILE, read_ledger
from drift_tasks.store.run import published_runs, read_table
from drift_tasks.store.statuses import findings_table, is_closed
from drift_tasks.tables import FORMAT_VERSION, TABLES

_logger = logging.getLogger("drift_tasks")


def migrate(out: Location) -> None:
    """Takes each audit's lock in turn, so the caller must hold none."""
    require_known_tables(out)
    current = {h.key: found for h, found in histories_in(out) if found.format_version == FORMAT_VERSION}
    keys = {home.key for home in Home.all_in(out)} - current.keys()
    # Tables outlive a ledger that was lost.
    for run_id in published_runs(out):
        key = names.key_of(run_id)
        if (key not in current or run_id not in current[key].runs) and _is_outdated(out, run_id):
            keys.add(key)
    for key in sorted(keys):
        try:
            with Home(out, key).locked() as writer:
                _migrate_audit(writer)
        except DamagedFileError as error:
            _logger.warning("%s", error)


def current_ledger(home: Home, history: History) -> pa.Table:
    """The ledger in today's layout, whether or not its file has been migrated."""
    ledger = read_ledger(home)
    if ledger.schema == LEDGER.schema:
        return ledger
    ledger, latest = LEDGER.conform(ledger), history.in_order()[-1]
    kinds = ledger["kind"]
    has_passed = pc.and_not(is_in(kinds, "silence"), is_in(ledger["last_run"], latest))
    is_over = pc.or_(is_in(kinds, "episode"), has_passed)
    perspectives = pc.if_else(is_in(kinds, "silence"), "feed", "flow")
    ledger = with_columns(
        ledger,
        perspective=pc.if_else(is_in(kinds, "violation"), None, perspectives),
        ended_by=pc.if_else(is_over, ledger["last_run"], None),
        ended_at=pc.if_else(is_over, ledger["latest"], None),
    )
    # What ended or was withdrawn before the upgrade is no news.
    return with_columns(ledger, closed_to=pc.if_else(is_closed(ledger), ledger["sent_to"], 0))


def _is_outdated(out: Location, run_id: str) -> bool:
    with suppress(FileNotFoundError, DamagedFileError):
        row = read_parquet(out / names.table_path("runs", run_id))
        return bool(row["format_version"][0].as_py() < FORMAT_VERSION)
    return False


def _migrate_audit(writer: Writer) -> None:
    home = writer.home
    published = {i: at for i, at in published_runs(home.out).items() if names.key_of(i) == home.key}
    if outdated := [run_id for run_id in published if _is_outdated(home.out, run_id)]:
        _logger.info("Migrating %d runs of %s to format %d.", len(outdated), home.key, FORMAT_VERSION)
    for run_id in outdated:
        _migrate_run(writer, run_id)
    history = History.read(home)
    if history and history.format_version < FORMAT_VERSION:
        _migrate_memory(writer, history, published)


def _migrate_run(writer: Writer, run_id: str) -> None:
    tables = {}
    for name in sorted(TABLES, key=lambda name: name == "runs"):
        try:
            tables[name] = read_table(writer.home.out, name, run_id)
        except InputError as error:
            _logger.warning("%s", error)
    tables["runs"] = with_columns(tables["runs"], format_version=FORMAT_VERSION)
    writer.commit({names.table_path(name, run_id): to_parquet(table) for name, table in tables.items()})


def _migrate_memory(writer: Writer, history: History, published: dict[str, datetime]) -> None:
    home, latest = writer.home, history.in_order()[-1]
    ledger = current_ledger(home, history)
    findings = findings_table(ledger, (), latest, history.runs[latest].as_of)
    for run_id, entry in history.runs.items():
        entry.published_at = published.get(run_id)
        with suppress(InputError):
            entry.describe(partial(read_table, home.out, run_id=run_id))
    history.format_version, history.last_without_shifts = FORMAT_VERSION, history.runs[latest].as_of
    writer.commit(
        {
            names.table_path("findings", latest): to_parquet(
                with_columns(findings, audit=history.audit, run_id=latest)
            ),
            home.path(LEDGER_FILE): to_parquet(ledger),
            home.path(HISTORY_FILE): history.to_bytes(),
        }
    )

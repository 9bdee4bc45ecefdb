"""Removing old runs, on request."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.settings import PruneSettings
from drift_tasks.store import names
from drift_tasks.store.atomic import to_parquet
from drift_tasks.store.history import HISTORY_FILE, History, require_known_tables
from drift_tasks.store.leftovers import sweep
from drift_tasks.store.publishing import Home, Writer
from drift_tasks.store.recalling import LEDGER_FILE, read_ledger
from drift_tasks.tables import TABLES


def prune(
    out: Place,
    *,
    keep: int | None = None,
    older_than: timedelta | str | None = None,
    audit: str | None = None,
) -> list[str]:
    """Remove old runs and return their ids. Each audit's latest run stays, as the next one builds on it."""
    settings = PruneSettings.parse(keep=keep, older_than=older_than, audit=audit)
    if keep is None and older_than is None:
        raise InputError("Say which runs to prune: give keep, such as 30, or older_than, such as 90d.")
    folder = Location.of(out)
    require_known_tables(folder)
    homes = [h for h in Home.all_in(folder) if (found := History.read(h)) and audit in (None, found.audit)]
    if not homes:
        wanted = "audit" if audit is None else f"audit {audit!r}"
        raise InputError(
            f"There is no {wanted} in {folder}. Give the output folder of an audit that has run."
        )
    pruned = []
    for home in homes:
        with home.locked() as writer:
            pruned += _prune_audit(writer, settings)
    sweep(folder)
    return pruned


def _prune_audit(writer: Writer, settings: PruneSettings) -> list[str]:
    home = writer.home
    history = History.read(home)
    assert history is not None
    old = history.in_order()[: -(settings.keep or 1)]
    if settings.older_than:
        limit = datetime.now(UTC) - settings.older_than
        old = [run_id for run_id in old if _dated(home.out, run_id, history) <= limit]
    if not old:
        return []
    history.runs = {run_id: entry for run_id, entry in history.runs.items() if run_id not in old}
    ledger = read_ledger(home)
    is_old = pc.and_(pc.equal(ledger["kind"], "violation"), pc.is_in(ledger["last_run"], pa.array(old)))
    writer.commit(
        {
            home.path(LEDGER_FILE): to_parquet(ledger.filter(pc.invert(is_old))),
            home.path(HISTORY_FILE): history.to_bytes(),
        },
        removals=[path for run_id in old for path in _paths(run_id)],
    )
    return old


def _dated(out: Location, run_id: str, history: History) -> datetime:
    published = out.filesystem.get_file_info((out / names.table_path("runs", run_id)).path).mtime
    return history.runs[run_id].as_of or published or datetime.now(UTC)


def _paths(run_id: str) -> list[str]:
    """The row in `runs` comes first, since a run that is listed there must be whole."""
    tables = sorted(TABLES, key=lambda table: table != "runs")
    return [
        *(names.table_path(t, run_id) for t in tables),
        names.report_path(run_id),
        names.models_path(run_id),
    ]

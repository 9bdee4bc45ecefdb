"""Removing old runs, on request."""

from datetime import UTC, datetime, timedelta

import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.settings import PruneSettings
from drift_tasks.store import atomic, names
from drift_tasks.store.history import HISTORY_FILE, History, require_audits
from drift_tasks.store.ledger import is_in
from drift_tasks.store.leftovers import sweep
from drift_tasks.store.publishing import Writer
from drift_tasks.store.recalling import LEDGER_FILE, read_ledger
from drift_tasks.store.run import published_runs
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
    homes, pruned = require_audits(folder, audit), []
    sweep(folder)
    for home in homes:
        with home.locked() as writer:
            pruned += _prune_audit(writer, settings)
    return pruned


def _prune_audit(writer: Writer, settings: PruneSettings) -> list[str]:
    home = writer.home
    history = History.read(home)
    assert history is not None
    published = published_runs(home.out)
    old = _old_runs(history, settings, published)
    # The files go before anything is written, since the disk may be full.
    for run_id in old:
        writer.confirm_lock()
        for path in _paths(run_id):
            atomic.remove(home.out / path)
    if old:
        history.runs = {run_id: entry for run_id, entry in history.runs.items() if run_id not in old}
        ledger = read_ledger(home)
        is_old = pc.and_(is_in(ledger["kind"], "violation"), is_in(ledger["last_run"], *old))
        if pc.any(ledger["sent"]).as_py():  # Then there are notifiers, which are owed the others.
            is_old = pc.and_(is_old, pc.or_(ledger["sent"], pc.is_valid(ledger["withdrawn_by"])))
        kept = atomic.to_parquet(ledger.filter(pc.invert(is_old)))
        writer.commit({home.path(LEDGER_FILE): kept, home.path(HISTORY_FILE): history.to_bytes()})
    return old


def _old_runs(history: History, settings: PruneSettings, published: dict[str, datetime]) -> list[str]:
    n_kept, now, order = settings.keep or 1, datetime.now(UTC), history.in_order()

    def written(run_id: str) -> datetime:
        return history.runs[run_id].published_at or published.get(run_id, now)

    # An `as_of` that came from the log may be a stray time, by which no later run must look old.
    last_written = sorted(order, key=written)[-n_kept:]
    kept = {*order[-n_kept:], *(run_id for run_id in last_written if not history.runs[run_id].is_as_of_given)}
    limit = now - settings.older_than if settings.older_than else None
    return [
        run_id
        for run_id in order
        if run_id not in kept and (limit is None or (history.runs[run_id].as_of or written(run_id)) <= limit)
    ]


def _paths(run_id: str) -> list[str]:
    """The row in `runs` comes first, since a run that is listed there must be whole."""
    tables = sorted(TABLES, key=lambda table: table != "runs")
    return [
        *(names.table_path(t, run_id) for t in tables),
        names.report_path(run_id),
        names.models_path(run_id),
    ]

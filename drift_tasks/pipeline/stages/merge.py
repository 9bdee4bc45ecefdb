"""The merge stage: staged results become a published run."""

import json
import logging
import platform
from collections.abc import Mapping
from importlib.metadata import version
from time import perf_counter

import pyarrow as pa

from drift_tasks import __version__, report
from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.location import Location
from drift_tasks.log.eventlog import Span
from drift_tasks.pipeline.staging import Manifest, Staging
from drift_tasks.report.digest import run_html
from drift_tasks.settings import MergeSettings
from drift_tasks.store import Run, leftovers, names, open_run, require_compatible
from drift_tasks.store.atomic import to_parquet
from drift_tasks.store.entering import enter_run
from drift_tasks.store.history import HISTORY_FILE, History, histories_in
from drift_tasks.store.ledger import Viewpoint, with_columns
from drift_tasks.store.migration import migrate
from drift_tasks.store.publishing import Home, Writer
from drift_tasks.store.recalling import LEDGER_FILE, recall
from drift_tasks.tables import FORMAT_VERSION, TABLES

_LIBRARIES = ("dask", "great-expectations", "numba", "numpy", "pm4py", "pyarrow")
_logger = logging.getLogger("drift_tasks")


class DisplayedRun(Run):
    """A run that shows itself in a notebook."""

    def _repr_html_(self) -> str:
        return run_html(self.tables(), self.settings["mask_case_ids"])


def merge_results(staging: Location, out: Location, settings: MergeSettings) -> Run:
    """Publish what the stages left, and remove it. Safe to repeat, also after it has succeeded."""
    run_id = _published_as(staging, out) or _publish(Staging(staging), out, settings)
    leftovers.discard(staging)
    leftovers.sweep(out)
    _logger.info("Published the run %s in %s.", run_id, out)
    return DisplayedRun(**vars(open_run(out, run_id)))


def redraw_report(run: Run, mask_case_ids: bool = False) -> None:
    """Draw the report again from the tables. Case ids that the run masked stay masked."""
    with run.home.locked() as writer:
        page = report.render(run.tables(), mask_case_ids or run.settings["mask_case_ids"])
        writer.commit({names.report_path(run.run_id): page.encode()})


def _published_as(staging: Location, out: Location) -> str | None:
    if leftovers.is_whole(staging):
        return None
    runs = {run_id: entry for _, history in histories_in(out) for run_id, entry in history.runs.items()}
    return next((run_id for run_id, entry in runs.items() if staging.name in entry.stagings), None)


def _publish(staged: Staging, out: Location, settings: MergeSettings) -> str:
    started = perf_counter()
    manifest = staged.manifest
    view = _viewpoint(manifest)
    tables = {name: staged.table(name) for name in TABLES if name != "runs"}
    judged = _judged(staged)
    models = _models(staged, tables["regimes"], view.run_id) if settings.export_models else {}
    if not leftovers.is_whole(staged.location):
        raise DriftTasksError(f"{staged.location} was removed while it was being read. Run the audit again.")
    migrate(out)
    home = Home(out, view.key)
    with home.locked() as writer:
        require_compatible(out, manifest.audit, manifest.source, named=manifest.read.name is not None)
        history = History.read(home) or History(audit=manifest.audit, source=manifest.source)
        history.source = manifest.source
        history.record(view.run_id, view.as_of, manifest.read.by, staged.location.name)
        entered = enter_run(tables, recall(home, history, view), view, judged)
        tables, ledger = entered.tables, entered.memory.ledger
        history.runs[view.run_id].n_unjudged = entered.memory.n_unjudged
        tables["runs"] = _runs_row(manifest, tables, settings, perf_counter() - started)
        tables = {
            name: with_columns(t, audit=manifest.audit, run_id=view.run_id) for name, t in tables.items()
        }
        others = {
            names.report_path(view.run_id): report.render(tables, settings.mask_case_ids).encode(),
            home.path(LEDGER_FILE): to_parquet(ledger),
            home.path(HISTORY_FILE): history.to_bytes(),
        }
        _replace_run(writer, view.run_id, tables, others | models)
    return view.run_id


def _viewpoint(manifest: Manifest) -> Viewpoint:
    key = names.audit_key(manifest.audit, manifest.for_check)
    run_id = names.run_id_of(key, manifest.as_of, manifest.content_hash)
    return Viewpoint(
        key, run_id, manifest.as_of, manifest.read.lookback, manifest.read.order, manifest.for_check
    )


def _judged(staged: Staging) -> pa.Table | None:
    if not staged.manifest.for_check:
        return None
    from drift_tasks.pipeline.stages.check import judged_cases

    return judged_cases(staged)


def _models(staged: Staging, regimes: pa.Table, run_id: str) -> dict[str, bytes]:
    from drift_tasks.detection.thesis.export import model_files

    files: dict[str, bytes] = {}
    for row in regimes.to_pylist():
        log = staged.regime_log(row["stream"], Span(row["start_position"], row["end_position"]))
        finished = log.take((~log.pending(staged.streams[row["stream"]].pending_since)).nonzero()[0])
        stem = f"{names.models_path(run_id)}/{names.safe_name(row['stream'])}_{row['regime']}"
        try:
            models = model_files(finished) if len(finished) else {}
        except InputError as error:  # One tangled regime must not cost the run its results and alerts.
            _logger.warning("No model is exported as %s. %s", stem, error)
        else:
            files |= {stem + suffix: data for suffix, data in models.items()}
    return files


def _runs_row(
    manifest: Manifest, tables: Mapping[str, pa.Table], settings: MergeSettings, seconds: float
) -> pa.Table:
    versions = {"drift-tasks": __version__, "python": platform.python_version()}
    timings = manifest.timings | {"merge": seconds}
    row = {
        **manifest.model_dump(include=set(TABLES["runs"].schema.names)),
        **{
            f"n_{name}": len(tables[name])
            for name in ("streams", "drifts", "episodes", "shifts", "violations")
        },
        "kind": "check" if manifest.for_check else "audit",
        "format_version": FORMAT_VERSION,
        "settings": json.dumps(manifest.settings | settings.only(MergeSettings).model_dump(mode="json")),
        "versions": json.dumps(versions | {library: version(library) for library in _LIBRARIES}),
        "timings": json.dumps({stage: round(spent, 3) for stage, spent in timings.items()}),
    }
    return pa.Table.from_pylist([row], TABLES["runs"].schema)


def _replace_run(
    writer: Writer, run_id: str, tables: Mapping[str, pa.Table], others: dict[str, bytes]
) -> None:
    """A run that is listed in `runs` is whole: it is listed last, and unlisted while its tables change."""
    out = writer.home.out
    contents = {names.table_path(name, run_id): to_parquet(table) for name, table in tables.items()}
    listing = names.table_path("runs", run_id)
    row = contents.pop(listing)
    is_unchanged = (out / listing).exists() and all(
        (out / path).exists() and (out / path).read_bytes() == data for path, data in contents.items()
    )
    if is_unchanged:
        writer.commit({**others, listing: row}, [names.models_path(run_id)])
    else:
        writer.commit({**contents, **others, listing: row}, [listing, names.models_path(run_id)])

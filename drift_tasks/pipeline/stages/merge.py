"""The merge stage: staged results become a published run."""

import json
import logging
import platform
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
from drift_tasks.store.atomic import for_each, to_parquet
from drift_tasks.store.entering import enter_run
from drift_tasks.store.history import HISTORY_FILE, History, histories_in
from drift_tasks.store.ledger import Viewpoint, with_columns
from drift_tasks.store.migration import migrate
from drift_tasks.store.publishing import Writer
from drift_tasks.store.recalling import LEDGER_FILE, recall
from drift_tasks.store.standing import standing_file, standing_findings, write_index
from drift_tasks.store.succession import Job
from drift_tasks.tables import FORMAT_VERSION, TABLES

_LIBRARIES = ("dask", "great-expectations", "numba", "numpy", "pm4py", "pyarrow")
_logger = logging.getLogger("drift_tasks")


class DisplayedRun(Run):
    """A run that shows itself in a notebook."""

    def _repr_html_(self) -> str:
        return run_html(self.reported())


def merge_results(staging: Location, out: Location, settings: MergeSettings) -> Run:
    """Publish what the stages left, and remove it. Safe to repeat, also after it has succeeded."""
    try:
        run_id = _published_as(staging, out) or _publish(Staging(staging), out, settings)
    except FileNotFoundError:  # Another try may have published the run, and removed its staged files.
        if (published := _published_as(staging, out)) is None:
            raise
        run_id = published
    leftovers.discard(staging)
    leftovers.sweep(out)
    try:
        write_index(out, report.render_index)
    except OSError as error:  # The run is published, and its alert matters more.
        _logger.warning("Cannot draw the index of reports again: %s", error)
    _logger.info("Published the run %s in %s.", run_id, out)
    return DisplayedRun(**vars(open_run(out, run_id)))


def redraw_report(run: Run, mask_case_ids: bool = False) -> None:
    """Draw the report again from the tables. Case ids that the run masked stay masked."""
    with run.home.locked() as writer:
        page = report.render(run.reported(), mask_case_ids)
        writer.commit({names.report_path(run.run_id): page.encode()})


def _published_as(staging: Location, out: Location) -> str | None:
    if leftovers.is_whole(staging):
        return None
    runs = {run_id: entry for _, history in histories_in(out) for run_id, entry in history.runs.items()}
    return next((run_id for run_id, entry in runs.items() if staging.name in entry.stagings), None)


def _publish(staged: Staging, out: Location, settings: MergeSettings) -> str:
    started, manifest = perf_counter(), staged.manifest
    job = Job(manifest.audit, manifest.for_check, manifest.as_of, manifest.content_hash, manifest.settings)
    tables = {name: staged.table(name) for name in TABLES if name not in ("runs", "rules")}
    judged = _judged(staged)
    models = _models(staged, tables["regimes"]) if settings.export_models else {}
    if not leftovers.is_whole(staged.location):
        raise DriftTasksError(f"{staged.location} was removed while it was being read. Run the audit again.")
    migrate(out)
    with _locked_audit(job, manifest, out) as (writer, history):
        home, run_id, read = writer.home, job.run_id(history.audit), manifest.read
        view = Viewpoint(home.key, run_id, job.as_of, read.lookback, read.order, job.is_check)
        history.record(run_id, job.as_of, read.by, staged.location.name)
        if not job.is_check:
            history.templates = tuple(dict.fromkeys([*history.templates, *manifest.templates]))
        entered = enter_run(tables, recall(home, history, view), view, judged)
        memory = entered.memory
        tables = entered.tables | {
            "runs": _runs_row(manifest, entered.tables, settings, perf_counter() - started)
        }
        tables = {name: with_columns(t, audit=history.audit, run_id=run_id) for name, t in tables.items()}
        history.runs[run_id].n_unjudged = memory.n_unjudged
        history.runs[run_id].describe(tables.__getitem__)
        is_latest = history.in_order()[-1] == run_id
        standing = (
            tables["findings"] if is_latest else standing_findings(history, memory.ledger, memory.mutes)
        )
        others = {
            names.report_path(run_id): report.render(tables, settings.mask_case_ids).encode(),
            home.path(LEDGER_FILE): to_parquet(memory.ledger),
            home.path(HISTORY_FILE): history.to_bytes(),
            **standing_file(home, standing),
            **{f"{names.models_path(run_id)}/{name}": data for name, data in models.items()},
        }
        _replace_run(writer, run_id, _as_files(tables, staged, history.audit, run_id), others)
    return run_id


@contextmanager
def _locked_audit(job: Job, manifest: Manifest, out: Location) -> Iterator[tuple[Writer, History]]:
    """The audit that the job continues. Another job may take it while this one waits for the lock."""
    while True:
        audit = job.audit_in(out)
        with job.home(out, audit).locked() as writer:
            if job.audit_in(out) != audit:
                continue
            require_compatible(out, job.name, manifest.source, named=manifest.read.name is not None)
            family = job.name if audit != job.name else None
            history = History.read(writer.home) or History(audit=audit, source=manifest.source, family=family)
            if family and not history.runs:
                _logger.warning(
                    "Another job has the name %s, so this is %s. `name` chooses one.", family, audit
                )
            history.source, history.scope, history.job = manifest.source, job.scope, job.identity
            yield writer, history
            return


def _judged(staged: Staging) -> pa.Table | None:
    if not staged.manifest.for_check:
        return None
    from drift_tasks.pipeline.stages.check import judged_cases

    return judged_cases(staged)


def _models(staged: Staging, regimes: pa.Table) -> dict[str, bytes]:
    from drift_tasks.detection.thesis.export import model_files

    files: dict[str, bytes] = {}
    for row in regimes.to_pylist():
        log = staged.regime_log(row["stream"], Span(row["start_position"], row["end_position"]))
        finished = log.take((~log.pending(staged.streams[row["stream"]].pending_since)).nonzero()[0])
        stem = f"{names.safe_name(row['stream'])}_{row['regime']}"
        try:
            models = model_files(finished) if len(finished) else {}
        except InputError as error:  # One tangled regime must not cost the run its results and alerts.
            _logger.warning("No model is exported for a regime %d. %s", row["regime"], error)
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


def _as_files(tables: Mapping[str, pa.Table], staged: Staging, audit: str, run_id: str) -> dict[str, bytes]:
    """There may be many millions of rules, so they go from the staged files to Parquet batch by batch."""
    rules = (with_columns(pa.table(batch), audit=audit, run_id=run_id) for batch in staged.batches("rules"))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        files = {
            "rules": threads.submit(to_parquet, next(rules, TABLES["rules"].schema.empty_table()), rules)
        }
        files |= {name: threads.submit(to_parquet, table) for name, table in tables.items()}
    return {names.table_path(name, run_id): file.result() for name, file in files.items()}


def _replace_run(writer: Writer, run_id: str, contents: dict[str, bytes], others: dict[str, bytes]) -> None:
    """A run that is listed in `runs` is whole: it is listed last, and unlisted while its tables change."""
    out = writer.home.out
    listing = names.table_path("runs", run_id)
    row = contents.pop(listing)

    def is_unchanged(path: str) -> bool:
        return (out / path).exists() and (out / path).read_bytes() == contents[path]

    if (out / listing).exists() and all(for_each(out, is_unchanged, contents)):
        writer.commit({**others, listing: row}, [names.models_path(run_id)])
    else:
        writer.commit({**contents, **others, listing: row}, [listing, names.models_path(run_id)])

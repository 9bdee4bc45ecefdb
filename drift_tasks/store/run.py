"""Reading a published run."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.lazy import LazyMapping
from drift_tasks.location import Location, Place
from drift_tasks.store import names
from drift_tasks.store.atomic import DamagedFileError, for_each, list_files, read_parquet
from drift_tasks.store.history import precedence, require_known_format
from drift_tasks.store.ledger import LEDGER, is_in
from drift_tasks.store.masking import masked
from drift_tasks.store.mutes import is_heeded
from drift_tasks.store.publishing import Home
from drift_tasks.store.recalling import read_ledger, read_mutes
from drift_tasks.store.statuses import TABLE_OF, count_new
from drift_tasks.tables import TABLES

_ADDED_IN_FORMAT_2 = ("shifts", "series", "faults", "findings", "waits", "scores")
_logger = logging.getLogger("drift_tasks")


@dataclass(frozen=True, repr=False)
class Run:
    """One run's results. The fields after `out` are its row in `runs`; tables are read on demand."""

    out: Location
    audit: str
    run_id: str
    kind: str
    as_of: datetime | None
    source: str
    n_events: int
    n_cases: int
    n_streams: int
    n_drifts: int
    n_episodes: int
    n_violations: int
    n_shifts: int

    def __repr__(self) -> str:
        found = f"{self.n_violations:,} violations" if self.kind == "check" else f"{self.n_drifts:,} drifts"
        return f"Run({self.run_id!r}, {self.n_cases:,} cases, {found})"

    @property
    def report(self) -> Location:
        return self.out / names.report_path(self.run_id)

    @property
    def home(self) -> Home:
        return Home(self.out, names.key_of(self.run_id))

    def table(self, name: str) -> pa.Table:
        return read_table(self.out, name, self.run_id)

    def tables(self) -> dict[str, pa.Table]:
        return dict(zip(TABLES, for_each(self.out, self.table, TABLES), strict=True))

    def reported(self) -> Mapping[str, pa.Table]:
        """The tables that a report draws on, each read when it is needed. Some have millions of rows."""
        return LazyMapping([name for name in TABLES if name != "rules"], self.table)

    def shown(self, *names: str) -> dict[str, pa.Table]:
        """Some tables as a person may see them: masked, if the run is."""
        tables = {name: self.table(name) for name in {*names, "streams"}}
        tables = masked(tables, self.settings) if self.settings["mask_case_ids"] else tables
        return {name: tables[name] for name in names}

    def to_pandas(self, name: str = "drifts") -> Any:
        return self.table(name).to_pandas()

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.table("runs")["settings"][0].as_py()))

    @cached_property
    def n_new(self) -> dict[str, int]:
        """How many findings of each kind this run was the first to see."""
        return count_new(lambda name: read_table(self.out, name, self.run_id, ["is_new"]))

    def n_unheeded(self, kind: str, *, only_new: bool = False) -> int:
        """Its findings of a kind that are neither muted nor acknowledged. These are what trips a gate."""
        rows = self.table(TABLE_OF[kind])
        if kind == "silence":
            rows = rows.filter(is_in(rows["verdict"], "silent"))
        if only_new:
            rows = rows.filter(rows["is_new"])
        if not len(rows):
            return 0
        if kind == "silence":
            findings = self.table("findings")
            heeded = findings.filter(is_in(findings["status"], "muted", "acknowledged"))
            silences = heeded.filter(is_in(heeded["kind"], kind))
            return len(set(rows["stream"].to_pylist()) - set(silences["stream"].to_pylist()))
        # From the ledger, since only the latest run's `findings` follows what users say later.
        ledger = LEDGER.conform(read_ledger(self.home))
        heeded = is_heeded(ledger, read_mutes(self.home))
        if kind != "violation":
            return len(
                set(rows[f"{kind}_id"].to_pylist()) - set(ledger["finding_id"].filter(heeded).to_pylist())
            )
        is_own = is_in(ledger["first_run" if only_new else "last_run"], self.run_id)
        heeded = heeded.filter(pc.and_(is_own, is_in(ledger["kind"], kind)))
        n_heeded = pc.sum(heeded, min_count=0).as_py()
        return min(len(rows), len(heeded) - n_heeded) if n_heeded else len(rows)

    def summary(self) -> dict[str, Any]:
        """A few facts that fit JSON, whatever the run's size."""
        return {
            **{name: getattr(self, name) for name in _ROW},
            **{f"n_new_{kind}s": count for kind, count in self.n_new.items()},
            "as_of": self.as_of and self.as_of.isoformat(),
            "n_silent": self.table("streams")["verdict"].to_pylist().count("silent"),
            "out": str(self.out),
            "report": str(self.report),
        }


_ROW = [name for name in Run.__annotations__ if name != "out"]


def read_table(out: Location, name: str, run_id: str, columns: list[str] | None = None) -> pa.Table:
    """In today's layout, also from a folder that has not been migrated."""
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    contract = TABLES[name]
    try:
        table = read_parquet(
            out / names.table_path(name, run_id), columns, "Running its night again mends it."
        )
    except FileNotFoundError:
        if name not in _ADDED_IN_FORMAT_2 or read_table(out, "runs", run_id)["format_version"][0].as_py() > 1:
            raise InputError(f"The run {run_id} is no longer in {out}. Run it again.") from None
        return contract.schema.empty_table()
    return table if columns or table.schema == contract.schema else contract.conform(table)


def published_runs(out: Location) -> dict[str, datetime]:
    """When each run that is listed in `runs` was written, the earliest first."""
    files = sorted(list_files(out / "runs"), key=lambda info: int(info.mtime_ns))
    written = {info.base_name.removesuffix(".parquet"): info.mtime for info in files}
    return {run_id: moment for run_id, moment in written.items() if names.is_run_id(run_id)}


def open_run(out: Place, run_id: str | None = None) -> Run:
    """A run by its id; by default the one with the latest `as_of`."""
    folder = Location.of(out)
    if run_id is not None and not names.is_run_id(run_id):
        raise InputError(f"{run_id!r} is not a run id. The table {folder / 'runs'} lists them.")
    if run := _find(folder, run_id):
        return run
    for home in Home.all_in(folder):
        if home.is_committing:  # A rerun is unlisted while its tables are being replaced.
            with home.locked():
                pass
    if run := _find(folder, run_id):
        return run
    wanted = f"run {run_id}" if run_id else "published run"
    raise InputError(f"There is no {wanted} in {folder}. Give the output folder of an audit that has run.")


def list_runs(out: Place) -> list[Run]:
    """The runs of all audits, by `as_of`. Runs without one count from when they were published."""
    folder = Location.of(out)
    published = published_runs(folder)

    def find(run_id: str) -> Run | None:
        try:
            return _find(folder, run_id)
        except DamagedFileError as error:
            _logger.warning("%s", error)
            return None

    runs = for_each(folder, find, published)
    return sorted(
        filter(None, runs),
        key=lambda run: (precedence(run.as_of or published[run.run_id]), published[run.run_id]),
    )


def _find(out: Location, run_id: str | None) -> Run | None:
    if run_id is None:
        return next(reversed(list_runs(out)), None)
    try:
        (row,) = read_parquet(out / names.table_path("runs", run_id)).to_pylist()
    except FileNotFoundError:
        return None
    require_known_format(row["format_version"], out)
    row["as_of"] = row["as_of"] and row["as_of"].astimezone(UTC)
    row["n_shifts"] = row.get("n_shifts") or 0
    return Run(out, **{name: row[name] for name in _ROW})

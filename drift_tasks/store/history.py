"""Which source an audit reads and which runs it has published, and what may be written beside them."""

import json
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import pyarrow as pa
from pydantic import BaseModel

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.store.atomic import DamagedFileError, for_each, list_files, parsed, read_parquet
from drift_tasks.store.names import audit_key
from drift_tasks.store.publishing import Home
from drift_tasks.store.statuses import count_new
from drift_tasks.tables import FORMAT_VERSION

HISTORY_FILE = "history.json"
_STAGINGS_KEPT = 20


class RunRecord(BaseModel, defer_build=True):
    as_of: datetime | None
    by: str | None
    stagings: list[str]
    """The staging folders that were published as this run, so that a late retry of their merge finds it."""
    published_at: datetime | None = None
    n_unjudged: int = 0
    """The runs in a row, up to this one, that could not judge."""
    is_as_of_given: bool = False
    is_masked: bool = False
    n_cases: int = 0
    verdicts: dict[str, int] = {}
    """The number of streams with each."""
    n_new: dict[str, int] = {}
    """The new findings by kind, without those that are muted or follow from another."""

    def describe(self, table: Callable[[str], pa.Table]) -> None:
        """Note what pruning and the index need of the run's tables."""
        (run,) = table("runs").to_pylist()
        settings = json.loads(run["settings"])
        self.is_as_of_given, self.is_masked = bool(settings["as_of"]), settings["mask_case_ids"]
        self.n_cases, self.verdicts = run["n_cases"], Counter(table("streams")["verdict"].to_pylist())
        n_quiet: Counter[str] = Counter()
        for row in table("findings").to_pylist():
            if row["is_new"] and (row["status"] == "muted" or row["cause_id"]):
                n_quiet[row["kind"]] += row["n_cases"] if row["kind"] == "violation" else 1
        self.n_new = Counter(count_new(table)) - n_quiet


class _Versioned(BaseModel, defer_build=True):
    format_version: int = FORMAT_VERSION


class History(_Versioned):
    audit: str
    source: str
    family: str | None = None
    """For an audit named `NAME-2`, the default `NAME`, which another job had taken."""
    scope: str | None = None
    """The `Job.scope` of the job that published last."""
    job: str | None = None
    """Its `Job.identity`."""
    runs: dict[str, RunRecord] = {}
    """In the order in which they were first published."""
    last_without_shifts: datetime | None = None
    """The latest `as_of` at the upgrade from a version that did not watch for shifts."""
    templates: tuple[str, ...] = ()
    """Of messages. They only grow, so that a message is the same activity every night."""

    @staticmethod
    def read(home: Home) -> History | None:
        try:
            return parsed(
                home.file(HISTORY_FILE), partial(_parse, home), "Without it, earlier runs are not pruned."
            )
        except FileNotFoundError:
            return None

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    def record(self, run_id: str, as_of: datetime | None, by: str | None, staging: str) -> None:
        earlier = self.runs[run_id].stagings if run_id in self.runs else []
        stagings = [*earlier, staging][-_STAGINGS_KEPT:]
        self.runs[run_id] = RunRecord(as_of=as_of, by=by, stagings=stagings, published_at=datetime.now(UTC))

    def in_order(self) -> list[str]:
        """The run ids by `as_of`. Those without one come first, as they were published."""
        moments = {run_id: run.as_of for run_id, run in self.runs.items()}
        timed = sorted((precedence(as_of), run_id) for run_id, as_of in moments.items() if as_of)
        return [run_id for run_id, as_of in moments.items() if not as_of] + [run_id for _, run_id in timed]

    def previous(self, run_id: str) -> str | None:
        """The run before this one, if it split the log into the same streams."""
        order = self.in_order()
        index = order.index(run_id)
        return order[index - 1] if index and self.runs[order[index - 1]].by == self.runs[run_id].by else None

    def shifts_since(self, run_id: str) -> datetime | None:
        """Up to the first night after an upgrade, the moment before which shifts are no news."""
        since, order = self.last_without_shifts, self.in_order()
        earlier = (self.runs[other].as_of for other in order[: order.index(run_id)])
        return None if since is None or any(as_of and as_of > since for as_of in earlier) else since


def _parse(home: Home, text: bytes) -> History:
    require_known_format(_Versioned.model_validate_json(text).format_version, home.out)
    return History.model_validate_json(text)


def precedence(as_of: datetime) -> tuple[bool, datetime]:
    """A sort key that puts runs dated in the future first, so that none of them counts as the latest."""
    return as_of <= start_of_future(), as_of


def start_of_future() -> datetime:
    """A day allows for local times that were read as UTC."""
    return datetime.now(UTC) + timedelta(days=1)


def require_audits(out: Location, audit: str | None) -> list[Home]:
    """The folders of all audits, or of the audit and the check that have this name."""
    require_known_tables(out)
    if homes := [home for home, history in histories_in(out) if audit in (None, history.audit)]:
        return homes
    wanted = "audit" if audit is None else f"audit {audit!r}"
    raise InputError(f"There is no {wanted} in {out}. Give the output folder of an audit that has run.")


def known_templates(out: Location, name: str) -> tuple[str, ...]:
    """Of `name`, `name-2` and so on, since a job learns which of them it continues only when it publishes."""
    family = [history for _, history in histories_in(out) if name == (history.family or history.audit)]
    family.sort(key=lambda history: history.audit)
    return tuple(dict.fromkeys(template for history in family for template in history.templates))


def histories_in(out: Location) -> list[tuple[Home, History]]:
    """One audit's damaged file must not stop the others."""

    def read(home: Home) -> tuple[Home, History | None]:
        try:
            return home, History.read(home)
        except DamagedFileError as error:
            _warn_once(str(error))
            return home, None

    return [(home, history) for home, history in for_each(out, read, Home.all_in(out)) if history]


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("drift_tasks").warning("%s", message)


def require_known_format(version: int, place: Location | str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The results in {place} have format_version {version}, but this Drift Tasks knows only up to "
            f"{FORMAT_VERSION}. Upgrade it, or write somewhere else."
        )


def require_compatible(out: Place, audit: str, source: str, *, named: bool = False) -> None:
    """Refuse to write beside a newer format, or under a name that another source has by coincidence.

    `named` says that the user chose the name, and so means this source to continue that audit.
    """
    folder = Location.of(out)
    require_known_tables(folder)
    for for_check in (False, True):
        try:
            history = History.read(Home(folder, audit_key(audit, for_check)))
        except DamagedFileError:  # That stops only the job whose file it is, when it publishes.
            continue
        if history and history.source != source and not named:
            raise InputError(
                f"The audit {audit!r} in {folder} reads {history.source}, and {source} would take the same "
                f"name and mix its results with it. Give this audit a name of its own, or give "
                f"name={audit!r} if it is the same log in a new place."
            )


def require_known_tables(out: Location) -> None:
    """Refuse a newer format. No version writes beside one, so the last file of `runs` has the newest."""
    runs = [info for info in list_files(out / "runs") if info.extension == "parquet"]
    if runs:
        newest = max(runs, key=lambda info: int(info.mtime_ns))
        with suppress(FileNotFoundError, DamagedFileError):  # It is missing while a rerun replaces it.
            row = read_parquet(out / "runs" / newest.base_name)
            if "format_version" not in row.column_names:
                raise InputError(f"{out / 'runs'} holds another program's files. Use another output folder.")
            require_known_format(row["format_version"][0].as_py(), out)

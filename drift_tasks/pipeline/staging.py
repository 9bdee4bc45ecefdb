"""The staging area: all that the stages of one run hand to each other."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from time import perf_counter
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from pyarrow import fs
from pydantic import BaseModel

from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.location import Location
from drift_tasks.log.duplicates import Duplication, without_repeats
from drift_tasks.log.eventlog import Attribute, EventLog, Ragged, Span, View
from drift_tasks.log.reused_ids import Reuse
from drift_tasks.pipeline.shuffle.case_table import to_log
from drift_tasks.pipeline.shuffle.rowfile import read_batches, read_rows, read_tables, write_tables
from drift_tasks.pipeline.shuffle.stream_logs import to_logs
from drift_tasks.settings import PartitionSettings, Settings
from drift_tasks.tables import TABLES

STAGES = ("partition", "detect", "mine", "check")
_RECORD = "done.json"
_TABLES = ".tables"
SET_ASIDE = "set-aside"
"""Labels the rows of streams that no later stage sees."""


@dataclass(frozen=True)
class Stream:
    name: str
    first_row: int
    """Where its cases begin among those of all streams."""
    n_cases: int
    n_events: int
    activities: list[int]
    """Those of the log that it uses."""
    first_time: int | None = None
    last_time: int | None = None
    pending_since: int | None = None
    n_pending: int = 0
    silent_after: int | None = None
    attribute_names: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    drops_repeats: bool = False
    """Whether the feed has duplicated rows. The files hold them, but no log made of them does."""
    duplications: tuple[Duplication, ...] = ()
    reuse: Reuse | None = None


@dataclass(frozen=True)
class Partitions:
    """The cases of all streams in one order, cut into files. Small enough to go with every task."""

    folder: Location
    activities: tuple[str, ...]
    has_times: bool
    view: View
    bounds: list[int]
    """The row at which each file starts, and the number of rows."""
    has_begins: bool = False
    resource: str | None = None
    homes: list[int] | None = None
    """In an object store: which worker should take each file's tasks, since it has a copy."""

    def homes_of(self, indices: Iterable[int]) -> list[int] | None:
        return self.homes and [self.homes[index] for index in indices]

    def file(self, index: int) -> Location:
        return self.folder / f"{index}.arrow"

    def index_of(self, row: int) -> int:
        return bisect_right(self.bounds, row, hi=len(self.bounds) - 1) - 1

    def read(self, start: int, end: int) -> pa.Table:
        parts = []
        for index in range(self.index_of(start), self.index_of(max(start, end - 1)) + 1):
            first, last = self.bounds[index], self.bounds[index + 1]
            parts.append(read_rows(self.file(index), max(start, first) - first, min(end, last) - first))
        return pa.concat_tables(parts)

    def logs(self, streams: Sequence[Stream]) -> Iterator[EventLog]:
        """Of whole streams that lie in one file."""
        first = streams[0].first_row
        cases = self.read(first, streams[-1].first_row + streams[-1].n_cases)
        if len(cases) > sum(stream.n_cases for stream in streams):  # Some are set aside.
            cases = pa.concat_tables(cases.slice(each.first_row - first, each.n_cases) for each in streams)
        sizes = [stream.n_cases for stream in streams]
        logs = to_logs(
            cases, sizes, self.activities, self.view, lambda i, *rest: self._named(streams[i], *rest)
        )
        for stream, log in zip(streams, logs, strict=True):
            yield without_repeats(log) if stream.drops_repeats else log

    def slice(self, stream: Stream, span: Span) -> EventLog:
        cases = self.read(stream.first_row + span.start, stream.first_row + span.end)
        log = to_log(cases, self.activities, self.view, partial(self._named, stream))
        log = replace(log.narrowed(np.array(stream.activities, np.int64)), first_position=span.start)
        return without_repeats(log) if stream.drops_repeats else log

    def _named(self, stream: Stream, name: str, hashes: Ragged) -> Attribute:
        return Attribute.named(hashes, stream.attribute_names[name] or (), name == self.resource)


class _StagedLayout(BaseModel, defer_build=True):
    folder: str
    activities: tuple[str, ...]
    has_times: bool
    view: View
    bounds: list[int]
    has_begins: bool
    resource: str | None
    homes: list[int] | None
    streams: list[Stream]


class Manifest(BaseModel, defer_build=True):
    audit: str
    source: str
    """Without credentials."""
    as_of: datetime | None
    content_hash: str | None
    """Tells apart the runs of a log without times."""
    for_check: bool
    read: PartitionSettings
    n_rows: int
    n_rejected: int
    n_left_out: int
    n_events: int
    n_cases: int
    unread_columns: tuple[str, ...] = ()
    """Those that could have been watched."""
    templates: tuple[str, ...] = ()
    """Of messages: those that were known, then the new ones."""
    why_empty: str | None = None
    settings: dict[str, Any] = {}
    timings: dict[str, float] = {}


class _Record(BaseModel, defer_build=True):
    """Written last by a stage, so it also says that the stage's results are whole."""

    settings: dict[str, Any]
    seconds: float


def new_staging(out: Location) -> Location:
    return out / "_staging" / uuid4().hex


@dataclass(frozen=True)
class Staging:
    location: Location

    @cached_property
    def manifest(self) -> Manifest:
        manifest = Manifest.model_validate_json(self._read("manifest.json"))
        for stage, record in self._records().items():
            manifest.settings |= record.settings
            manifest.timings[stage] = record.seconds
        return manifest

    @cached_property
    def partitions(self) -> Partitions:
        facts = {name: value for name, value in self._layout if name not in ("folder", "streams")}
        return Partitions(self.location / "partition" / self._layout.folder, **facts)

    @cached_property
    def streams(self) -> dict[str, Stream]:
        return {stream.name: stream for stream in self._layout.streams}

    def require_cases(self) -> None:
        if not self.streams:
            raise InputError(self.manifest.why_empty)

    def regime_log(self, stream: str, span: Span) -> EventLog:
        return self.partitions.slice(self.streams[stream], span)

    def describe(self, manifest: Manifest, partitions: Partitions, streams: list[Stream]) -> None:
        layout = _StagedLayout.model_validate(
            vars(partitions) | {"folder": partitions.folder.name, "streams": streams}
        )
        (self.location / "layout.json").write_bytes(layout.model_dump_json().encode())
        (self.location / "manifest.json").write_bytes(manifest.model_dump_json().encode())

    @contextmanager
    def stage(self, name: str, settings: Settings) -> Iterator[StageOutput]:
        """Discard what an earlier attempt left, and record the stage once it has succeeded."""
        started = perf_counter()
        folder = self.location / name
        if folder.children():
            folder.remove_folder()
        yield StageOutput(folder)
        pa.default_memory_pool().release_unused()  # Or what one stage freed adds to the next one's peak.
        record = _Record(settings=settings.model_dump(mode="json"), seconds=perf_counter() - started)
        (folder / _RECORD).write_bytes(record.model_dump_json().encode())
        for outdated in ("_files", "_bundles"):
            vars(self).pop(outdated, None)

    def restart(self, settings: Settings) -> AbstractContextManager[StageOutput]:
        """The first stage. What later stages found in an earlier attempt's log no longer holds."""
        for folder in self.location.children():
            if folder.name in STAGES:
                folder.remove_folder()
        return self.stage(STAGES[0], settings)

    def table(self, name: str) -> pa.Table:
        """A result table, from the last stage that wrote it. Any stage may add to `faults`."""
        parts: list[pa.Table] = []
        for files in reversed(self._files.values()):
            is_wanted = name == "faults" or not parts
            holders = [f for f in files if name in _tables_in(f) and (is_wanted or SET_ASIDE in f.name)]
            parts = [self._bundle(file)[_tables_in(file).index(name)] for file in holders] + parts
        return pa.concat_tables(parts) if parts else TABLES[name].schema.empty_table()

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        """A table that may be huge, and that was therefore written to files of its own."""
        for files in self._files.values():
            for file in files:
                if _tables_in(file) == [name]:
                    yield from read_batches(file)

    def _bundle(self, file: Location) -> list[pa.Table]:
        if file.path not in self._bundles:
            self._bundles[file.path] = read_tables(file)
        return self._bundles[file.path]

    @cached_property
    def _bundles(self) -> dict[str, list[pa.Table]]:
        return {}

    @cached_property
    def _files(self) -> dict[str, list[Location]]:
        """By stage that has succeeded, from one listing."""
        selector = fs.FileSelector(self.location.path, allow_not_found=True, recursive=True)
        files: dict[str, list[Location]] = {stage: [] for stage in STAGES}
        for path in sorted(info.path for info in self.location.filesystem.get_file_info(selector)):
            stage, _, name = path.removeprefix(f"{self.location.path}/").partition("/")
            if stage in files and name:
                files[stage].append(self.location / stage / name)
        return {stage: own for stage, own in files.items() if any(file.name == _RECORD for file in own)}

    @cached_property
    def _layout(self) -> _StagedLayout:
        return _StagedLayout.model_validate_json(self._read("layout.json"))

    def _records(self) -> dict[str, _Record]:
        return {stage: _Record.model_validate_json(self._read(f"{stage}/{_RECORD}")) for stage in self._files}

    def _read(self, name: str) -> bytes:
        try:
            return (self.location / name).read_bytes()
        except FileNotFoundError:
            raise DriftTasksError(
                f"There is no staged log at {self.location}: it was published and removed, or this machine "
                "does not share the folder. Run the audit again from its partition step."
            ) from None


@dataclass(frozen=True)
class StageOutput:
    """Where one stage puts its rows."""

    folder: Location

    def write(self, table: str, rows: pa.Table, first_row: int = 0) -> None:
        self.write_all({table: rows}, first_row)

    def write_all(self, tables: Mapping[str, pa.Table], first_row: int = 0, label: str = "") -> None:
        """One file, named by its first case so that the parts are read back in stream order."""
        if tables:
            file = self.folder / f"{first_row:015}{label}.{'.'.join(tables)}{_TABLES}"
            write_tables(file, [TABLES[name].conform(rows) for name, rows in tables.items()])


def _tables_in(file: Location) -> list[str]:
    return file.name.split(".")[1:-1] if file.name.endswith(_TABLES) else []

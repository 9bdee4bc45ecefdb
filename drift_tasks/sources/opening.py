"""From what a user names to a `Source`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import traces, xes
from drift_tasks.sources.dispatch import readers_of, table_reader
from drift_tasks.sources.files import File
from drift_tasks.sources.headings import header_score
from drift_tasks.sources.joining import joined_source, share_columns
from drift_tasks.sources.listing import find_files, fixed_parts
from drift_tasks.sources.memory import MemoryReader, frame_to_table
from drift_tasks.sources.presets import with_preset
from drift_tasks.sources.preview import Preview, quoting
from drift_tasks.sources.settling import settle
from drift_tasks.sources.source import HiveReader, Source

_COMPANIONS = ("labels", "md")
_REQUESTS_AT_ONCE = 16
_RAW_FORMATS = {"syslog", "access", "cloudtrail", "pattern"}
_OWN_KEYS = {"xes": (xes.CASE,), "tab": (traces.CASE,)}


class _Opened(NamedTuple):
    preview: Preview
    settings: ReadSettings
    settled: Callable[[ReadSettings], Source]


def open_source(source: Any, settings: ReadSettings, by: str | None = None) -> Source:
    """Resolve a path, URI, database, table in memory, or a list of those, from its first rows."""
    settings = with_preset(settings.only(ReadSettings))
    places = source if isinstance(source, list | tuple) else [source]
    if not places:
        raise InputError("The list of sources is empty. Give at least one.")
    tables = [name.strip() for name in settings.table.split(",")] if settings.table else [None]
    if len(places) * len(tables) > 1:
        # One table cannot tell whether a case is active in another.
        settings = settings.model_copy(update={"lookback": None})
    opened = [
        _open(place, settings.model_copy(update={"table": table}), by) for place in places for table in tables
    ]
    if len(opened) == 1:
        return opened[0].settled(opened[0].settings)
    shares = share_columns([one.preview for one in opened], settings)
    return joined_source(
        [one.settled(one.settings.model_copy(update=own)) for one, own in zip(opened, shares, strict=True)]
    )


def _open(source: Any, settings: ReadSettings, by: str | None) -> _Opened:
    if table := table_reader(source, settings, by):
        return _open_table(table, settings, by)
    if isinstance(source, str | os.PathLike | Location):
        return _open_files(Location.of(source), settings, by)
    _refuse_table(settings)
    readers = tuple(MemoryReader.cut(_to_table(source)))
    preview = Preview.of(readers, settings)
    return _Opened(
        preview, settings, lambda own: Source("table", "the table", readers, settle(preview, own, by))
    )


def _refuse_table(settings: ReadSettings) -> None:
    if settings.table or settings.query:
        raise InputError(
            "`table` and `query` need a database URL as the source, such as postgresql://host/db."
        )


def _to_table(source: Any) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return frame_to_table(source)
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):  # A lazy frame of Polars.
        return pa.table(source.collect())
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    raise InputError(
        f"Cannot read this {type(source).__name__} as a source. Give a path, a URI, a database URL, "
        "an Arrow table, a pandas or Polars frame, or a list of those."
    )


def _open_table(reader: Any, settings: ReadSettings, by: str | None) -> _Opened:
    """A table has no order of rows, and may apply the time bounds itself."""
    preview = Preview([reader], reader, reader.sample(), is_costly=True)

    def settled(own: ReadSettings) -> Source:
        interpretation = settle(preview, own, by)
        columns = interpretation.columns
        table = reader.within_bounds(columns) if columns.allows_bounds else reader
        is_bounded = table.bounds is not None
        return Source(
            reader.name, str(reader), (table,), interpretation, is_ordered=False, bounded=is_bounded
        )

    return _Opened(preview, settings, settled)


def _open_files(location: Location, settings: ReadSettings, by: str | None) -> _Opened:
    files = find_files(location)
    if files[0].relative_path:
        name = fixed_parts(location)[-1]
        files = [file for file in files if not _is_beside_the_log(file)] or files
    else:
        name = location.name.rsplit(".", bool(files[0].codec) + bool(files[0].suffix))[0]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        each = map if location.is_local else threads.map
        found = list(each(partial(readers_of, settings=settings), files))
    formats = [kind for kind, _ in found]
    readers = [
        HiveReader(reader, file) if file.partition else reader
        for file, (_, own) in zip(files, found, strict=True)
        for reader in own
    ]
    if settings.query or set(formats) != {"xlsx"}:
        _refuse_table(settings)
    if settings.labels and formats != ["tab"]:
        raise InputError(f"`labels` goes with a single .tab file, which {location} is not. Leave it out.")
    preview = Preview.of(readers, settings)
    if formats[0] == "xes":
        settings = xes.with_standard_keys(settings, preview.sample)

    def settled(own: ReadSettings) -> Source:
        lacks_header = formats[0] in ("csv", "tsv") and not header_score(list(preview.sample.columns), own)
        with quoting(preview.reader) if lacks_header else nullcontext():
            interpretation = settle(preview, own, by)
        contiguous = all(_OWN_KEYS.get(kind) == interpretation.columns.keys for kind in formats)
        # Just after its rotation, a raw log is empty.
        may_be_quiet = own.as_of is not None and set(formats) <= _RAW_FORMATS
        return Source(
            name or "log",
            str(location),
            tuple(readers),
            interpretation,
            bounded=may_be_quiet,
            has_contiguous_cases=contiguous,
        )

    return _Opened(preview, settings, settled)


def _is_beside_the_log(file: File) -> bool:
    return file.suffix in _COMPANIONS or (not file.size and file.suffix not in ("parquet", "xes"))

"""From what a user names to a `Source`: its readers, its columns and the spelling of its times."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import traces, xes
from drift_tasks.sources.attributes import Watched
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.delimited import DelimitedReader
from drift_tasks.sources.events import Interpretation, read_sequence
from drift_tasks.sources.files import File, find_files, fixed_parts
from drift_tasks.sources.headings import find_column
from drift_tasks.sources.jsonlines import JsonLinesReader
from drift_tasks.sources.limits import refuse_free_text
from drift_tasks.sources.memory import MemoryReader, frame_to_table
from drift_tasks.sources.parquet import ParquetReader, is_parquet
from drift_tasks.sources.rows import SAMPLE_ROWS, Reader, Rows
from drift_tasks.sources.source import HiveReader, Source
from drift_tasks.sources.times import TimeReader
from drift_tasks.sources.vectors import as_text, filled

_TEXT_READERS: dict[str, type[DelimitedReader | JsonLinesReader | xes.XesReader]] = {
    **dict.fromkeys(("csv", "tsv", "txt"), DelimitedReader),
    **dict.fromkeys(("jsonl", "ndjson", "json"), JsonLinesReader),
    **dict.fromkeys(("xes", "xml"), xes.XesReader),
}
_LOOKAHEAD_ROWS = 20_000
_COMPANIONS = ("labels", "md")
_DATABASE_URL = re.compile(r"(?!(s3|gs|gcs|abfss?|hdfs|file|https?)://)[\w+]+://")


def open_source(source: Any, settings: ReadSettings, by: str | None = None) -> Source:
    """Resolve a path, URI, database URL, `Location`, Arrow table or pandas frame from its first rows."""
    settings = settings.only(ReadSettings)
    if isinstance(source, str) and _DATABASE_URL.match(source):
        return _open_database(source, settings, by)
    if settings.table or settings.query:
        raise InputError(
            "`table` and `query` need a database URL as the source, such as postgresql://host/db."
        )
    if isinstance(source, str | os.PathLike | Location):
        return _open_files(Location.of(source), settings, by)
    readers = tuple(MemoryReader.cut(_to_table(source)))
    return Source("table", "the table", readers, _interpret(readers, settings, by))


def _to_table(source: Any) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return frame_to_table(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    raise InputError(
        f"Cannot read this {type(source).__name__} as a source. Give a path, a URI, a database URL, "
        "an Arrow table or a pandas frame."
    )


def _open_database(url: str, settings: ReadSettings, by: str | None) -> Source:
    from drift_tasks.sources.sql import SqlReader  # SQLAlchemy is slow to import.

    reader = SqlReader.of(url, settings)
    sample = reader.sample()
    reader = replace(
        reader, schema=pa.schema([(name, values.type) for name, values in sample.columns.items()])
    )
    interpretation = _interpret([reader], settings, by, sample)
    reader = reader.within_bounds(interpretation.columns)
    bounded = reader.bounds is not None
    return Source(reader.name, str(reader), (reader,), interpretation, is_ordered=False, bounded=bounded)


def _open_files(location: Location, settings: ReadSettings, by: str | None) -> Source:
    files = find_files(location)
    if files[0].relative_path:
        name = fixed_parts(location)[-1]
        files = [file for file in files if not _is_beside_the_log(file)] or files
    else:
        name = location.name.rsplit(".", bool(files[0].codec) + bool(files[0].suffix))[0]
    if settings.labels and [file.suffix for file in files] != ["tab"]:
        raise InputError(f"`labels` goes with a single .tab file, which {location} is not. Leave it out.")
    readers = tuple(
        HiveReader(reader, file) if file.partition else reader
        for file in files
        for reader in _readers(file, settings)
    )
    interpretation = _interpret(readers, settings, by)
    own_keys = {xes.XesReader: (xes.CASE,), traces.TracesReader: (traces.CASE,)}
    contiguous = all(own_keys.get(_format_of(reader)) == interpretation.columns.keys for reader in readers)
    return Source(name or "log", str(location), readers, interpretation, has_contiguous_cases=contiguous)


def _format_of(reader: Reader) -> type:
    return type(reader.reader if isinstance(reader, HiveReader) else reader)


def _is_beside_the_log(file: File) -> bool:
    return file.suffix in _COMPANIONS or (not file.size and file.suffix not in ("parquet", "xes"))


def _readers(file: File, settings: ReadSettings) -> Sequence[Reader]:
    if file.suffix == "tab":
        labels = find_files(Location.of(settings.labels))[0] if settings.labels else None
        return [traces.TracesReader(file, settings, labels)]
    if file.suffix in _TEXT_READERS:
        return [_TEXT_READERS[file.suffix](file, settings)]
    if file.suffix == "parquet" or is_parquet(file):
        return ParquetReader.cut(file)
    raise InputError(
        f"Cannot tell the format of {file}. Its name must end in .parquet, .csv, .tsv, .jsonl, .xes or .tab, "
        "before any suffix of compression. To leave files of a folder out, give a glob such as folder/*.csv."
    )


def _interpret(
    readers: Sequence[Reader], settings: ReadSettings, by: str | None, sample: Rows | None = None
) -> Interpretation:
    # A database's sample is all that is read of it beforehand, since a scan may be billed.
    rereadable = readers if sample is None else ()
    reader, sample = (readers[0], sample) if sample is not None else _first_sample(readers)
    if not sample.columns:
        raise InputError(f"{reader} is empty: it has no events. Check that the right log was exported.")
    is_xes = _format_of(reader) is xes.XesReader
    named = xes.with_standard_keys(settings, sample) if is_xes else settings
    columns = Columns.recognise(sample, named, by, reader)
    activities = as_text(sample.columns[columns.activity]).drop_null()
    refuse_free_text(activities.unique().to_pylist(), len(activities), reader)
    times = TimeReader()
    if columns.time:
        where = f"The column {columns.time!r} of {reader}"
        times = TimeReader.settle(
            sample.columns[columns.time], _whole_column(readers, columns.time), settings, where
        )
    lookahead = partial(_later_values, rereadable, sample)
    watched = Watched.choose(sample, columns.selection(), settings, lookahead, reader)
    begins = _settle_begins(sample, columns.begin, times, settings, reader) if columns.begin else None
    columns = columns if begins else replace(columns, begin=None)
    return Interpretation(columns, times, _has_whole_sequence(sample, columns), settings, watched, begins)


def _settle_begins(
    sample: Rows, name: str, ends: TimeReader, settings: ReadSettings, where: object
) -> TimeReader | None:
    """Starts are spelled as the completions are, or else in a way of their own that leaves no doubt."""
    values = sample.columns[name]
    for reader in (ends, TimeReader(settings.timezone)):
        begins = reader.read(values)
        if 2 * np.count_nonzero(begins.is_read) >= len(filled(values)) and not pa.types.is_time(values.type):
            return reader
    if settings.start_timestamp:
        raise InputError(
            f"Cannot read the column {name!r} of {where} as times. Write them as the events' times are."
        )
    return None


def _later_values(readers: Sequence[Reader], sample: Rows, blank: Sequence[str]) -> dict[str, pa.Array]:
    """The first values of columns that the sample leaves blank, or lacks as XES and JSON may."""
    found: dict[str, pa.Array] = {}

    def is_open(name: str) -> bool:
        return name not in found and (name in blank or name not in sample.columns)

    def select(names: Sequence[str]) -> dict[str, bool]:
        return dict.fromkeys([names[0], *filter(is_open, names)], False) if names else {}

    n_rows = 0
    for rows in (rows for reader in readers for rows in reader.read(select)):
        for name in filter(is_open, rows.columns):
            if len(values := filled(rows.columns[name])):
                found[name] = values[:SAMPLE_ROWS]
        if (n_rows := n_rows + len(rows)) >= _LOOKAHEAD_ROWS:
            break
    return found


def _first_sample(readers: Sequence[Reader]) -> tuple[Reader, Rows]:
    """Of the first file that has rows, since jobs that write a folder often leave some without."""
    for reader in readers:
        if len(sample := reader.sample()):
            break
    return reader, sample


def _whole_column(readers: Sequence[Reader], name: str) -> Iterator[pa.Array]:
    def select(names: Sequence[str]) -> dict[str, bool]:
        return {find_column(name, names, reader): False}

    for reader in readers:
        for rows in reader.read(select):
            yield rows.columns[find_column(name, list(rows.columns), reader)]


def _has_whole_sequence(sample: Rows, columns: Columns) -> bool:
    if columns.sequence is None:
        return True
    values = sample.columns[columns.sequence]
    n_whole, n_decimal = (read_sequence(values, whole)[1].sum() for whole in (True, False))
    return not pa.types.is_floating(values.type) and bool(n_whole >= n_decimal)

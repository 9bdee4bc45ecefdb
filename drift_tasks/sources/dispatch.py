"""Which reader a file or a table gets."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.access import AccessReader
from drift_tasks.sources.delimited import DelimitedReader
from drift_tasks.sources.files import File
from drift_tasks.sources.jsonlines import JsonLinesReader
from drift_tasks.sources.lakes import LakeReader
from drift_tasks.sources.listing import find_files
from drift_tasks.sources.parquet import ParquetReader, is_parquet
from drift_tasks.sources.records import DocumentReader
from drift_tasks.sources.rows import Reader
from drift_tasks.sources.sheets import SheetReader
from drift_tasks.sources.stretches import STRETCH_BYTES, Stretch
from drift_tasks.sources.syslog import SyslogReader
from drift_tasks.sources.textlines import LineReader
from drift_tasks.sources.traces import TracesReader
from drift_tasks.sources.xes import XesReader
from drift_tasks.sources.zeek import ZeekReader

if TYPE_CHECKING:
    from drift_tasks.sources.sql import SqlReader

_DATABASE_URL = re.compile(r"(?!(s3|gs|gcs|abfss?|hdfs|file|https?)://)[\w+]+://")
_SYNONYMS = {
    "txt": "csv",
    "ndjson": "jsonl",
    "json": "jsonl",
    "xml": "xes",
    **dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx"),
}


def _traces(file: File, settings: ReadSettings) -> list[TracesReader]:
    labels = find_files(Location.of(settings.labels))[0] if settings.labels else None
    return [TracesReader(Stretch(file), settings, labels)]


def _json(file: File, settings: ReadSettings) -> Sequence[Reader]:
    is_document = _beginning(file, settings).startswith("[")
    return (DocumentReader if is_document else JsonLinesReader).cut(file, settings)


def _cloudtrail(file: File, settings: ReadSettings) -> Sequence[Reader]:
    is_large = file.plain_size > STRETCH_BYTES
    has_lines = is_large and not re.match(r'\[|\{\s*"(Records|Events)"', _beginning(file, settings))
    return (JsonLinesReader if has_lines else DocumentReader).cut(file, settings)


def _zeek(file: File, settings: ReadSettings) -> Sequence[Reader]:
    return (JsonLinesReader if _beginning(file, settings).startswith("{") else ZeekReader).cut(file, settings)


def _beginning(file: File, settings: ReadSettings) -> str:
    with file.open_text(settings.encoding) as text:
        return text.read(100).lstrip("\ufeff \t\n")


_READERS: dict[str, Callable[[File, ReadSettings], Sequence[Reader]]] = {
    "parquet": lambda file, _: ParquetReader.cut(file),
    "csv": DelimitedReader.cut,
    "tsv": DelimitedReader.cut,
    "jsonl": _json,
    "xes": XesReader.cut,
    "tab": _traces,
    "xlsx": SheetReader.cut,
    "syslog": SyslogReader.cut,
    "access": AccessReader.cut,
    "cloudtrail": _cloudtrail,
    "zeek": _zeek,
}


def _format_of(file: File, settings: ReadSettings) -> str:
    if settings.pattern:
        return "pattern"
    if (name := settings.format or _SYNONYMS.get(file.suffix, file.suffix)) in _READERS:
        return name
    if is_parquet(file):
        return "parquet"
    raise InputError(
        f"Cannot tell the format of {file}. Name it with `format`: one of {', '.join(_READERS)}. Other text "
        "needs a `pattern`. To leave files of a folder out, give a glob such as folder/*.csv."
    )


def readers_of(file: File, settings: ReadSettings) -> tuple[str, Sequence[Reader]]:
    """With the name of their format."""
    with file.quoting():
        name = _format_of(file, settings)
        return name, _READERS.get(name, LineReader.cut)(file, settings)


def table_reader(source: Any, settings: ReadSettings, by: str | None) -> SqlReader | LakeReader | None:
    """None unless the source is the table of a database or a lake."""
    is_url = isinstance(source, str) and _DATABASE_URL.match(source)
    if not is_url and type(source).__module__.partition(".")[0] != "sqlalchemy":
        if not isinstance(source, str | os.PathLike | Location):
            return LakeReader.of(source, settings)
        location = Location.of(source)
        if not (location.is_local and location.name.lower().endswith((".duckdb", ".ddb"))):
            return LakeReader.of(location, settings)
        source = Path(location.path)
    from drift_tasks.sources.sql import SqlReader  # SQLAlchemy is slow to import.

    return SqlReader.of(source, settings, by)

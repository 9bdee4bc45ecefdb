"""Which reader a file gets."""

from collections.abc import Callable, Sequence

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.delimited import DelimitedReader
from drift_tasks.sources.files import File, find_files
from drift_tasks.sources.jsonlines import JsonLinesReader
from drift_tasks.sources.parquet import ParquetReader, is_parquet
from drift_tasks.sources.rows import Reader
from drift_tasks.sources.sheets import SheetReader
from drift_tasks.sources.traces import TracesReader
from drift_tasks.sources.xes import XesReader

_SYNONYMS = {
    "txt": "csv",
    "ndjson": "jsonl",
    "json": "jsonl",
    "xml": "xes",
    **dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx"),
}


def _traces(file: File, settings: ReadSettings) -> list[TracesReader]:
    labels = find_files(Location.of(settings.labels))[0] if settings.labels else None
    return [TracesReader(file, settings, labels)]


_READERS: dict[str, Callable[[File, ReadSettings], Sequence[Reader]]] = {
    "parquet": lambda file, _: ParquetReader.cut(file),
    "csv": DelimitedReader.cut,
    "tsv": DelimitedReader.cut,
    "jsonl": JsonLinesReader.cut,
    "xes": XesReader.cut,
    "tab": _traces,
    "xlsx": SheetReader.cut,
}


def format_of(file: File, settings: ReadSettings) -> str:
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


def readers_of(file: File, settings: ReadSettings) -> Sequence[Reader]:
    return _READERS[format_of(file, settings)](file, settings)

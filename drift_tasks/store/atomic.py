"""Steps on single files that are safe to cut short, on disk and in object stores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import reader_of

_REQUESTS_AT_ONCE = 16


class DamagedFileError(InputError):
    """A file in the output folder is not as it was written."""


def parsed[Content](file: Location, parse: Callable[[bytes], Content], remedy: str = "") -> Content:
    """`remedy` says what deleting a damaged file would cost."""
    data = file.read_bytes()  # One request, so that a file replaced meanwhile is never half old and half new.
    try:
        return parse(data)
    except InputError:
        raise
    except ValueError, OSError:
        message = f"{file} is damaged. Restore it from a backup, or delete it. {remedy}"
        raise DamagedFileError(message.rstrip()) from None


def to_parquet(table: pa.Table, more: Iterable[pa.Table] = ()) -> bytes:
    """The `more` rows that follow need not be in memory together."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd") as writer:
        for part in chain([table], more):
            writer.write_table(part)
    return bytes(sink.getvalue())


def read_parquet(file: Location, columns: list[str] | None = None, remedy: str = "") -> pa.Table:
    return parsed(file, lambda data: pq.ParquetFile(reader_of(data)).read(columns), remedy)


def write_durably(file: Location, data: bytes) -> None:
    file.write_bytes(data)
    if file.is_local:  # Otherwise a power cut could leave the file empty after its rename.
        with Path(file.path).open("rb") as written:
            os.fsync(written.fileno())


def for_each[Item, Content](
    place: Location, step: Callable[[Item], Content], items: Iterable[Item]
) -> list[Content]:
    """Side by side in an object store, where each request waits for its answer."""
    if place.is_local:
        return list(map(step, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(step, items))


def remove(place: Location) -> None:
    """Remove a file or a folder, if it is there."""
    with suppress(FileNotFoundError):
        if place.filesystem.get_file_info(place.path).is_file:
            place.filesystem.delete_file(place.path)
        else:
            place.remove_folder()


def list_files(folder: Location, *, recursive: bool = False) -> list[fs.FileInfo]:
    selector = fs.FileSelector(folder.path, allow_not_found=True, recursive=recursive)
    return [info for info in folder.filesystem.get_file_info(selector) if info.is_file]

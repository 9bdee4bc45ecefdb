"""Steps on single files that are safe to cut short, on disk and in object stores."""

import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from drift_tasks.location import Location
from drift_tasks.log.arrays import reader_of


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())


def read_parquet(file: Location, columns: list[str] | None = None) -> pa.Table:
    # One request, so that a file replaced meanwhile is never read half old and half new.
    return pq.ParquetFile(reader_of(file.read_bytes())).read(columns)


def write_durably(file: Location, data: bytes) -> None:
    file.write_bytes(data)
    if file.is_local:  # Otherwise a power cut could leave the file empty after its rename.
        with Path(file.path).open("rb") as written:
            os.fsync(written.fileno())


def write_atomically(file: Location, data: bytes) -> None:
    draft = file.parent / f"{file.name}.draft"
    write_durably(draft, data)
    move(draft, file)


def move(source: Location, target: Location) -> None:
    """Readers see the old target or the new one. An object store may keep the source if this is cut short."""
    target.parent.make_folder()
    source.filesystem.move(source.path, target.path)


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

"""Staged Arrow files. From an object store, each comes with one request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.pipeline.shuffle.copies import content_of

_BATCH_ROWS = 100_000
_READ_BYTES = 32 << 20


def write_rows(location: Location, table: pa.Table, is_read_often: bool = False) -> None:
    with _sink(location, is_read_often) as sink:
        _append(sink, table)


def write_tables(location: Location, tables: Sequence[pa.Table]) -> None:
    with _sink(location) as sink:
        for table in tables:
            _append(sink, table, _BATCH_ROWS)


def read_rows(location: Location, start: int, end: int) -> pa.Table:
    """Of a file that is read often and never changes."""
    if location.is_local:
        with pa.memory_map(location.path) as file:
            content = file.read_buffer()
    else:
        content = content_of(location)
    return pa.ipc.open_stream(content).read_all().slice(start, end - start)


def read_all(location: Location) -> pa.Table:
    return read_tables(location)[0]


def read_tables(location: Location) -> list[pa.Table]:
    """Not mapped, since NFS cannot remove a folder while a file in it is."""
    with location.filesystem.open_input_file(location.path) as file:
        source, tables = pa.BufferReader(file.read_buffer()), []
    while source.tell() < source.size():
        tables.append(pa.ipc.open_stream(source).read_all())
    return tables


def read_batches(location: Location) -> Iterator[pa.RecordBatch]:
    """Of a file with one table, which need not fit in memory."""
    with location.filesystem.open_input_stream(location.path, None, _READ_BYTES) as stream:
        yield from pa.ipc.open_stream(stream)


def _append(sink: pa.NativeFile, table: pa.Table, batch_rows: int | None = None) -> None:
    """Each small chunk would cost its own header, and combining all at once a copy of the table."""
    with pa.ipc.new_stream(sink, table.schema) as writer:
        for start in range(0, len(table), batch_rows or len(table) or 1):
            writer.write_table(table.slice(start, batch_rows).combine_chunks())


@contextmanager
def _sink(location: Location, keeps_copy: bool = False) -> Iterator[pa.NativeFile]:
    location.parent.make_folder()
    if location.is_local or not keeps_copy:
        with location.filesystem.open_output_stream(location.path) as stream:
            yield stream
        return
    yield (buffer := pa.BufferOutputStream())
    content = buffer.getvalue()
    with _sink(location) as stream:
        stream.write(content)
    content_of(location, content)

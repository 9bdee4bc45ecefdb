"""Arrow files from which any range of rows is read without the rest."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from drift_tasks.location import Location

_BATCH_ROWS = 16_384


@contextmanager
def open_writer(location: Location, schema: pa.Schema) -> Iterator[pa.ipc.RecordBatchFileWriter]:
    location.parent.make_folder()
    with (
        location.filesystem.open_output_stream(location.path) as stream,
        pa.ipc.new_file(stream, schema) as writer,
    ):
        yield writer


def open_reader(location: Location) -> pa.ipc.RecordBatchFileReader:
    if location.is_local:
        return pa.ipc.open_file(pa.memory_map(location.path))
    return pa.ipc.open_file(location.filesystem.open_input_file(location.path))


def write_rows(location: Location, table: pa.Table) -> None:
    with open_writer(location, table.schema) as writer:
        writer.write_table(table.combine_chunks(), _BATCH_ROWS)


def read_rows(location: Location, start: int, end: int) -> pa.Table:
    reader = open_reader(location)
    first = start // _BATCH_ROWS
    batches = [reader.get_batch(index) for index in range(first, -(-end // _BATCH_ROWS))]
    return pa.Table.from_batches(batches, reader.schema).slice(start - first * _BATCH_ROWS, end - start)


def read_all(location: Location) -> pa.Table:
    return open_reader(location).read_all()

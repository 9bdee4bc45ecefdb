"""Rows that one task leaves for others, of which any run is read with one request."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, offsets_of
from drift_tasks.pipeline.shuffle.copies import mapped

_DOWNLOADS_AT_ONCE = 8
_DOWNLOAD_BYTES = 16 << 20


@dataclass(frozen=True)
class Parcel:
    """Record batches end to end."""

    store: Location | pa.Buffer | IO[bytes]
    """A file, the bytes themselves, or a task's own copy."""
    schema: pa.Schema
    byte_starts: Ints
    row_starts: Ints

    @classmethod
    def write(cls, file: Location | None, batches: Sequence[pa.RecordBatch]) -> Parcel:
        """Without a file, the rows travel with the parcel."""
        if file is not None:
            file.parent.make_folder()
        schema = batches[0].schema
        # For an empty slice of texts, Arrow would write the offsets of the whole array.
        empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
        sink = pa.BufferOutputStream() if file is None else file.filesystem.open_output_stream(file.path)
        with sink, pa.ipc.new_stream(sink, schema) as writer:
            ends = []
            for batch in (empty, *batches):  # The first brings out the schema.
                writer.write_batch(batch if len(batch) else empty)
                ends.append(sink.tell())
        store = sink.getvalue() if file is None else file
        return cls(store, schema, np.array(ends), offsets_of(np.array(list(map(len, batches)))))

    def batches(self, first: int, end: int) -> Parcel:
        return replace(
            self, byte_starts=self.byte_starts[first : end + 1], row_starts=self.row_starts[first : end + 1]
        )

    def holding(self, start: int, end: int) -> Parcel:
        """The batches that hold these rows."""
        first = int(np.searchsorted(self.row_starts, start, "right")) - 1
        return self.batches(first, int(np.searchsorted(self.row_starts, end)) if end > start else first)

    def rows(self, start: int, end: int) -> pa.Table:
        """A copy, since the system maps megabytes of a file around each byte that is read."""
        parcel = self.holding(start, end)
        batches = parcel.read().slice(start - int(parcel.row_starts[0]), end - start).to_batches()
        return pa.Table.from_batches([pa.concat_batches(batches)] if batches else [], self.schema)

    def batch(self, index: int) -> pa.RecordBatch:
        start, end = self.byte_starts[index : index + 2].tolist()
        return pa.ipc.read_record_batch(self._bytes(start, end - start), self.schema)

    def read(self) -> pa.Table:
        starts = (self.byte_starts - self.byte_starts[0]).tolist()
        data = self._bytes(int(self.byte_starts[0]), starts[-1])
        batches = [pa.ipc.read_record_batch(data.slice(start), self.schema) for start in starts[:-1]]
        return pa.Table.from_batches(batches, self.schema)

    def _bytes(self, start: int, size: int) -> pa.Buffer:
        if not size:
            return pa.py_buffer(b"")
        if isinstance(self.store, pa.Buffer):
            return self.store.slice(start, size)
        if not isinstance(self.store, Location):
            return mapped(self.store).slice(start, size)
        path, is_local = self.store.path, self.store.is_local
        with pa.memory_map(path) if is_local else self.store.filesystem.open_input_file(path) as file:
            file.seek(start)
            return file.read_buffer(size)


@contextmanager
def fetched(parcels: Sequence[Parcel]) -> Iterator[list[Parcel]]:
    """Those in an object store are copied to this machine's disk, to be read bit by bit."""
    sizes = np.array([np.ptp(parcel.byte_starts) * _is_remote(parcel) for parcel in parcels], np.int64)
    if not sizes.any():
        yield list(parcels)
        return
    with TemporaryFile(buffering=0) as copy:
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as threads:
            copied = list(threads.map(partial(_download, copy), parcels, offsets_of(sizes).tolist()))
        yield copied


def _is_remote(parcel: Parcel) -> bool:
    return isinstance(parcel.store, Location) and not parcel.store.is_local


def _download(copy: IO[bytes], parcel: Parcel, to: int) -> Parcel:
    first, end = int(parcel.byte_starts[0]), int(parcel.byte_starts[-1])
    if first == end or not isinstance(parcel.store, Location) or parcel.store.is_local:
        return parcel
    with parcel.store.filesystem.open_input_file(parcel.store.path) as file:
        for start in range(first, end, _DOWNLOAD_BYTES):
            data, at = memoryview(file.read_at(min(_DOWNLOAD_BYTES, end - start), start)), to + start - first
            while data:
                n_written = os.pwrite(copy.fileno(), data, at)
                data, at = data[n_written:], at + n_written
    return replace(parcel, store=copy, byte_starts=parcel.byte_starts - first + to)

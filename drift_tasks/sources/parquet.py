"""Parquet files, cut at row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from drift_tasks.log.arrays import reader_of
from drift_tasks.sources.files import File
from drift_tasks.sources.rows import PIECE_ROWS, SAMPLE_ROWS, Rows, Select, numbered, select_all

_BATCH_ROWS = 1 << 18
"""Small enough for the processor's cache."""


def is_parquet(file: File) -> bool:
    """By content, since Hive and Athena write no suffix, and pandas users write `.parquet.gzip`."""
    with file.open_raw() as stream:
        return bool(stream.read(4) == b"PAR1")


@dataclass(frozen=True)
class ParquetReader:
    file: File
    row_groups: tuple[int, ...]
    first_row: int
    estimated_rows: int

    def __str__(self) -> str:
        return str(self.file)

    @classmethod
    def cut(cls, file: File) -> list[Self]:
        with _open(file) as stream:
            metadata = pq.read_metadata(stream)
        readers, groups, first_row, n_rows = [], [], 1, 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            n_rows += metadata.row_group(group).num_rows
            if n_rows >= PIECE_ROWS * 0.9 or group == metadata.num_row_groups - 1:
                readers.append(cls(file, tuple(groups), first_row, n_rows))
                groups, first_row, n_rows = [], first_row + n_rows, 0
        return readers or [cls(file, (), 1, 0)]

    def sample(self) -> Rows:
        return next(self._read(select_all, SAMPLE_ROWS))

    def read(self, select: Select) -> Iterator[Rows]:
        return self._read(select, _BATCH_ROWS)

    def _read(self, select: Select, batch_rows: int) -> Iterator[Rows]:
        with _open(self.file) as stream:
            footer = pq.ParquetFile(stream)
            names = footer.schema_arrow.names
            selected = {name: is_few for name, is_few in select(names).items() if name in names}
            parquet = pq.ParquetFile(
                stream,
                metadata=footer.metadata,
                read_dictionary=[name for name, is_few in selected.items() if is_few],
                # Spark's INT96 times overflow nanoseconds past 2262, which would hide a year 9999.
                coerce_int96_timestamp_unit="us",
                pre_buffer=False,
                buffer_size=4 << 20,
            )
            batches = (
                parquet.iter_batches(batch_rows, list(self.row_groups), list(selected), use_threads=False)
                if self.estimated_rows
                else [pa.RecordBatch.from_pylist([], footer.schema_arrow)]
            )
            first_row = self.first_row
            for batch in batches:
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield Rows(columns, numbered(f"{self.file}, row", first_row))
                first_row += len(batch)
            if selected and (n_read := first_row - self.first_row) != self.estimated_rows:
                raise OSError(f"{n_read:,} rows were found where its footer counts {self.estimated_rows:,}")


@contextmanager
def _open(file: File) -> Iterator[pa.NativeFile]:
    if file.codec and not is_parquet(file):
        with file.open() as stream:
            yield reader_of(stream.read())  # Parquet is read from its end, which a codec cannot seek.
    else:
        with file.open_raw() as stream:
            yield stream

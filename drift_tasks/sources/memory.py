"""Arrow tables and pandas frames."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Self

import pyarrow as pa

from drift_tasks.sources.rows import (
    BATCH_ROWS,
    PIECE_ROWS,
    SAMPLE_ROWS,
    Rows,
    Select,
    distinct_names,
    numbered,
)


def frame_to_table(frame: Any) -> pa.Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns = [frame.iloc[:, index] for index in range(frame.shape[1])]
    # Objects may mix numbers with text, or zones with none. As text, each value keeps its meaning.
    arrays = [pa.array(column.astype("string") if column.dtype == object else column) for column in columns]
    return pa.table(arrays, names=[str(name) for name in frame.columns])


@dataclass(frozen=True)
class MemoryReader:
    table: pa.Table = field(repr=False)
    first_row: int = 1

    def __str__(self) -> str:
        return "the table"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice would send the buffers of the whole table.
        columns = [
            pa.concat_arrays(column.chunks) if column.chunks else column for column in self.table.columns
        ]
        return MemoryReader, (pa.table(columns, names=self.table.column_names), self.first_row)

    @classmethod
    def cut(cls, table: pa.Table) -> list[Self]:
        table = table.rename_columns(distinct_names(table.column_names))
        return [
            cls(table.slice(start, PIECE_ROWS), start + 1) for start in range(0, len(table) or 1, PIECE_ROWS)
        ]

    @property
    def estimated_rows(self) -> int:
        return len(self.table)

    def digest(self) -> bytes:
        content = sha256()
        for batch in self.table.to_batches(BATCH_ROWS):
            content.update(batch.serialize())
            for column in filter(lambda column: pa.types.is_dictionary(column.type), batch.columns):
                content.update(pa.record_batch([column.dictionary], ["labels"]).serialize())
        return content.digest()

    def sample(self) -> Rows:
        return self._rows(self.table.column_names, 0, SAMPLE_ROWS)

    def read(self, select: Select) -> Iterator[Rows]:
        names = list(select(self.table.column_names))
        return (self._rows(names, start, BATCH_ROWS) for start in range(0, len(self.table), BATCH_ROWS))

    def _rows(self, names: list[str], start: int, n_rows: int) -> Rows:
        columns = {name: self.table[name].slice(start, n_rows).combine_chunks() for name in names}
        return Rows(columns, numbered("row", self.first_row + start))

"""What `LakeReader` needs of a Delta or Iceberg table."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import pyarrow as pa

type Term = tuple[str, str, Any]
"""A column; `<`, `<=`, `>=` or `IS NULL`; and a value."""
type RowFilter = Sequence[Sequence[Term]]
"""A row passes if it meets a term of each group."""


class Snapshot(Protocol):
    schema: pa.Schema

    def count(self, where: RowFilter) -> int:
        """At least the rows that pass."""

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]: ...

"""An Iceberg table, through pyiceberg."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, Self, cast

import pyarrow as pa
from pyiceberg.expressions import AlwaysTrue, GreaterThanOrEqual, IsNull, LessThan, LessThanOrEqual
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable, Table

from drift_tasks.location import Location
from drift_tasks.sources.snapshots import RowFilter

_RELATIONS: dict[str, Any] = {
    "<": LessThan,
    "<=": LessThanOrEqual,
    ">=": GreaterThanOrEqual,
    "IS NULL": IsNull,
}


class IcebergSnapshot:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.schema = table.schema().as_arrow()

    @classmethod
    def at(cls, metadata: Location) -> Self:
        """Without a catalog, and through the location's own file system, which holds the credentials."""
        files, no_catalog = PyArrowFileIO(), cast(Any, None)
        files.fs_by_scheme = lambda *_: metadata.filesystem
        described = FromInputFile.table_metadata(files.new_input(str(metadata)))
        return cls(StaticTable(("events",), described, str(metadata), files, no_catalog))

    def count(self, where: RowFilter) -> int:
        return sum(task.file.record_count for task in self._table.scan(_expression(where)).plan_files())

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]:
        scan = self._table.scan(_expression(where), tuple(names))
        files = ArrowScan(scan.table_metadata, scan.io, scan.projection(), scan.row_filter)
        for task in scan.plan_files():  # One by one, or all files would be read ahead into memory.
            yield from files.to_record_batches([task])


def _expression(where: RowFilter) -> Any:
    groups = (reduce(operator.or_, (_condition(*term) for term in group)) for group in where)
    return reduce(operator.and_, groups, AlwaysTrue())


def _condition(name: str, relation: str, value: Any) -> Any:
    build = _RELATIONS[relation]
    return build(name) if value is None else build(name, value)

"""The current snapshot of a Delta or Iceberg table, through its own library."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from drift_tasks.errors import BoundToProcessError, InputError
from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.bounds import Bounds
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.rows import BATCH_ROWS, SAMPLE_ROWS, Rows, Select, error_class_for, rows_by_value
from drift_tasks.sources.snapshots import RowFilter, Snapshot

_METADATA_FILE = re.compile(r"/metadata/[^/]*\.metadata\.json$")


@dataclass(frozen=True)
class LakeReader:
    address: str
    snapshot: Snapshot = field(repr=False)
    settings: ReadSettings
    bounds: Bounds | None = None

    @classmethod
    def of(cls, source: Any, settings: ReadSettings) -> Self | None:
        """From a table's folder, an Iceberg metadata file, or either library's own table object."""
        if settings.table or settings.query or settings.format:
            return None
        if isinstance(source, Location):
            address = _METADATA_FILE.sub("", str(source))
            with _reading(address):
                snapshot = _snapshot_at(source)
        else:
            address, snapshot = _address_and_snapshot(source)
        if snapshot is None:
            return None
        if settings.order == "file":
            raise InputError(f"Rows of the table {address} have no order, so `order` must be start or end.")
        return cls(address, snapshot, settings)

    def __getstate__(self) -> object:
        raise BoundToProcessError("A snapshot is read where it was opened, by its library's threads.")

    def __str__(self) -> str:
        return self.address

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def estimated_rows(self) -> int:
        with _reading(self):
            return self.snapshot.count(self._period())

    def sample(self) -> Rows:
        empty = {column.name: pa.nulls(0, _plain(column.type)) for column in self.snapshot.schema}
        first = next(self._scan(list(empty), [], SAMPLE_ROWS), empty)
        return rows_by_value(self, {name: values[:SAMPLE_ROWS] for name, values in first.items()})

    def within_bounds(self, columns: Columns) -> Self:
        return replace(self, bounds=Bounds.of(columns, self.snapshot.schema, self.settings, self))

    def read(self, select: Select) -> Iterator[Rows]:
        names = list(select(self.snapshot.schema.names))
        return (rows_by_value(self, batch) for batch in self._batches(names))

    def _moments(self) -> dict[str, Any]:
        if self.bounds is None:
            return {}
        is_date = pa.types.is_date(self.snapshot.schema.field(self.bounds.time).type)
        return {name: moment.date() if is_date else moment for name, moment in self.bounds.moments.items()}

    def _period(self) -> RowFilter:
        """Rows without a time come along, for the gate to see."""
        time, moments = self.bounds.time if self.bounds else "", self._moments()
        ends = [
            (relation, moments[end]) for end, relation in (("since", ">="), ("until", "<=")) if end in moments
        ]
        return [[(time, relation, moment), (time, "IS NULL", None)] for relation, moment in ends]

    def _batches(self, names: list[str]) -> Iterator[dict[str, pa.Array]]:
        """The period's rows, then the earlier ones of each case that reaches into it."""
        moments = self._moments()
        if self.bounds is None or "since" not in moments:
            yield from self._scan(names, self._period())
            return
        key, time, since = self.bounds.keys[0], self.bounds.time, moments["since"]
        kind = _plain(self.snapshot.schema.field(key).type)
        names, found = list(dict.fromkeys([*names, key, time])), []
        for batch in self._scan(names, self._period()):
            links = pc.less_equal(batch[time], pa.scalar(moments["linked"], batch[time].type))
            found.append(batch[key].filter(links).unique())
            yield batch
        if not len(active := pa.chunked_array(found, kind).unique().drop_null()):
            return
        earlier = [[(time, "<", since)]]
        if pa.types.is_integer(kind) or pa.types.is_string(kind):
            # Where ids grow with time, their range spares most files.
            least, most = pc.min_max(active).as_py().values()
            earlier += [[(key, ">=", least)], [(key, "<=", most)]]
        for batch in self._scan(names, earlier):
            is_active = pc.is_in(batch[key], active)
            if is_active.true_count:
                yield {name: values.filter(is_active) for name, values in batch.items()}

    def _scan(
        self, names: Sequence[str], where: RowFilter, n_rows: int = BATCH_ROWS
    ) -> Iterator[dict[str, pa.Array]]:
        """Batches of about `n_rows` rows, since the libraries' own are small."""
        with _reading(self):
            batches = filter(len, self.snapshot.scan(names, where))
            while held := list(islice(batches, 1)):
                while sum(map(len, held)) < n_rows and (batch := next(batches, None)) is not None:
                    held.append(batch)
                yield {
                    name: pa.concat_arrays([b[name].cast(_plain(b[name].type)) for b in held])
                    for name in names
                }


def _snapshot_at(place: Location) -> Snapshot | None:
    """Both libraries are optional and slow to import, so each is loaded only for a table of its own."""
    if _METADATA_FILE.search(str(place)):
        metadata: Location | None = place
    elif place.filesystem.get_file_info(place.path).type != fs.FileType.Directory:
        return None
    elif (place / "_delta_log").exists():
        with _needing("deltalake", "delta", place):
            from drift_tasks.sources.delta import DeltaSnapshot
        return DeltaSnapshot.at(place)
    else:
        metadata = _newest_metadata(place)
    if metadata is None:
        return None
    with _needing("pyiceberg", "iceberg", metadata):
        from drift_tasks.sources.iceberg import IcebergSnapshot
    return IcebergSnapshot.at(metadata)


def _address_and_snapshot(table: Any) -> tuple[str, Snapshot | None]:
    """Of either library's own table object."""
    match type(table).__module__.partition(".")[0]:
        case "deltalake":
            from drift_tasks.sources.delta import DeltaSnapshot

            return table.table_uri.removeprefix("file://").rstrip("/"), DeltaSnapshot(table)
        case "pyiceberg":
            from drift_tasks.sources.iceberg import IcebergSnapshot

            return table.location().removeprefix("file://"), IcebergSnapshot(table)
    return "", None


def _newest_metadata(folder: Location) -> Location | None:
    """Of an Iceberg table: the version that the hint names, or else the highest."""
    if not (folder / "metadata").exists():
        return None
    files = {file.name: file for file in (folder / "metadata").children()}
    versions = {
        name: int(m[1]) for name in files if (m := re.fullmatch(r"v?(\d+)\b.*\.metadata\.json", name))
    }
    if not versions:
        return None
    hint = files["version-hint.text"].read_bytes().decode().strip() if "version-hint.text" in files else ""
    if hint and not hint.isdigit():
        found = [name for name in versions if hint in name]
    else:
        version = int(hint) if hint else max(versions.values())
        found = [name for name in versions if versions[name] == version]
    if len(found) != 1:
        raise InputError(
            f"Cannot tell the current version of the Iceberg table {folder}. Give its metadata file, or "
            "the table that your catalog's `load_table` returns."
        )
    return files[found[0]]


@contextmanager
def _needing(library: str, extra: str, table: Location) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(
            f"{table} is a table that needs {library}. Install this package with the extra `{extra}`."
        ) from None


@contextmanager
def _reading(table: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Both libraries raise errors of many unrelated classes.
        raise error_class_for(error)(
            f"Cannot read {table}: {' '.join(str(error).split())[:300].rstrip('.')}. "
            "Check the path and the access to it."
        ) from None


def _plain(kind: pa.DataType) -> pa.DataType:
    """Batches can be joined only if their types agree, and few of Arrow's functions take views."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_binary_view(kind):
        return pa.binary()
    kind = getattr(kind, "storage_type", kind)  # A UUID.
    return pa.string() if pa.types.is_string_view(kind) or pa.types.is_large_string(kind) else kind

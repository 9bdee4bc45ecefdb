"""The current snapshot of a Delta or Iceberg table, through its own library."""

import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from importlib import import_module
from itertools import islice
from typing import Any, Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import BoundToProcessError, Location, is_passing
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.rows import BATCH_ROWS, SAMPLE_ROWS, Rows, Select, UnreachableError
from drift_tasks.sources.sql_tables import Bounds, rows_by_value

Term = tuple[str, str, Any]
"""A column; `<`, `<=`, `>=` or `IS NULL`; and a value."""
RowFilter = Sequence[Sequence[Term]]
"""A row passes if it meets a term of each group."""

_DELTA_OPTIONS = {
    "access_key": "aws_access_key_id",
    "secret_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "region": "aws_region",
    "account_name": "azure_storage_account_name",
    "account_key": "azure_storage_account_key",
    "sas_token": "azure_storage_sas_key",
    "tenant_id": "azure_storage_tenant_id",
    "client_id": "azure_storage_client_id",
    "client_secret": "azure_storage_client_secret",
}


class _Snapshot(Protocol):
    schema: pa.Schema

    def count(self, where: RowFilter) -> int:
        """At least the rows that pass."""

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]: ...


@dataclass(frozen=True)
class LakeReader:
    address: str
    snapshot: _Snapshot = field(repr=False)
    settings: ReadSettings
    bounds: Bounds | None = None

    @classmethod
    def of(cls, source: Any, settings: ReadSettings) -> Self | None:
        """From a table's folder, an Iceberg metadata file, or either library's own table object."""
        snapshot: _Snapshot
        library = type(source).__module__.partition(".")[0]
        if settings.table or settings.query or settings.format:
            return None
        if isinstance(source, Location):
            address = re.sub(r"/metadata/[^/]*\.metadata\.json$", "", str(source))
            with _reading(address):
                if (
                    address == str(source)
                    and source.filesystem.get_file_info(source.path).type != fs.FileType.Directory
                ):
                    return None
                if (source / "_delta_log").exists():
                    delta = _library("deltalake", "delta", source)
                    snapshot = _Delta(delta.DeltaTable(str(source), storage_options=_delta_options(source)))
                elif metadata := source if address != str(source) else _newest_metadata(source):
                    snapshot = _Iceberg.at(metadata)
                else:
                    return None
        elif library == "deltalake":
            address, snapshot = source.table_uri.removeprefix("file://").rstrip("/"), _Delta(source)
        elif library == "pyiceberg":
            address, snapshot = source.location().removeprefix("file://"), _Iceberg(source)
        else:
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
        names = self.snapshot.schema.names
        empty = {column.name: pa.nulls(0, _plain(column.type)) for column in self.snapshot.schema}
        return rows_by_value(self, next(self._scan(names, [], SAMPLE_ROWS, SAMPLE_ROWS), empty))

    def within_bounds(self, columns: Columns) -> Self:
        return replace(self, bounds=Bounds.of(columns, self.snapshot.schema, self.settings, self))

    def read(self, select: Select) -> Iterator[Rows]:
        names = list(select(self.snapshot.schema.names))
        return (rows_by_value(self, batch) for batch in self._within_bounds(names))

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

    def _within_bounds(self, names: list[str]) -> Iterator[dict[str, pa.Array]]:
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
        self, names: Sequence[str], where: RowFilter, n_rows: int = BATCH_ROWS, most: int | None = None
    ) -> Iterator[dict[str, pa.Array]]:
        """Batches of about `n_rows` rows, since the libraries' own are small."""
        with _reading(self):
            batches = filter(len, self.snapshot.scan(names, where))
            while held := list(islice(batches, 1)):
                while sum(map(len, held)) < n_rows and (batch := next(batches, None)) is not None:
                    held.append(batch)
                yield {
                    name: pa.concat_arrays([b[name].cast(_plain(b[name].type)) for b in held])[:most]
                    for name in names
                }


class _Delta:
    def __init__(self, table: Any) -> None:
        # Unlike the table's Arrow dataset, this engine applies deletion vectors and column mapping.
        self._engine = import_module("deltalake").QueryBuilder().register("events", table)
        self.schema = pa.schema(table.schema().to_arrow())

    def count(self, where: RowFilter) -> int:
        return int(self._select("count(*)", where).read_all()[0][0].as_py())

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]:
        yield from self._select(", ".join(map(_quoted, names)), where)

    def _select(self, columns: str, where: RowFilter) -> pa.RecordBatchReader:
        def term(name: str, relation: str, value: Any) -> str:
            text = value.isoformat() if isinstance(value, datetime) else str(value)
            literal = "" if value is None else text if isinstance(value, int) else _quoted(text, "'")
            return f"{_quoted(name)} {relation} {literal}"

        groups = [f"({' OR '.join(term(*parts) for parts in group)})" for group in where] or ["true"]
        query = f"SELECT {columns} FROM events WHERE {' AND '.join(groups)}"
        return pa.RecordBatchReader.from_stream(self._engine.execute(query))


class _Iceberg:
    def __init__(self, table: Any) -> None:
        self._table = table
        self.schema = table.schema().as_arrow()

    @classmethod
    def at(cls, metadata: Location) -> Self:
        tables = _library("pyiceberg.table", "iceberg", metadata)
        files = import_module("pyiceberg.io.pyarrow").PyArrowFileIO()
        files.fs_by_scheme = lambda *_: metadata.filesystem
        read = import_module("pyiceberg.serializers").FromInputFile.table_metadata
        described = read(files.new_input(str(metadata)))
        return cls(tables.StaticTable(("events",), described, str(metadata), files, None))

    def count(self, where: RowFilter) -> int:
        return sum(task.file.record_count for task in self._table.scan(self._expression(where)).plan_files())

    @staticmethod
    def _expression(where: RowFilter) -> Any:
        build = import_module("pyiceberg.expressions")

        def term(name: str, relation: str, value: Any) -> Any:
            compare = {"<": build.LessThan, "<=": build.LessThanOrEqual, ">=": build.GreaterThanOrEqual}
            return build.IsNull(name) if value is None else compare[relation](name, value)

        groups = (reduce(operator.or_, (term(*parts) for parts in group)) for group in where)
        return reduce(operator.and_, groups, build.AlwaysTrue())

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]:
        scan = self._table.scan(self._expression(where), tuple(names))
        files = import_module("pyiceberg.io.pyarrow").ArrowScan(
            scan.table_metadata, scan.io, scan.projection(), scan.row_filter
        )
        for task in scan.plan_files():  # One by one, or all files would be read ahead into memory.
            yield from files.to_record_batches([task])


def _newest_metadata(folder: Location) -> Location | None:
    """The version that the hint names, or else the highest. Only a catalog can choose between rivals."""
    if not (folder / "metadata").exists():
        return None
    files = {file.name: file for file in (folder / "metadata").children()}
    versions = {
        name: int(m[1]) for name in files if (m := re.fullmatch(r"v?(\d+)\b.*\.metadata\.json", name))
    }
    if not versions:
        return None
    hint = files["version-hint.text"].read_bytes().decode().strip() if "version-hint.text" in files else ""
    version = int(hint) if hint.isdigit() else max(versions.values())
    found = [
        name
        for name in versions
        if (versions[name] == version if hint.isdigit() or not hint else hint in name)
    ]
    if len(found) != 1:
        raise InputError(
            f"Cannot tell the current version of the Iceberg table {folder}. Give its metadata file, or "
            "the table that your catalog's `load_table` returns."
        )
    return files[found[0]]


def _delta_options(table: Location) -> dict[str, str]:
    """Arrow shows a file system's options only to pickle."""
    if table.is_local:
        return {}
    (own,) = table.filesystem.__reduce__()[1]
    options = {theirs: own[name] for name, theirs in _DELTA_OPTIONS.items() if own.get(name)}
    if endpoint := own.get("endpoint_override"):
        options["endpoint"] = endpoint if "://" in endpoint else f"{own['scheme']}://{endpoint}"
    elif not own.get("blob_storage_authority", ".").startswith("."):
        options["endpoint"] = "{blob_storage_scheme}://{blob_storage_authority}/{account_name}".format(**own)
    return options | ({"allow_http": "true"} if options.get("endpoint", "").startswith("http:") else {})


def _library(module: str, extra: str, table: Location) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{table} is a table that needs {module.partition('.')[0]}. "
            f"Install this package with the extra `{extra}`."
        ) from None


@contextmanager
def _reading(table: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Both libraries raise errors of many unrelated classes.
        raise (UnreachableError if is_passing(error) else InputError)(
            f"Cannot read {table}: {' '.join(str(error).split())[:300].rstrip('.')}. "
            "Check the path and the access to it."
        ) from None


def _plain(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_binary_view(kind):
        return pa.binary()
    kind = getattr(kind, "storage_type", kind)  # A UUID.
    return pa.string() if pa.types.is_string_view(kind) or pa.types.is_large_string(kind) else kind


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, 2 * mark) + mark

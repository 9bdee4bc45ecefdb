"""A Delta table, through deltalake."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Self

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from drift_tasks.location import Location
from drift_tasks.sources.snapshots import RowFilter

_OPTIONS = {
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
"""Arrow's name for each option of a file system, and deltalake's."""


class DeltaSnapshot:
    def __init__(self, table: DeltaTable) -> None:
        # Unlike the table's Arrow dataset, this engine applies deletion vectors and column mapping.
        self._engine = QueryBuilder().register("events", table)
        self.schema = pa.schema(table.schema().to_arrow())

    @classmethod
    def at(cls, folder: Location) -> Self:
        return cls(DeltaTable(str(folder), storage_options=_storage_options(folder)))

    def count(self, where: RowFilter) -> int:
        return int(self._select("count(*)", where).read_all()[0][0].as_py())

    def scan(self, names: Sequence[str], where: RowFilter) -> Iterator[pa.RecordBatch]:
        yield from self._select(", ".join(map(_quoted, names)), where)

    def _select(self, columns: str, where: RowFilter) -> pa.RecordBatchReader:
        groups = [f"({' OR '.join(_condition(*term) for term in group)})" for group in where] or ["true"]
        query = f"SELECT {columns} FROM events WHERE {' AND '.join(groups)}"
        return pa.RecordBatchReader.from_stream(self._engine.execute(query))


def _condition(name: str, relation: str, value: Any) -> str:
    text = value.isoformat() if isinstance(value, datetime) else str(value)
    literal = "" if value is None else text if isinstance(value, int) else _quoted(text, "'")
    return f"{_quoted(name)} {relation} {literal}"


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _storage_options(table: Location) -> dict[str, str]:
    """Arrow shows a file system's options only to pickle."""
    if table.is_local:
        return {}
    (own,) = table.filesystem.__reduce__()[1]
    options = {theirs: own[name] for name, theirs in _OPTIONS.items() if own.get(name)}
    if endpoint := own.get("endpoint_override"):
        options["endpoint"] = endpoint if "://" in endpoint else f"{own['scheme']}://{endpoint}"
    elif not own.get("blob_storage_authority", ".").startswith("."):
        options["endpoint"] = "{blob_storage_scheme}://{blob_storage_authority}/{account_name}".format(**own)
    return options | ({"allow_http": "true"} if options.get("endpoint", "").startswith("http:") else {})

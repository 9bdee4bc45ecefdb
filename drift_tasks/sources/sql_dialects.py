"""Where databases differ in connecting and reading. One that is not named here gets plain SQL."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, cast

import pyarrow as pa
import sqlalchemy as sa

MYSQL = ("mysql", "mariadb")
BILLING = ("athena", "awsathena", "bigquery", "databricks", "redshift", "snowflake", "trino")
"""These charge for each scan, and have no index that would make a second one cheap."""
SPLITTING_SCHEMAS = ("bigquery", "mssql", "snowflake")
"""These read a schema's name as `catalog.schema` by themselves."""
PLAIN_SUBQUERIES_ONLY = ("mssql",)
"""These refuse WITH and ORDER BY in a subquery."""

PREFER_INDEXES = (
    "SELECT set_config(name, '1.1', true) FROM pg_settings WHERE name = 'random_page_cost' AND setting = '4'"
)
"""At that default, PostgreSQL scans the whole history rather than look up a night's cases."""
_MYSQL_TIMESTAMP = 7
_UTC = pa.timestamp("us", "UTC")


def create_engine(url: sa.URL, read_only: bool = False) -> sa.Engine:
    """SQLAlchemy 2.0 would take psycopg2 for PostgreSQL, which we do not install."""
    named = url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url
    # Otherwise DuckDB would lock other readers out of a file, and create one that is missing.
    options = {"read_only": True} if read_only and url.drivername == "duckdb" and url.database else {}
    return sa.create_engine(named, poolclass=sa.NullPool, connect_args=options)


def avoid_prepared_statements(connection: sa.Connection) -> None:
    """Through a pooler such as pgbouncer, they outlive us in a session that the next client gets."""
    if connection.dialect.driver == "psycopg":
        driver: Any = connection.connection.driver_connection
        driver.prepare_threshold = None


def begin_reading(connection: sa.Connection) -> None:
    avoid_prepared_statements(connection)
    if connection.dialect.name == "postgresql":
        connection.execution_options(postgresql_readonly=True)
        connection.exec_driver_sql(PREFER_INDEXES)
    elif connection.dialect.name in MYSQL:
        connection.exec_driver_sql("SET time_zone = '+00:00'")


def tolerate_infinity(connection: sa.Connection) -> None:
    """PostgreSQL's 'infinity', the usual end of what is still valid, is read as null."""
    if connection.dialect.driver != "psycopg":
        return
    import psycopg

    driver: Any = connection.connection.driver_connection
    for name in ("date", "timestamp", "timestamptz"):
        strict: Any = psycopg.adapters.get_loader(psycopg.adapters.types[name].oid, psycopg.pq.Format.TEXT)

        class Tolerant(psycopg.adapt.Loader):
            loader = strict

            def load(self, data: Any) -> Any:
                with suppress(psycopg.DataError):
                    return self.loader(self.oid, self.connection).load(data)

        driver.adapters.register_loader(name, Tolerant)


def fetch(connection: sa.Connection, statement: Any, n_rows: int) -> Iterator[dict[str, pa.Array]]:
    """The result in batches, of which there is at least one."""
    if connection.dialect.name == "duckdb":
        yield from _fetch_arrow(connection.execute(statement).cursor, n_rows)
        return
    if connection.dialect.driver == "mysqlconnector":
        # SQLAlchemy always asks this driver for a cursor that holds the whole result.
        connection.connection.cursor = partial(_unbuffered, connection.connection.driver_connection)  # type: ignore[method-assign]
    with connection.execute(statement, execution_options={"yield_per": n_rows}) as result:
        names, cursor = list(result.keys()), cast(Any, result.cursor)
        # MySQL's TIMESTAMP is an instant, which its drivers give without a zone, as they do a DATETIME.
        in_utc = [
            connection.dialect.name in MYSQL and column[1] == _MYSQL_TIMESTAMP
            for column in cursor.description
        ]
        batches = (
            [_array(values) for values in zip(*records, strict=True)] for records in result.partitions(n_rows)
        )
        for columns in chain([next(batches, [pa.nulls(0)] * len(names))], batches):
            yield {
                name: values.cast(_UTC) if is_utc and pa.types.is_timestamp(values.type) else values
                for name, values, is_utc in zip(names, columns, in_utc, strict=True)
            }


def _fetch_arrow(cursor: Any, n_rows: int) -> Iterator[dict[str, pa.Array]]:
    batches = cursor.to_arrow_reader(n_rows)
    for batch in chain([next(batches, pa.RecordBatch.from_pylist([], batches.schema))], batches):
        yield {
            name: _array(values.to_pylist()) if pa.types.is_binary(values.type) else values
            for name, values in zip(batch.schema.names, batch.columns, strict=True)
        }


def _unbuffered(driver: Any, **options: Any) -> Any:
    return driver.cursor(buffered=False)


def _array(values: Sequence[Any]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):  # SQLite mixes types, and drivers have their own.
        if not pa.types.is_binary((array := pa.array(values)).type):
            return array
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    """Bytes are text under a binary collation, or else an id such as a UUID in BINARY(16)."""
    if not isinstance(value, bytes | bytearray | memoryview):
        return str(value)
    text = bytes(value).decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text else value.hex()


def table_named(name: str, columns: Iterable[str], dialect: sa.Dialect) -> sa.TableClause:
    *qualifiers, table = name.split(".")
    schema = ".".join(qualifiers)
    if len(qualifiers) > 1 and dialect.name not in SPLITTING_SCHEMAS:
        schema = sa.quoted_name(".".join(map(dialect.identifier_preparer.quote, qualifiers)), quote=False)
    return sa.table(table, *map(sa.column, columns), schema=schema or None)

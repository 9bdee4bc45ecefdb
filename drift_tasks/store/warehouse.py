"""Copying a run's tables into a SQL database."""

import logging
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyarrow import csv

from drift_tasks.errors import InputError
from drift_tasks.store.history import require_known_format
from drift_tasks.store.run import Run
from drift_tasks.tables import FORMAT_VERSION, TABLES

_SQL_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "int": sa.BigInteger(),
    "float": sa.Double(),
    "bool": sa.Boolean(),
    "time": sa.DateTime(timezone=True),
    "texts": sa.JSON(none_as_null=True).with_variant(sa.ARRAY(sa.Text()), "postgresql"),
}
_RUN_ID_TYPE = sa.String(128)  # Some databases index only text of a bounded length.
_BATCH_ROWS = 20_000
_LOCK_KEY = int.from_bytes(b"driftsql")
_logger = logging.getLogger("drift_tasks")


def sql_tables(schema: str | None = None, prefix: str = "drift_") -> dict[str, sa.Table]:
    """The contracts as SQL tables. SQLAlchemy quotes every name."""
    if not re.fullmatch(r"\w{0,32}", prefix, re.ASCII):
        raise InputError(f"Cannot use the table prefix {prefix!r}. Give at most 32 letters, digits and _.")
    metadata = sa.MetaData(schema=schema)
    tables = {}
    for name, contract in TABLES.items():
        columns = [
            sa.Column(column.name, _RUN_ID_TYPE if column.name == "run_id" else _SQL_TYPES[column.type])
            for column in contract.columns
        ]
        index = sa.Index(f"{prefix}{name}_run_id", "run_id", unique=name == "runs")
        tables[name] = sa.Table(prefix + name, metadata, *columns, index)
    return tables


def load(run: Run, engine: sa.Engine, *, schema: str | None = None, prefix: str = "drift_") -> dict[str, int]:
    """Replace the run's rows in one transaction, creating missing tables. Returns the rows of each table."""
    targets = sql_tables(schema, prefix)
    counts = {}
    # The lock keeps a rerun from changing the files midway, and makes the last load that of the last rerun.
    with run.home.locked(), engine.connect() as connection:
        # An engine may be set to commit each statement.
        if connection.dialect.name == "postgresql":
            connection.execution_options(isolation_level="READ COMMITTED")
        with connection.begin():
            _prepare(connection, targets["runs"])
            for name, target in targets.items():
                rows = run.table(name)
                connection.execute(target.delete().where(target.c.run_id == run.run_id))
                _insert(connection, target, rows)
                counts[name] = len(rows)
    _logger.info("Loaded %s rows of the run %s into the warehouse.", f"{sum(counts.values()):,}", run.run_id)
    return counts


def _prepare(connection: sa.Connection, runs: sa.Table) -> None:
    if connection.dialect.name == "postgresql" and not sa.inspect(connection).has_table(
        runs.name, runs.schema
    ):
        # Two audits that create the tables at once would collide.
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_KEY)))
    if runs.schema and not sa.inspect(connection).has_schema(runs.schema):
        connection.execute(sa.schema.CreateSchema(runs.schema))
    runs.metadata.create_all(connection)
    newest = connection.scalar(sa.select(sa.func.max(runs.c.format_version)))
    require_known_format(newest or FORMAT_VERSION, f"the table {runs.fullname}")


def _insert(connection: sa.Connection, target: sa.Table, rows: pa.Table) -> None:
    can_copy = connection.dialect.driver == "psycopg" and not any(map(pa.types.is_list, rows.schema.types))
    for batch in filter(len, rows.to_batches(_BATCH_ROWS)):
        clean = pa.record_batch([_without_nul(column) for column in batch.columns], batch.schema)
        if can_copy:
            _copy(connection, target, clean)
        else:
            connection.execute(target.insert(), clean.to_pylist())


def _copy(connection: sa.Connection, target: sa.Table, batch: pa.RecordBatch) -> None:
    """Many times faster than inserting. Arrow and PostgreSQL both quote empty text and leave null bare."""
    from psycopg import sql

    name = sql.Identifier(*filter(None, (target.schema, target.name)))
    columns = sql.SQL(", ").join(map(sql.Identifier, batch.schema.names))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, HEADER, ENCODING 'UTF8')").format(name, columns)
    text = pa.BufferOutputStream()
    csv.write_csv(batch, text)
    driver = connection.connection.driver_connection
    assert driver is not None
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(memoryview(text.getvalue()))


def _without_nul(column: pa.Array) -> pa.Array:
    """PostgreSQL cannot hold the character NUL, which a log's names and rejected rows may have."""
    if pa.types.is_list(column.type):
        offsets = pc.subtract(column.offsets, column.offsets[0])
        return pa.ListArray.from_arrays(offsets, _without_nul(column.flatten()), mask=column.is_null())
    return pc.replace_substring(column, "\0", "\ufffd") if pa.types.is_string(column.type) else column

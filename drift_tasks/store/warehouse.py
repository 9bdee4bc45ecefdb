"""Copying a run's tables into a SQL database."""

import logging
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyarrow import csv

from drift_tasks.sources.sql_dialects import MYSQL, avoid_prepared_statements
from drift_tasks.store.run import Run
from drift_tasks.store.warehouse_tables import prepare, sql_tables

_BATCH_ROWS = 10_000  # Snowflake's driver joins them into one VALUES, which holds at most 16,384.
# These drivers run `executemany` as one query a row, so a statement gets as many values as it may bind.
_VALUES_A_STATEMENT = {"bigquery": 9000, "databricks": 250}
_logger = logging.getLogger("drift_tasks")


def load(run: Run, engine: sa.Engine, *, schema: str | None = None, prefix: str = "drift_") -> dict[str, int]:
    """Replace the run's rows, creating or upgrading the tables first. Returns the rows of each table.

    Where a database has no transactions, a run's row in `runs` says that its other rows are whole.
    """
    targets = sql_tables(schema, prefix)
    counts = {}
    # The lock keeps a rerun from changing the files midway, and makes the last load that of the last rerun.
    with run.home.locked(), engine.connect() as connection:
        avoid_prepared_statements(connection)
        # An engine may be set to commit each statement, and MySQL's default would lock other runs' gaps.
        if connection.dialect.name in ("postgresql", *MYSQL):
            connection.execution_options(isolation_level="READ COMMITTED")
        prepare(connection, targets)
        with connection.begin():
            names = sorted(targets, key=lambda name: name == "runs")
            for name in reversed(names):
                connection.execute(targets[name].delete().where(targets[name].c.run_id == run.run_id))
            for name in names:
                rows = run.table(name)
                for batch in filter(len, rows.to_batches(_BATCH_ROWS)):
                    _insert(
                        connection,
                        targets[name],
                        pa.record_batch(list(map(_portable, batch.columns)), batch.schema),
                    )
                counts[name] = len(rows)
    _logger.info("Loaded %s rows of the run %s into the warehouse.", f"{sum(counts.values()):,}", run.run_id)
    return {name: counts[name] for name in targets}


def _insert(connection: sa.Connection, target: sa.Table, batch: pa.RecordBatch) -> None:
    dialect = connection.dialect
    if dialect.name == "duckdb":
        driver: Any = connection.connection.driver_connection
        driver.register("drift_batch", pa.table(batch))
        name = dialect.identifier_preparer.format_table(target)
        driver.execute(f"INSERT INTO {name} BY NAME SELECT * FROM drift_batch")
    elif dialect.driver == "psycopg" and not any(map(pa.types.is_list, batch.schema.types)):
        _copy(connection, target, batch)
    elif n_values := _VALUES_A_STATEMENT.get(dialect.name):
        for part in pa.table(batch).to_batches(n_values // batch.num_columns):
            connection.execute(target.insert().values(part.to_pylist()))
    else:
        connection.execute(target.insert(), batch.to_pylist())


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


def _portable(column: pa.Array) -> pa.Array:
    """PostgreSQL cannot hold the character NUL, which a log's names may have, nor MySQL an infinity."""
    if pa.types.is_list(column.type):
        offsets = pc.subtract(column.offsets, column.offsets[0])
        return pa.ListArray.from_arrays(offsets, _portable(column.flatten()), mask=column.is_null())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None)
    return pc.replace_substring(column, "\0", "\ufffd") if pa.types.is_string(column.type) else column

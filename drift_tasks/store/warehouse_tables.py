"""The result tables in SQL: their types in each dialect, and creating or upgrading them."""

import json
import random
import re
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateColumn, CreateIndex, CreateSchema, CreateTable

from drift_tasks.errors import InputError
from drift_tasks.sources.sql_dialects import MYSQL, SPLITTING_SCHEMAS
from drift_tasks.store.history import require_known_format
from drift_tasks.tables import FORMAT_VERSION, TABLES

_INDEXING = ("postgresql", "sqlite", "mssql", "oracle", *MYSQL)
_PAUSES_SECONDS = (0.1, 0.3, 1, 3, 10)
_REDSHIFT_TEXT = sa.String(65535)  # Its TEXT holds 256 bytes.
_CLICKHOUSE = ("clickhouse", "clickhousedb")


class _JsonText(sa.TypeDecorator[Any]):
    """A list, where there is no JSON type or none that takes a plain parameter."""

    impl = sa.Text().with_variant(_REDSHIFT_TEXT, "redshift")
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text()
    .with_variant(mysql.LONGTEXT(charset="utf8mb4"), *MYSQL)
    .with_variant(sa.NVARCHAR(), "mssql")
    .with_variant(_REDSHIFT_TEXT, "redshift"),
    "int": sa.BigInteger(),
    "float": sa.Double().with_variant(sa.Float(), "bigquery", "snowflake"),
    "bool": sa.Boolean(),
    "time": sa.DateTime(timezone=True)
    .with_variant(mysql.DATETIME(fsp=6), *MYSQL)
    .with_variant(sa.TIMESTAMP(timezone=True), "bigquery", "databricks", "snowflake", "trino"),
    "texts": _JsonText()
    .with_variant(sa.ARRAY(sa.Text()), "postgresql", "duckdb")
    .with_variant(sa.JSON(none_as_null=True), "mssql", "sqlite", *MYSQL),
}
_CLICKHOUSE_TYPES = {"int": "Int64", "float": "Float64", "bool": "Bool", "time": "DateTime64(6, 'UTC')"}
_RUN_ID_TYPE = sa.String(128)  # Some databases index only text of a bounded length.


def sql_tables(schema: str | None = None, prefix: str = "drift_") -> dict[str, sa.Table]:
    """The contracts as SQL tables. SQLAlchemy quotes every name."""
    if not re.fullmatch(r"\w{0,32}", prefix, re.ASCII):
        raise InputError(f"Cannot use the table prefix {prefix!r}. Give at most 32 letters, digits and _.")
    metadata = sa.MetaData(schema=schema)
    tables = {}
    for name, contract in TABLES.items():
        columns = [
            sa.Column(c.name, _RUN_ID_TYPE if c.name == "run_id" else _TYPES[c.type], info={"type": c.type})
            for c in contract.columns
        ]
        index = sa.Index(f"{prefix}{name}_run_id", "run_id", unique=name == "runs")
        tables[name] = sa.Table(prefix + name, metadata, *columns, index)
    return tables


def prepare(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """Create what is missing. A step fails while another load is taking it, and is then no longer needed."""
    for pause in (*_PAUSES_SECONDS, None):
        try:
            steps = _missing(connection, tables)
            with connection.begin():
                for step in steps:
                    connection.execute(step)
            return
        except sa.exc.DBAPIError:
            if pause is None:
                raise
            time.sleep(pause * random.uniform(1, 2))


def _missing(connection: sa.Connection, tables: dict[str, sa.Table]) -> list[Any]:
    runs, steps = tables["runs"], list[Any]()
    with connection.begin():
        inspector = sa.inspect(connection)
        has_schema = not runs.schema or _has_schema(connection, runs.schema)
        if not has_schema:
            steps.append(CreateSchema(runs.schema or ""))
        for table in tables.values():
            if not (has_schema and inspector.has_table(table.name, table.schema)):
                steps += creation(table, connection.dialect)
                continue
            names = connection.execute(sa.select(sa.text("*")).select_from(table).limit(0)).keys()
            steps += upgrade(table, {name.lower() for name in names}, connection.dialect)
            steps += _widening(table, inspector) if connection.dialect.name in MYSQL else []
            if table is runs:
                newest = connection.scalar(sa.select(sa.func.max(runs.c.format_version)))
                require_known_format(newest or FORMAT_VERSION, f"the table {runs.fullname}")
    return steps


def _has_schema(connection: sa.Connection, schema: str) -> bool:
    """One that is named with its catalog is not ours to create."""
    if connection.dialect.name == "duckdb":  # Its dialect's own answer is always no.
        return schema in set(connection.scalars(sa.text("SELECT schema_name FROM duckdb_schemas()")))
    if "." in schema and connection.dialect.name in SPLITTING_SCHEMAS:
        return True
    inspector = sa.inspect(connection)
    ignores_case = connection.dialect.name in ("databricks", "snowflake")
    return inspector.has_schema(schema) or (ignores_case and inspector.has_schema(schema.lower()))


def creation(table: sa.Table, dialect: sa.Dialect) -> list[Any]:
    if dialect.name in _CLICKHOUSE:
        columns = ", ".join(_definition(column, dialect) for column in table.columns)
        return [_ddl("CREATE TABLE", table, f"({columns}) ENGINE = MergeTree ORDER BY run_id")]
    return [CreateTable(table), *map(CreateIndex, table.indexes if dialect.name in _INDEXING else ())]


def upgrade(table: sa.Table, present: set[str], dialect: sa.Dialect) -> list[Any]:
    """Earlier rows get nulls in the new columns."""
    add = "ADD" if dialect.name in ("mssql", "oracle") else "ADD COLUMN"
    return [
        _ddl("ALTER TABLE", table, f"{add} {_definition(column, dialect)}")
        for column in table.columns
        if column.name not in present
    ]


def _widening(table: sa.Table, inspector: sa.Inspector) -> list[Any]:
    """In MySQL, format 1 had times without microseconds and texts of at most 64 kB."""
    return [
        _ddl("ALTER TABLE", table, f"MODIFY {_definition(table.c[found['name']], inspector.dialect)}")
        for found in inspector.get_columns(table.name, table.schema)
        if found["name"] in table.c
        and (type(found["type"]) is mysql.TEXT or getattr(found["type"], "fsp", 6) is None)
    ]


def _definition(column: sa.Column[Any], dialect: sa.Dialect) -> str:
    if dialect.name not in _CLICKHOUSE:
        return str(CreateColumn(column).compile(dialect=dialect))
    kind = _CLICKHOUSE_TYPES.get(column.info["type"], "String")
    return f"`{column.name}` " + (kind if column.name == "run_id" else f"Nullable({kind})")


def _ddl(verb: str, table: sa.Table, rest: str) -> sa.DDL:
    return sa.DDL(f"{verb} %(fullname)s {rest}").against(table)  # type: ignore[no-untyped-call]

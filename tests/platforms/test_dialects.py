"""Warehouses that cannot run here. Their real dialects compile each statement, and sqlglot parses it."""

from contextlib import nullcontext
from types import SimpleNamespace

import duckdb
import fakesnow
import pyarrow as pa
import pytest
import sqlalchemy as sa
import sqlglot

from drift_tasks.sources import sql_dialects
from drift_tasks.sources.sql import SqlReader
from drift_tasks.store import warehouse, warehouse_tables
from drift_tasks.tables import TABLES
from tests.platforms.tables import filled
from tests.sources.helpers import cases, utc
from tests.store.staged import publish
from tests.store.test_warehouse import rows_of

pytestmark = pytest.mark.usefixtures("loopback_only")

# SQLAlchemy's name, and sqlglot's.
DIALECTS = {name: name for name in ("bigquery", "databricks", "redshift", "snowflake", "trino")}
DIALECTS |= {"clickhousedb": "clickhouse", "mssql": "tsql"}
EVENTS = pa.table(
    {
        "case_id": ["ancient", "old", "old", "new", "new"],
        "activity": list("aabcd"),
        "event_time": [utc(2023, 1, 1), *(utc(2024, 1, day) for day in (1, 9, 8, 11))],
        "payload": ["large"] * 5,
    }
)
WINDOW = {"as_of": "2024-01-10", "lookback": "2d"}
ACTIVE = {"old": ("a", "b"), "new": ("c",)}


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return sa.make_url(f"{request.param}://").get_dialect()(paramstyle="named")


def parsed(statement, dialect, **options):
    text = str(statement.compile(dialect=dialect, compile_kwargs=options))
    tree = sqlglot.parse_one(text, DIALECTS[dialect.name])
    assert not isinstance(tree, sqlglot.exp.Command), text
    return tree


def test_every_statement_of_a_load(dialect):
    statements = [sa.schema.CreateSchema("audits")]
    connection = SimpleNamespace(dialect=dialect, execute=lambda statement, *_: statements.append(statement))
    for name, table in warehouse_tables.sql_tables("audits").items():
        statements += warehouse_tables.creation(table, dialect)
        statements += warehouse_tables.upgrade(table, {"run_id"}, dialect)
        statements += [table.delete().where(table.c.run_id == "r"), table.select().limit(0)]
        warehouse._insert(connection, table, filled(name, "r").to_batches()[0])
    trees = [
        parsed(statement, dialect, literal_binds=isinstance(statement, sa.Select)) for statement in statements
    ]
    types = {
        kind.sql(DIALECTS[dialect.name]) for tree in trees for kind in tree.find_all(sqlglot.exp.DataType)
    }
    assert not types & {"JSON", "DATETIME"} and ("TEXT" not in types or dialect.name == "snowflake")
    assert any(tree.find(sqlglot.exp.Index) for tree in trees) == (dialect.name == "mssql")


@pytest.mark.parametrize(
    "source", [{"table": "lake.shop.events"}, {"query": "SELECT * FROM lake.shop.events"}]
)
def test_every_statement_of_a_read(dialect, source, monkeypatch):
    """Each is translated from the dialect's SQL to DuckDB's, and run there."""
    database, trees = duckdb.connect(), []
    database.execute("ATTACH ':memory:' AS lake; CREATE SCHEMA lake.shop; SET TimeZone = 'UTC'")
    database.from_arrow(EVENTS).create_view("rows")
    database.execute("CREATE TABLE lake.shop.events AS FROM rows")

    def run(statement):
        trees.append(parsed(statement, dialect, literal_binds=True))
        return pa.table(database.sql(trees[-1].sql("duckdb")))

    def execute(statement):
        table = run(statement)
        return SimpleNamespace(keys=lambda: table.column_names, scalar_one=lambda: table[0][0].as_py())

    def fetch(_, statement, n_rows):
        table = run(statement)
        yield {name: table[name].combine_chunks() for name in table.column_names}

    monkeypatch.setattr(
        SqlReader, "_connect", lambda _: nullcontext(SimpleNamespace(dialect=dialect, execute=execute))
    )
    monkeypatch.setattr(sql_dialects, "fetch", fetch)
    assert cases(f"{dialect.name}://", **source, **WINDOW) == ACTIVE
    if dialect.name in sql_dialects.BILLING:
        (scan,) = [tree for tree in trees if not tree.args.get("limit")]
        assert len(list(scan.find_all(sqlglot.exp.Table))) == 1
        assert not any("payload" in tree.sql() for tree in trees)


@pytest.fixture
def snowflake():
    """The real dialect on fakesnow, which stands in for the connector."""
    with fakesnow.patch():
        yield sa.create_engine("snowflake://tests:secret@emulated/lake/shop")


def test_reading_emulated_snowflake(snowflake):
    kinds = [sa.Text(), sa.Text(), sa.TIMESTAMP(timezone=True), sa.Text()]
    table = sa.Table("events", sa.MetaData(), *map(sa.Column, EVENTS.column_names, kinds, strict=True))
    with snowflake.begin() as connection:
        connection.execute(sa.schema.CreateTable(table))
        connection.execute(table.insert(), EVENTS.to_pylist())
    assert cases(snowflake, table="lake.shop.events", **WINDOW) == ACTIVE


def test_loading_emulated_snowflake(snowflake, tmp_path, monkeypatch):
    run = publish(tmp_path, 10)
    monkeypatch.setattr(type(run), "table", lambda run, name: filled(name, run.run_id))
    for _ in range(2):
        warehouse.load(run, snowflake, schema="audits")
    for name in TABLES:
        assert rows_of(snowflake, "audits", name) == filled(name, run.run_id).to_pylist()

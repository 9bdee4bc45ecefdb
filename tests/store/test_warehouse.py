from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pytest
import sqlalchemy as sa

from drift_tasks.errors import InputError
from drift_tasks.sources.sql_dialects import create_engine
from drift_tasks.store.warehouse import load
from drift_tasks.store.warehouse_tables import sql_tables
from drift_tasks.tables import FORMAT_VERSION, TABLES
from tests.platforms.tables import filled
from tests.store.staged import drift, publish, stream, violation

FORMAT_1 = Path(__file__).parents[1] / "platforms" / "format_1"


def on(*databases):
    return pytest.mark.parametrize("engine", databases, indirect=True)


@pytest.fixture(params=["postgres", "mariadb", "duckdb"])
def engine(request, tmp_path):
    if request.param in ("duckdb", "sqlite"):
        return create_engine(sa.make_url(f"{request.param}:///{tmp_path}/warehouse.db"))
    return create_engine(sa.make_url(request.getfixturevalue(f"{request.param}_url")))


@pytest.fixture
def schema(engine):
    return None if engine.name == "sqlite" else f'o\'brien "{uuid4().hex[:8]}"; -- 100%'


def rows_of(engine, schema, name, run=None):
    """MySQL and SQLite hold times in UTC, without saying so."""
    table = sql_tables(schema)[name]
    query = sa.select(table) if run is None else sa.select(table).where(table.c.run_id == run.run_id)
    with engine.connect() as connection:
        return [
            {k: v.replace(tzinfo=v.tzinfo or UTC) if isinstance(v, datetime) else v for k, v in row.items()}
            for row in connection.execute(query).mappings()
        ]


def execute(engine, schema, statement):
    quoted = engine.dialect.identifier_preparer.quote_schema(schema)
    with engine.begin() as connection:
        connection.exec_driver_sql(statement.format(schema=quoted), ())


@on("postgres", "pgbouncer", "mariadb", "duckdb", "sqlite")
def test_the_warehouse_holds_exactly_the_tables(tmp_path, engine, schema):
    name = "o'brien'); DROP TABLE drift_runs; --\t\\N\n\\.\n\"%s, 注文"
    found = {
        "drifts": [drift(8.123456789, stream=name, affected_share=1 / 3)],
        "violations": [violation("", None, stream=name)],
    }
    run = publish(tmp_path, 10, audit=name, streams=[stream(name)], **found)
    load(run, engine, schema=schema)
    counts = load(run, engine, schema=schema)
    for table, rows in run.tables().items():
        assert rows_of(engine, schema, table) == rows.to_pylist()
        assert counts[table] == len(rows)


def test_a_load_replaces_the_rows_of_its_run_alone(tmp_path, engine, schema):
    other = publish(tmp_path, 9, drifts=[drift(8)])
    for run in (other, publish(tmp_path, 10, drifts=[drift(2), drift(8)])):
        load(run, engine, schema=schema)
    load(publish(tmp_path, 10), engine, schema=schema)
    assert rows_of(engine, schema, "drifts") == other.table("drifts").to_pylist()
    assert len(rows_of(engine, schema, "runs")) == 2


@on("postgres", "mariadb")
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "AUTOCOMMIT"])
def test_a_load_that_fails_midway_changes_nothing(tmp_path, engine, schema, isolation):
    load(publish(tmp_path, 10, drifts=[drift(8)]), engine, schema=schema)
    before = [rows_of(engine, schema, name) for name in ("runs", "drifts")]
    execute(engine, schema, "ALTER TABLE {schema}.drift_violations ADD CHECK (case_id <> 'secret')")
    rerun = publish(tmp_path, 10, violations=[violation("secret", 3)])
    with pytest.raises(Exception, match=r"(?i)constraint"):
        load(rerun, engine.execution_options(isolation_level=isolation), schema=schema)
    assert [rows_of(engine, schema, name) for name in ("runs", "drifts")] == before


@on("postgres", "mariadb")
def test_first_loads_may_race(tmp_path, engine, schema):
    runs = [publish(tmp_path, 10, audit=audit, drifts=[drift(8)]) for audit in "abc"]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: load(run, engine, schema=schema), runs * 2))
    assert sorted(row["audit"] for row in rows_of(engine, schema, "drifts")) == ["a", "b", "c"]


@on("postgres")
def test_nul_is_replaced(tmp_path, engine, schema):
    quality = [
        {"expectation": "a\0b", "success": True, "unexpected_count": 0, "examples": e} for e in (["\0"], None)
    ]
    load(publish(tmp_path, 10, quality=quality), engine, schema=schema)
    loaded = [(row["expectation"], row["examples"]) for row in rows_of(engine, schema, "quality")]
    assert loaded == [("a\ufffdb", ["\ufffd"]), ("a\ufffdb", None)]


def test_a_newer_format_is_refused(tmp_path, engine, schema):
    load(publish(tmp_path, 10), engine, schema=schema)
    execute(engine, schema, f"UPDATE {{schema}}.drift_runs SET format_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="format_version"):
        load(publish(tmp_path, 11), engine, schema=schema)


def test_a_prefix_is_a_plain_name():
    with pytest.raises(InputError, match="prefix"):
        sql_tables(prefix="a; --")


@on("postgres", "mariadb", "duckdb")
def test_every_column_of_every_table_takes_a_value(tmp_path, engine, schema, monkeypatch):
    run = publish(tmp_path, 10)
    monkeypatch.setattr(type(run), "table", lambda run, name: filled(name, run.run_id))
    load(run, engine, schema=schema)
    for name in TABLES:
        assert rows_of(engine, schema, name) == filled(name, run.run_id).to_pylist()


@on("postgres", "mariadb", "sqlite")
def test_tables_of_format_1_keep_their_rows_and_take_new_runs(tmp_path, engine):
    """The files are dumps of what version 0.1.0 loaded."""
    with engine.begin() as connection:
        for statement in (FORMAT_1 / f"{engine.name}.sql").read_text().split(";\n")[:-1]:
            connection.exec_driver_sql(statement)
        earlier = sa.MetaData()
        earlier.reflect(connection, only=lambda name, _: name.startswith("drift_"))

    def earlier_rows():
        with engine.connect() as connection:
            queries = (table.select().where(table.c.audit == "released") for table in earlier.sorted_tables)
            return [connection.execute(query).all() for query in queries]

    before, run = earlier_rows(), publish(tmp_path, 10, drifts=[drift(8.123456789, summary="x" * 70_000)])
    load(run, engine)
    assert earlier_rows() == before and sum(map(bool, before)) >= 6
    assert [row["changed_at"] for row in rows_of(engine, None, "drifts") if row["audit"] == "released"] == [
        None
    ]
    for name, rows in run.tables().items():
        assert rows_of(engine, None, name, run) == rows.to_pylist()

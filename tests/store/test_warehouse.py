from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
import sqlalchemy as sa

from drift_tasks.errors import InputError
from drift_tasks.store.warehouse import load, sql_tables
from drift_tasks.tables import FORMAT_VERSION
from tests.store.staged import drift, publish, stream, violation


@pytest.fixture
def engine(postgres_url):
    engine = sa.create_engine(sa.make_url(postgres_url).set(drivername="postgresql+psycopg"))
    yield engine
    engine.dispose()


@pytest.fixture
def schema():
    return f'o\'brien "{uuid4().hex[:8]}"; -- 100%'


def rows_of(engine, schema, name, run=None):
    table = sql_tables(schema)[name]
    query = sa.select(table) if run is None else sa.select(table).where(table.c.run_id == run.run_id)
    with engine.connect() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]


def execute(engine, schema, statement):
    quoted = engine.dialect.identifier_preparer.quote_schema(schema)
    with engine.begin() as connection:
        connection.exec_driver_sql(statement.format(schema=quoted), ())


def test_the_warehouse_holds_exactly_the_tables(tmp_path, engine, schema):
    name = "o'brien'); DROP TABLE drift_runs; --\t\\N\n\\.\n\"%s, 注文"
    found = {
        "drifts": [drift(8.123456789, stream=name, affected_share=1 / 3)],
        "violations": [violation("", None, stream=name)],
    }
    run = publish(tmp_path, 10, audit=name, streams=[stream(name)], **found)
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


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "AUTOCOMMIT"])
def test_a_load_that_fails_midway_changes_nothing(tmp_path, engine, schema, isolation):
    load(publish(tmp_path, 10, drifts=[drift(8)]), engine, schema=schema)
    before = [rows_of(engine, schema, name) for name in ("runs", "drifts")]
    execute(engine, schema, "ALTER TABLE {schema}.drift_violations ADD CHECK (case_id <> 'secret')")
    rerun = publish(tmp_path, 10, violations=[violation("secret", 3)])
    with pytest.raises(Exception, match="check constraint"):
        load(rerun, engine.execution_options(isolation_level=isolation), schema=schema)
    assert [rows_of(engine, schema, name) for name in ("runs", "drifts")] == before


def test_first_loads_may_race(tmp_path, engine, schema):
    runs = [publish(tmp_path, 10, audit=audit, drifts=[drift(8)]) for audit in "abc"]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: load(run, engine, schema=schema), runs * 2))
    assert sorted(row["audit"] for row in rows_of(engine, schema, "drifts")) == ["a", "b", "c"]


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


def test_sqlite_is_a_warehouse_too(tmp_path):
    engine, run = sa.create_engine(f"sqlite:///{tmp_path}/db"), publish(tmp_path, 10, drifts=[drift(8)])
    for _ in range(2):
        load(run, engine)
    assert rows_of(engine, None, "changes") == run.table("changes").to_pylist()
    with pytest.raises(InputError, match="prefix"):
        load(run, engine, prefix="a; --")

"""PostgreSQL, MariaDB, DuckDB, SQLite and S3."""

import logging
import traceback
from collections import Counter
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

import drift_tasks as dt
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source, sql_dialects
from tests.services import free_ports
from tests.sources.helpers import cases, read_events, refusal, starts, utc

EVENTS = pd.DataFrame(
    [
        ("ancient", "a", utc(2023, 1, 1)),
        ("old", "a", utc(2024, 1, 1)),
        ("old", "b", utc(2024, 1, 9)),
        ("new", "c", utc(2024, 1, 8)),
        ("new", "b", utc(2024, 1, 8)),
        ("new", "d", utc(2024, 1, 10)),
        ("new", "e", utc(2024, 1, 10, 0, 0, 1)),
    ],
    columns=["case:concept:name", "Activity", "time"],
)
WINDOW = {"as_of": "2024-01-10", "lookback": "2d"}
ACTIVE = {"old": ("a", "b"), "new": ("b", "c", "d")}


def engine_of(url):
    return sql_dialects.create_engine(sa.make_url(url))


def store(url, name, frame):
    """Without reflection, in which DuckDB's dialect fails."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetimetz"), "datetime64[us, UTC]"))
    kinds = {"M": sa.TIMESTAMP(timezone=True), "i": sa.Integer()}
    columns = (sa.Column(column, kinds.get(frame[column].dtype.kind, sa.String(200))) for column in frame)
    table = sa.Table(name, sa.MetaData(), *columns)
    with engine_of(url).begin() as connection:
        sql_dialects.avoid_prepared_statements(connection)
        if connection.dialect.name == "mysql":
            connection.exec_driver_sql("SET time_zone = '+00:00'")
        connection.execute(sa.schema.DropTable(table, if_exists=True))
        connection.execute(sa.schema.CreateTable(table))
        rows = pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
        connection.execute(table.insert(), rows)


def execute(url, *statements):
    with engine_of(url).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@pytest.fixture(params=["postgres", "pgbouncer", "mariadb", "mysqlconnector", "duckdb", "sqlite"])
def database(request, tmp_path):
    if request.param in ("duckdb", "sqlite"):
        url = f"{request.param}:///{tmp_path}/log.db"
    elif request.param == "mysqlconnector":
        url = request.getfixturevalue("mariadb_url").replace("pymysql", "mysqlconnector")
    else:
        url = request.getfixturevalue(f"{request.param}_url")
    store(url, "o'brien events", EVENTS)
    return url


def test_bounds_select_the_active_cases_whole(database):
    assert cases(database, table="o'brien events", **WINDOW) == ACTIVE
    assert cases(EVENTS, **WINDOW) == ACTIVE | {"new": ("c", "b", "d")}


def test_a_query_keeps_its_colons_percents_and_comments(database):
    query = """SELECT * FROM "o'brien events" WHERE "Activity" NOT LIKE 'c%' AND ':x' <> '$1' -- why\n;"""
    query = query.replace('"', "`") if database.startswith("mysql") else query
    assert cases(database, query=query, **WINDOW) == ACTIVE | {"new": ("b", "d")}


def test_rows_without_an_order_are_refused(database):
    store(database, "untimed", pd.DataFrame({"case": [2, 1, 1], "activity": list("cab"), "n": [3, 2, 1]}))
    assert "no order" in refusal(database, table="untimed")
    assert "no order" in refusal(database, table="untimed", sequence="n", order="file")
    assert dt.read_log(database, table="untimed", sequence="n").traces() == [("b", "a"), ("c",)]


def test_mistakes_name_their_cause(database):
    assert "absent" in refusal(database, table="absent")
    assert "either `table` or `query`" in refusal(database)


def test_an_engine_is_read_where_it_was_made(database, tmp_path):
    assert cases(engine_of(database), table="o'brien events", **WINDOW) == ACTIVE
    if database.startswith("duckdb"):
        assert dt.audit(engine_of(database), tmp_path, table="o'brien events", workers=1).n_events == 7


def test_a_billed_table_is_scanned_once_for_the_columns_that_matter(database, monkeypatch):
    faulty = pd.DataFrame(
        [(None, "a", utc(2023, 1, 9)), (None, "a", utc(2024, 1, 9))], columns=EVENTS.columns
    )
    store(database, "billed", pd.concat([EVENTS, faulty]).assign(payload="large"))
    options = {"table": "billed", "tolerance": 0.5, **WINDOW}
    plain = open_source(database, ReadSettings.parse(**options))
    engine, statements = engine_of(database), []
    monkeypatch.setattr(sql_dialects, "BILLING", [engine.name])
    sa.event.listen(engine, "before_cursor_execute", lambda _, __, text, *___: statements.append(text))
    assert cases(engine, **options) == ACTIVE
    (scan,) = [text for text in statements if "billed" in text and "LIMIT" not in text]
    assert scan.count("billed") == 1 and "payload" not in "".join(statements)
    billed = open_source(engine, ReadSettings.parse(**options))
    counts = [sum(map(len, source.readers[0].read(dict.fromkeys))) for source in (plain, billed)]
    assert counts == [9 if engine.name == "sqlite" else 6] * 2  # SQLite's times are text.


@pytest.mark.parametrize(
    "columns",
    [
        {"id": "1122", "activity": "abab", "order_no": "7778", "time": ["2024-01-01"] * 4},
        {"session": "1122", "activity": "abab", "ticket": "7778", "time": ["2024-01-01"] * 4},
        {"case": "1122", "step": "abab", "activity_code": "xxyz", "time": ["2024-01-01"] * 4},
        {"case": "1122", "activity": "abab", "date": ["2024-01-01"] * 4, "uhrzeit": ["10:00", "09:00"] * 2},
    ],
    ids=" ".join,
)
def test_a_billed_table_is_understood_as_any_other(tmp_path, monkeypatch, columns):
    def outcome():
        try:
            return cases(url, table="events")
        except dt.InputError as error:
            return str(error)

    store(
        url := f"sqlite:///{tmp_path}/log.db",
        "events",
        pd.DataFrame({k: list(v) for k, v in columns.items()}),
    )
    plain = outcome()
    monkeypatch.setattr(sql_dialects, "BILLING", ["sqlite"])
    assert outcome() == plain


def test_a_query_that_cannot_be_a_subquery_runs_as_it_is(postgres_url, monkeypatch):
    store(postgres_url, "ordered", EVENTS)
    monkeypatch.setattr(sql_dialects, "PLAIN_SUBQUERIES_ONLY", ["postgresql"])
    engine, statements = engine_of(postgres_url), set()
    sa.event.listen(engine, "before_cursor_execute", lambda _, __, text, *___: statements.add(text.strip()))
    query = "WITH e AS (SELECT * FROM ordered) SELECT * FROM e ORDER BY time"
    assert cases(engine, query=query, **WINDOW) == ACTIVE
    assert {text for text in statements if "ordered" in text} == {query}


def test_mysql_instants_and_binary_ids(mariadb_url):
    execute(
        mariadb_url,
        "CREATE TABLE typed (case_id BINARY(16), activity VARBINARY(9), ts TIMESTAMP(6))",
        f"INSERT INTO typed VALUES (UNHEX('{'ff00' * 8}'), 'prüfen', '2024-01-10 08:00:00.000001')",
    )
    options = {"table": "shop.typed", "timezone": "America/Lima", **WINDOW}
    assert cases(mariadb_url, **options) == {"ff00" * 8: ("prüfen",)}
    assert starts(mariadb_url, **options) == [utc(2024, 1, 9, 23, 0, 0, 1)]  # The server is nine hours ahead.


@pytest.mark.parametrize("driver", ["pymysql", "mysqlconnector"])
def test_mysql_streams_its_rows(mariadb_url, driver):
    """The rows before the one that fails arrive, which they would not if all were fetched first."""
    query = "SELECT seq, (SELECT 1 UNION SELECT 2 FROM dual WHERE seq = 90000) AS x FROM seq_1_to_90000"
    with engine_of(mariadb_url.replace("pymysql", driver)).connect() as connection:
        batches = sql_dialects.fetch(connection, sa.text(query), 1000)
        assert len(next(batches)["seq"]) == 1000
        with pytest.raises(sa.exc.DBAPIError, match="more than 1 row"):
            list(batches)


def test_a_duckdb_file_and_a_name_of_three_parts(tmp_path):
    store(f"duckdb:///{tmp_path}/shop.duckdb", "events", EVENTS)
    assert cases(tmp_path / "shop.duckdb", table="shop.main.events", **WINDOW) == ACTIVE
    assert "absent.duckdb" in refusal(tmp_path / "absent.duckdb", table="events")
    assert not (tmp_path / "absent.duckdb").exists()


def test_duckdb_types(tmp_path):
    case = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    execute(
        f"duckdb:///{tmp_path}/typed.duckdb",
        f"CREATE TABLE typed AS SELECT '{case}'::UUID AS case_id, 'a'::ENUM('a', 'b') AS activity, "
        "TIMESTAMP_NS '2024-01-09 08:00' AS ts, 2.5 AS n, {'a': [1]} AS extra, 'infinity'::DATE AS valid_to",
    )
    options = {"table": "typed", "sequence": "n", "attributes": "auto", **WINDOW}
    assert cases(tmp_path / "typed.duckdb", **options) == {case: ("a",)}


def test_infinity_in_an_unused_column_does_no_harm(postgres_url):
    store(postgres_url, "valid", EVENTS)
    execute(postgres_url, "ALTER TABLE valid ADD valid_to timestamptz DEFAULT 'infinity'")
    assert cases(postgres_url, table="valid", **WINDOW) == ACTIVE


def test_a_timeout_is_worth_another_try(postgres_url):
    with pytest.raises(ConnectionError, match="timeout"):
        dt.read_log(f"{postgres_url}?options=-cstatement_timeout%3D300", query="SELECT pg_sleep(5)")


def test_postgres_sends_active_cases_whole_and_rows_that_the_gate_must_see(postgres_url):
    faulty = pd.DataFrame([(None, "a", utc(2024, 1, 9)), ("new", "a", pd.NaT)], columns=EVENTS.columns)
    store(postgres_url, "bounded", pd.concat([EVENTS, faulty]).astype({"time": "datetime64[us, UTC]"}))
    events, profile = read_events(postgres_url, table="public.bounded", **WINDOW)
    assert Counter(event["case"] for event in events) == {"old": 2, "new": 3}
    assert (profile.n_rows, profile.counts) == (7, {"missing_case": 1, "missing_time": 1})
    assert open_source(postgres_url, ReadSettings(table="bounded", **WINDOW)).estimated_rows == 7


def test_bounds_never_cut_a_sessions_beginning(postgres_url):
    times = [utc(2024, 1, 7) + timedelta(hours=hours) for hours in (0, 10, 20, 30, 60)]
    store(postgres_url, "logins", pd.DataFrame({"user": "u", "action": list("abcde"), "time": times}))
    found = cases(postgres_url, table="logins", session_keys="user", session_gap="12h", **WINDOW)
    assert found == {"u@2024-01-07T00:00:00Z": tuple("abcd"), "u@2024-01-09T12:00:00Z": ("e",)}


@pytest.mark.parametrize("is_billed", [False, True])
def test_an_actor_without_a_session_across_the_bound_costs_no_history(postgres_url, monkeypatch, is_billed):
    monkeypatch.setattr(sql_dialects, "BILLING", ["postgresql"] * is_billed)
    times = [utc(2024, 1, day, 12) for day in range(1, 11)]
    store(postgres_url, "daily", pd.DataFrame({"user": "u", "action": "a", "time": times}))
    _, profile = read_events(postgres_url, table="daily", session_keys="user", session_gap="1h", **WINDOW)
    assert profile.n_rows == 2


def test_wall_clock_times_and_postgres_types(postgres_url):
    case = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    execute(
        postgres_url,
        "CREATE TYPE step AS ENUM ('a', 'b');"
        "CREATE TABLE typed (case_id uuid, activity step, ts timestamp, n numeric, extra jsonb, ip inet);"
        f"""INSERT INTO typed VALUES ('{case}', 'a', '2024-01-10 08:00', 2.5, '{{"a": [1]}}', '127.0.0.1'),"""
        f"('{case}', 'b', '2024-01-10 08:00', 1, '3', NULL),"
        f"('{case}', 'b', '2024-01-10 10:00', 1, NULL, NULL)",
    )
    options = {"table": "typed", "timezone": "Asia/Tokyo", "sequence": "n", **WINDOW}
    assert cases(postgres_url, **options) == {case: ("b", "a")}
    assert starts(postgres_url, **options) == [utc(2024, 1, 9, 23)]


def test_a_query_cannot_write(postgres_url):
    execute(postgres_url, "CREATE SEQUENCE counter")
    assert "read-only" in refusal(postgres_url, query="SELECT nextval('counter')")


def test_a_password_with_special_characters(postgres_url):
    store(postgres_url, "shared", EVENTS)
    execute(postgres_url, "CREATE ROLE reader LOGIN PASSWORD 'p@ss w+/:&'; GRANT SELECT ON shared TO reader")
    url = sa.make_url(postgres_url).set(drivername="postgres", username="reader", password="p@ss w+/:&")
    assert len(cases(url.render_as_string(hide_password=False), table="shared")) == 3


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://drift:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://drift@127.0.0.1:{port}/postgres?password=hunter2",
        "postgresql://drift:hunter2@127.0.0.1:{closed}/postgres",
        "postgresql://drift:x@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://drift:hunter2/postgres",
        "nosuch://drift:hunter2@127.0.0.1:{port}/postgres",
    ],
)
def test_no_password_shows_in_an_error(postgres_url, template, caplog):
    caplog.set_level(logging.DEBUG)
    url = template.format(port=sa.make_url(postgres_url).port, closed=free_ports(1)[0])
    with pytest.raises(dt.InputError) as caught:
        dt.read_log(url, table="events")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert isinstance(caught.value, ConnectionError) == (
        "Cannot read" in str(caught.value) and "nosuch" not in url
    )


def test_no_secret_reaches_the_results(postgres_url, s3, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    store(postgres_url, "audited", EVENTS)
    s3.location("secret/log.csv").write_bytes(EVENTS.to_csv(index=False).encode())
    runs = [dt.audit(postgres_url, tmp_path, table="audited"), dt.audit(s3.uri("secret/log.csv"), tmp_path)]
    written = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    tables = [str(table.to_pylist()) for run in runs for table in run.tables().values()]
    for secret in (sa.make_url(postgres_url).password, s3.secret_key):
        assert secret not in "".join([*written, *tables, caplog.text])
    assert [run.n_events for run in runs] == [7, 7]


def test_folders_and_globs_on_s3(s3):
    table = pa.Table.from_pandas(EVENTS)
    pq.write_to_dataset(table, f"{s3.bucket}/hive", ["Activity"], filesystem=s3.filesystem())
    assert (
        cases(s3.uri("hive"))
        == cases(s3.location("hive/*/*.parquet"))
        == cases(EVENTS.sort_values("Activity"))
    )
    assert "no file" in refusal(s3.uri("absent.csv"))
    message = refusal(s3.uri("hive").replace(s3.secret_key, "hunter2"))
    assert "s3://logs/hive" in message and "hunter2" not in message


@pytest.mark.parametrize(("name", "n_cases"), [("Helpdesk", 4580), ("SEPSIS", 1050)])
def test_public_logs_agree_in_every_format(public_data, postgres_url, s3, tmp_path, name, n_cases):
    original = public_data / "real" / f"{name}.xes.gz"
    expected = Counter(dt.read_log(original).traces())
    frame = pd.DataFrame(read_events(original)[0]).reset_index(names="n").sample(frac=1, random_state=0)
    frame["time"] = pd.to_datetime(frame["time"], unit="us", utc=True)
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    store(postgres_url, name, frame)
    for path in (original, tmp_path / "log.parquet"):
        s3.location(f"{name}/{path.name}").write_bytes(path.read_bytes())
    other = {"Helpdesk": "real/helpdesk_export.csv.gz", "SEPSIS": "mining/sepsis.tab.gz"}[name]
    copies = [frame, *tmp_path.iterdir(), s3.uri(f"{name}/log.parquet")]
    logs = [dt.read_log(copy, sequence="n") for copy in copies]
    logs += [
        dt.read_log(postgres_url, table=name, sequence="n"),
        dt.read_log(s3.uri(f"{name}/{original.name}")),
    ]
    assert expected.total() == len(dt.read_log(public_data / other)) == n_cases
    assert all(Counter(log.traces()) == expected for log in logs)


def test_helpdesk_export_has_the_traces_of_its_xes(public_data):
    xes, export = (
        dt.read_log(public_data / "real" / name) for name in ("Helpdesk.xes.gz", "helpdesk_export.csv.gz")
    )
    assert Counter(xes.traces()) == Counter(export.traces())

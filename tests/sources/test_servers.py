"""PostgreSQL, SQLite and S3."""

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
from drift_tasks.sources import open_source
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


def store(url, name, frame):
    frame.to_sql(name, sa.create_engine(url, poolclass=sa.NullPool), index=False, if_exists="replace")


def execute(url, statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(statements)


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, tmp_path):
    url = (
        request.getfixturevalue("postgres_url")
        if request.param == "postgres"
        else f"sqlite:///{tmp_path}/log.db"
    )
    store(url, "o'brien events", EVENTS)
    return url


def test_bounds_select_cases_by_their_true_first_event(database):
    assert cases(database, table="o'brien events", **WINDOW) == {"new": ("b", "c", "d")}
    assert cases(EVENTS, **WINDOW) == {"new": ("c", "b", "d")}


def test_a_query_keeps_its_colons_percents_and_comments(database):
    query = """SELECT * FROM "o'brien events" WHERE "Activity" NOT LIKE 'c%' AND ':x' <> '$1' -- why\n;"""
    assert cases(database, query=query, **WINDOW) == {"new": ("b", "d")}


def test_rows_without_an_order_are_refused(database):
    store(database, "untimed", pd.DataFrame({"case": [2, 1, 1], "activity": list("cab"), "n": [3, 2, 1]}))
    assert "no order" in refusal(database, table="untimed")
    assert "no order" in refusal(database, table="untimed", sequence="n", order="file")
    assert dt.read_log(database, table="untimed", sequence="n").traces() == [("b", "a"), ("c",)]


def test_mistakes_name_their_cause(database):
    assert "absent" in refusal(database, table="absent")
    assert "either `table` or `query`" in refusal(database)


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
    assert found == {"u@2024-01-09T12:00:00Z": ("e",)}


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

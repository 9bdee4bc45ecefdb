"""Warehouse tables as they are, and settings that name several columns."""

import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import drift_tasks as dt
from drift_tasks.sources import sql_dialects
from tests.sources.helpers import cases, read_events, refusal, starts, utc, write

ORDERS = {
    "order_id": [1, 2, 3],
    "customer_id": [7, 8, 9],
    "ordered_at": [utc(2024, 1, 1), utc(2024, 1, 2), None],
    "paid_at": [utc(2024, 1, 1), utc(2024, 1, 5), None],
    "shipped_at": [None, utc(2024, 1, 3), None],
}
MILESTONES = "ordered_at,paid_at,shipped_at"
TRACES = {"1": ("ordered_at", "paid_at"), "2": ("ordered_at", "shipped_at", "paid_at")}


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_milestones_are_activities(kind):
    assert cases(kind(ORDERS), milestones=MILESTONES) == TRACES


def test_the_error_for_a_row_per_case_suggests_milestones():
    assert f"`milestones`: {MILESTONES!r}" in refusal(pa.table(ORDERS))


def test_milestones_in_text_skip_what_stands_for_no_date(tmp_path):
    rows = "1,13.01.2024,NULL,north\n2,14.01.2024,15.01.2024,south\n3,9999-12-31,,south\n"
    path = write(tmp_path, "orders.csv", f"order,made,paid,region\n{rows}")
    assert cases(path, milestones="made,paid") == {"1": ("made",), "2": ("made", "paid")}
    events, profile = read_events(path, milestones="made,paid", attributes="auto")
    assert [event["attribute:region"] for event in events] == ["north", "south", "south"]
    assert (profile.n_rows, profile.n_left_out) == (4, 1)


def test_milestones_as_text_in_polars():
    assert cases(pl.DataFrame({"order": [1], "made": ["2024-01-02"]}), milestones="made") == {"1": ("made",)}


def test_milestones_may_differ_in_type():
    orders = pa.table({"order": [1], "made": [date(2024, 1, 2)], "paid": [utc(2024, 1, 1, 23)]})
    assert cases(orders, milestones="made,paid") == {"1": ("paid", "made")}


def test_each_source_of_a_list_has_its_own_columns_and_times(tmp_path):
    shop = write(tmp_path, "shop.csv", "Case ID,Activity,Time,channel\n1,order,13.01.2024 09:00,web\n")
    depot = pa.table(
        {"case": [1], "task": ["ship"], "start_time": [utc(2024, 1, 14)], "end_time": [utc(2024, 1, 15)]}
    )
    log = dt.read_log([depot, shop], attributes="channel")
    assert (log.traces(), log.has_begins, list(log.attributes)) == ([("order", "ship")], True, ["channel"])
    assert starts([depot, shop]) == [utc(2024, 1, 13, 9)]
    assert dt.audit([depot, shop], tmp_path / "out", attributes="channel").n_events == 2
    assert "no event times" in refusal([shop, pa.table({"case": [1], "activity": ["pay"]})])
    assert "no column 'colour'" in refusal([depot, shop], attributes="colour")


def test_milestones_may_lie_in_several_tables(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE orders AS SELECT 1 AS order_id, '2024-01-01' AS ordered_at;"
            "CREATE TABLE payments AS SELECT 5 AS id, 1 AS order_id, '2024-03-01' AS paid_at;"
        )
    options = {"table": "orders,payments", "case": "order_id", "milestones": "ordered_at,paid_at"}
    found = cases(f"sqlite:///{tmp_path}/shop.db", **options, as_of="2024-03-02", lookback="7d")
    assert found == {"1": ("ordered_at", "paid_at")}


def test_streams_of_several_columns():
    log = pa.table({"case": [1, 1, 1], "activity": list("abc"), "shop": list("xxy"), "till": [1, 2, 1]})
    logs = dt.read_logs(log, by="shop,till")
    assert {name: log.traces() for name, log in logs.items()} == {
        "x|1": [("a",)],
        "x|2": [("b",)],
        "y|1": [("c",)],
    }


def test_a_polars_frame_with_categories_and_long_texts(tmp_path):
    frame = pl.DataFrame(
        {
            "case": ["a long id of a case"] * 2,
            "activity": ["mix", "bake"],
            "oven": ["left", None],
            "day": [date(2024, 1, 1)] * 2,
        }
    ).with_columns(pl.col("activity").cast(pl.Categorical), pl.col("oven").cast(pl.Enum(["left"])))
    options = {"timestamp": "day", "attributes": "auto"}
    assert cases(frame, **options) == {"a long id of a case": ("mix", "bake")}
    assert dt.audit(frame, tmp_path, **options, keep="oven").n_events == 1


SYSMON = """\
{"time": 1700000000, "Channel": "Security", "EventID": 4624, "host": "h"}
{"time": 1700000001, "Channel": "Sysmon", "EventID": 1, "host": "h", "user": "ann"}
{"time": 1700000002, "Channel": "Sysmon", "EventID": 3, "host": "h", "user": "ann", "error": "denied"}
"""


@pytest.mark.parametrize(
    ("options", "traces"),
    [
        ({"session_keys": "user|host"}, [("Security 4624",), ("Sysmon 1", "Sysmon 3 denied")]),
        ({"session_keys": "user", "keep": "user"}, [("Sysmon 1", "Sysmon 3 denied")]),
        ({"session_keys": "host", "keep": {"EventID": [1, 4624]}}, [("Security 4624", "Sysmon 1")]),
        ({"session_keys": "host", "keep": "Channel=Sysmon;error="}, [("Sysmon 1",)]),
    ],
)
def test_joined_activities_fallbacks_and_keep(tmp_path, options, traces):
    path = write(tmp_path, "log.jsonl", SYSMON)
    assert dt.read_log(path, activity="Channel,EventID,error", session_gap="1h", **options).traces() == traces


def test_keep_that_matches_nothing_is_refused(tmp_path):
    path = write(tmp_path, "log.jsonl", SYSMON)
    assert "`keep`" in refusal(path, case="host", activity="EventID", keep="Channel=sysmon")


@pytest.mark.parametrize("name", ["transition", "state", "type"])
def test_a_billed_table_keeps_a_lifecycle_column_of_a_general_name(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sql_dialects, "BILLING", ["sqlite"])
    url = f"sqlite:///{tmp_path}/events.db"
    times = ["2024-01-01 09:00", "2024-01-01 10:00"]
    events = pd.DataFrame({"case": 1, "activity": "mix", "time": times, name: ["start", "complete"]})
    events.to_sql("events", url, index=False)
    assert cases(url, table="events") == {"1": ("mix+start", "mix")}

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.log.arrays import to_micros
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source
from tests.sources.helpers import read_events, refusal, utc, write

ORDERS = """case,activity,timestamp,Resource,region,amount,zip,due,password,Variant
1,a,2024-01-01 10:00,7,north,12.5,01234,2024-02-01,x,Variant 1
1,b,2024-01-01 11:00,,north,NA,01234,2024-02-01,x,Variant 1
2,a,2024-01-02 10:00,8,,3,20095,2024-02-02,y,Variant 2
"""


def opened(place, **options):
    return open_source(place, ReadSettings.parse(**options))


def column(place, name, **options):
    return [event[name] for event in read_events(place, **options)[0]]


def test_nothing_is_watched_by_default(tmp_path):
    path = write(tmp_path, "a.csv", ORDERS)
    assert list(read_events(path)[0][0]) == ["case", "activity", "time"]
    assert opened(path).resource is None
    assert opened(path).unread_columns == ("Resource", "region", "amount", "zip")


def test_auto_takes_what_suits(tmp_path):
    path = write(tmp_path, "a.csv", ORDERS)
    source = opened(path, attributes="auto")
    assert source.attributes == {"Resource": False, "region": False, "amount": True, "zip": False}
    assert (source.resource, source.unread_columns) == ("Resource", ())
    assert column(path, "attribute:amount", attributes="auto") == [12.5, None, 3.0]
    assert column(path, "attribute:Resource", attributes="auto") == ["7", None, "8"]


def test_named_columns_are_watched_whatever_they_hold(tmp_path):
    source = opened(write(tmp_path, "a.csv", ORDERS), attributes="variant, Amount", resource="region")
    assert (list(source.attributes), source.resource) == (["Variant", "amount", "region"], "region")
    assert "no column 'tier'" in refusal(tmp_path / "a.csv", attributes="tier")


def test_auto_passes_over_free_text_and_other_labels_of_the_activity():
    rows = range(200)
    log = {
        "case": [row // 4 for row in rows],
        "activity": [f"step {row % 12}" for row in rows],
        "schritt": [f"Schritt {row % 12}" for row in rows],
        "note": [f"the customer called about order {row}" for row in rows],
        "topic": [f"the parcel came back {row % 3} times" for row in rows],
        "parts": [[row] for row in rows],
    }
    assert list(opened(pa.table(log), attributes="auto").attributes) == ["topic"]


@pytest.mark.parametrize(
    "texts",
    [["1234.5", "-2"], ["1,234.50", "-2"], ["1.234,5", "-2,0"], ["$1,234.50", "-2"], ["1\xa0234,5 €", "-2"]],
)
def test_numbers_as_people_write_them(texts):
    log = pa.table({"case": ["1", "1"], "activity": ["a", "b"], "amount": texts})
    assert column(log, "attribute:amount", attributes="amount") == [1234.5, -2]


def test_whole_numbers_under_the_name_of_a_label_have_no_size():
    log = pa.table({"case": [1], "activity": ["a"], "shop_id": [4], "areaCode": ["404"], "paid": [3]})
    assert opened(log, attributes="auto").attributes == {"shop_id": False, "areaCode": False, "paid": True}


def test_a_column_that_begins_blank_is_judged_by_its_later_values(tmp_path):
    lines = [{"case": 1, "activity": "a"}] * 19_000 + [{"case": 1, "activity": "b", "fee": 2.5}]
    path = write(tmp_path, "a.jsonl", "\n".join(map(json.dumps, lines)))
    assert column(path, "attribute:fee", attributes="auto")[-2:] == [None, 2.5]


def test_a_file_without_the_column_is_blank(tmp_path):
    pq.write_table(pa.table({"case": [1], "activity": ["a"], "fee": [2]}), tmp_path / "1.parquet")
    write(tmp_path, "2.csv", "case,activity\n2,a\n")
    write(tmp_path, "3.csv", "case,activity,Fee\n3,a,4.5\n")
    assert column(tmp_path, "attribute:fee", attributes="fee") == [2, None, 4.5]


def test_xes_has_attributes_of_traces_and_of_events(tmp_path):
    event = '<event><string key="concept:name" value="a"/><string key="org:resource" value="ann"/></event>'
    path = write(tmp_path, "a.xes", f'<log><trace><float key="amount" value="5.0"/>{event * 2}</trace></log>')
    assert opened(path, attributes="auto").resource == "org:resource"
    assert column(path, "attribute:case:amount", attributes="amount") == [5, 5]


@pytest.mark.parametrize(
    "names", ["Start Timestamp,Complete Timestamp", "start_time,end_time", "started_at,time"]
)
def test_a_start_is_recognised_beside_a_completion(tmp_path, names):
    rows = "1,a,01/02/2024 9:00,13/02/2024 9:00\n1,b,,14/02/2024 9:00\n1,c,16/02/2024 9:00,15/02/2024 9:00\n"
    path = write(tmp_path, "a.csv", f"case,activity,{names}\n{rows}")
    assert column(path, "begin") == [to_micros(utc(2024, 2, 1, 9)), None, None]
    assert column(path, "time")[0] == to_micros(utc(2024, 2, 13, 9))
    assert not opened(path, start_timestamp="none").has_begins


def test_neither_the_start_of_the_case_nor_a_place_is_the_start_of_work():
    log = {"case": [1, 1], "activity": ["a", "b"], "time": ["2024-01-02", "2024-01-03"]}
    assert not opened(pa.table(log | {"start_time": ["2024-01-01"] * 2})).has_begins
    assert not opened(pa.table(log | {"start": ["Rome", "Oslo"]})).has_begins
    assert "as times" in refusal(pa.table(log | {"start": ["Rome", "Oslo"]}), start_timestamp="start")


def test_auto_passes_over_ids_and_outcomes():
    cases = [row // 2 for row in range(600)]
    log = pa.table(
        {
            "case": cases,
            "activity": ["order", "pay"] * 300,
            "user": [f"u{row % 149}" for row in range(600)],
            "customer": [f"c{case % 170}" for case in cases],
            "Permit id": [case % 47 for case in cases],
            "shop_id": [case % 3 for case in cases],
            "amount": [case % 211 * 1.5 for case in cases],
            **{
                name: ["xy"[case % 7 > n] for case in cases]
                for n, name in enumerate(["case:caseStatus", "closecode", "is_cancelled"])
            },
        }
    )
    assert set(dt.read_log(log, attributes="auto").attributes) == {"user", "shop_id", "amount"}
    assert "closecode" in dt.read_log(log, attributes="auto,closecode").attributes

import json
import subprocess
import sys
from importlib import resources

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import gate, memory, open_source
from tests.sources.helpers import read_events, refusal, write

DIRTY = """case,activity,time
1,a,2024-01-01
1,a,2024-01-01
1,b,2024-01-01
,a,2024-01-01
2, ,
2,a,
2,a,soon
2,a,2024-01-02
"""
ROWS = st.fixed_dictionaries(
    {
        "case": st.sampled_from(["1", "2", " ", None]),
        "activity": st.sampled_from(["a", "", None]),
        "lifecycle": st.sampled_from(["start", "complete", None]),
        "time": st.sampled_from(["2024-01-01", "2024-06-01", "never", None]),
    }
)
SHIPPED = str(resources.files("drift_tasks.schemas") / "suite.json")
AMOUNTS = pa.table(
    {"case": ["1", "1", "2", "2"], "activity": list("abab"), "amount": ["5", "500", "", "n/a"]}
)


def suite(folder, *expectations):
    return str(write(folder, "suite.json", json.dumps({"name": "mine", "expectations": expectations})))


def expect(kind, severity="warning", **options):
    return {"type": f"expect_{kind}", "kwargs": options, "severity": severity}


def test_unusable_rows_stop_the_run_with_their_count_and_places(tmp_path):
    message = refusal(write(tmp_path, "log.csv", DIRTY))
    assert message.startswith(f"4 of the 8 rows of {tmp_path}/log.csv")
    for cause in (
        "case id, first at line 5",
        "activity, first at line 6",
        "time, first at line 7",
        "line 8 ('soon')",
    ):
        assert cause in message
    assert "more than the tolerance of 0.49" in refusal(tmp_path / "log.csv", tolerance=0.49)


def test_an_audit_publishes_the_checks_and_the_rejected_rows(tmp_path):
    run = dt.audit(write(tmp_path, "log.csv", DIRTY), tmp_path / "out", tolerance=0.5)
    quality = run.table("quality").to_pylist()
    assert {row["expectation"]: row["unexpected_count"] for row in quality if not row["success"]} == {
        "Every row has a case id": 1,
        "Every row has an activity": 1,
        "Every row has a time, if the log has times": 1,
        "Every time is readable": 1,
        "No event is a duplicate": 1,
        "No events of a case are tied in time": 1,
    }
    last = run.table("rejected").to_pylist()[-1]
    assert (last["place"], last["cause"]) == (f"{tmp_path}/log.csv, line 8", "an unreadable time")
    assert json.loads(last["text"]) == {"case": "2", "activity": "a", "time": "soon"}
    assert run.n_events == run.table("rejected").num_rows == 4


@given(st.lists(ROWS, min_size=1, max_size=12))
def test_every_row_is_used_or_accounted_for(rows):
    table = pa.Table.from_pylist(rows)
    events, profile = read_events(table, tolerance=0.5, as_of="2024-03-01", lifecycle="complete")
    wanted = [row for row in rows if row["time"] != "2024-06-01" and row["lifecycle"] != "start"]
    used = [
        row for row in wanted if row["case"] in ("1", "2") and row["activity"] and row["time"] == "2024-01-01"
    ]
    assert [event["case"] for event in events] == [row["case"] for row in used]
    assert (profile.n_rows, profile.n_left_out) == (len(rows), len(rows) - len(wanted))
    assert profile.n_rejected == len(profile.rejected_table()) == len(wanted) - len(used)


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_a_users_suite_is_judged_over_all_batches(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(memory, "BATCH_ROWS", batch_rows)
    path = suite(
        tmp_path,
        expect("column_values_to_be_between", column="amount", min_value=0, max_value=100),
        expect("column_values_to_not_be_null", "critical", column="amount", mostly=0.75),
        expect("column_values_to_be_unique", column="case"),
        expect("table_row_count_to_be_between", min_value=4),
        expect("column_to_exist", column="amount"),
        expect("column_to_exist", column="absent"),
    )
    settings = ReadSettings(suite=path)
    source, (_, profile) = open_source(AMOUNTS, settings), read_events(AMOUNTS)
    gate.require_usable(profile, source, settings)
    rows = gate.quality_table(profile, source, settings, 0, 0).to_pylist()[-6:]
    assert [(row["success"], row["unexpected_count"]) for row in rows] == [
        *((False, 2), (True, 1), (False, 4)),
        *((True, None), (True, None), (False, None)),
    ]
    assert rows[0]["examples"] == ["row 2", "row 4"]


def test_a_critical_expectation_stops_the_run(tmp_path):
    path = suite(
        tmp_path, expect("column_values_to_be_in_set", "critical", column="activity", value_set=["a"])
    )
    assert "is broken in 2 rows (row 2; row 4)" in refusal(AMOUNTS, suite=path)


def verdicts(source, path):
    return open_source(source, ReadSettings(suite=path)).suite_verdicts


def comparison(name, operator, value):
    return {"type": "comparison", "column": {"name": name}, "operator": operator, "parameter": value}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("condition", "n_selected"),
    [
        ('activity=="pay"', 3),
        ("`net amount`==5", 2),
        ("4 < `net amount` < 6", 2),
        ("`net amount` in [5, 10]", 3),
        ('code=="07"', 2),
        ("paid==True", 2),
        ("index > 0", 3),
        (r"activity.str.match(r'p\w')", 3),
        (r"activity in ['it\'s x', 'pay']", 3),
        (comparison("activity", "==", "pay"), 3),
        (comparison("net amount", ">", 4), 3),
    ],
)
def test_a_condition_selects_its_rows(tmp_path, condition, n_selected):
    text = "case,activity,net amount,code,paid\n1,ask,,7,false\n"
    text += "1,pay,5,07,true\n1,pay,5.0,07,TRUE\n1,pay,10,x,\n"
    where = {"row_condition": condition} | (
        {"condition_parser": "pandas"} if isinstance(condition, str) else {}
    )
    path = suite(
        tmp_path,
        expect("column_values_to_be_unique", column="case", **where),
        expect("column_values_to_be_null", column="case", **where),
    )
    found = verdicts(write(tmp_path, "log.csv", text), path)
    assert [(check.success, check.unexpected_count) for check in found] == [(False, n_selected)] * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_critical_condition_on_no_column_stops_the_run(tmp_path):
    where = {"row_condition": "absent > 0", "condition_parser": "pandas"}
    path = suite(tmp_path, expect("column_values_to_be_null", "critical", column="case", **where))
    assert "cannot run" in refusal(AMOUNTS, suite=path)


def test_the_shipped_suite_finds_the_faults_of_exports_under_any_column_names():
    activities = ["Prüfung", "N/A", "Prüfung".encode().decode("latin-1"), "Sent on 2024-01-31", "x" * 201]
    log = pa.table({"Case ID": ["NULL", *"1111"], "concept:name": activities})
    assert [check.examples for check in verdicts(log, SHIPPED)] == [[f"row {n}"] for n in range(1, 6)]
    assert all(check.success for check in verdicts(pa.table({"case": [1], "activity": [4624]}), SHIPPED))


def test_a_suite_that_cannot_run_is_refused(tmp_path):
    assert "absent" in refusal(
        AMOUNTS,
        suite=suite(tmp_path, expect("column_values_to_not_be_null", column="absent", severity="critical")),
    )
    assert "as a suite" in refusal(AMOUNTS, suite=suite(tmp_path, expect("wonders")))
    assert "as a suite" in refusal(AMOUNTS, suite=str(tmp_path / "absent.json"))


@pytest.mark.parametrize("first", ["\n", '{"case": 1, "activity": "a"}\n'], ids=["empty", "without it"])
def test_a_suite_finds_a_column_that_the_first_file_lacks(tmp_path, first):
    write(tmp_path, "log/1.jsonl", first)
    write(tmp_path, "log/2.jsonl", '{"case": 1, "activity": "b", "amount": 7}\n')
    path = suite(
        tmp_path,
        expect("column_max_to_be_between", column="amount", max_value=9),
        expect("column_values_to_be_between", column="amount", max_value=5),
        expect("column_values_to_be_between", column="absent", max_value=5),
    )
    highest, each, absent = verdicts(tmp_path / "log", path)
    assert highest.success
    assert (each.success, each.examples) == (False, [f"{tmp_path}/log/2.jsonl, line 1"])
    assert not absent.success and "cannot run" in absent.examples[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ('kind=="late one"', True),
        ("`net amount` > 5 and kind.notnull()", True),
        (comparison("net amount", ">", 5), True),
        ('absent=="late one"', False),
    ],
)
def test_a_condition_finds_a_column_that_the_first_file_lacks(tmp_path, condition, runs):
    write(tmp_path, "log/1.jsonl", '{"case": 1, "activity": "a"}\n')
    write(tmp_path, "log/2.jsonl", '{"case": 1, "activity": "b", "kind": "late one", "net amount": 7}\n')
    parser = {"condition_parser": "pandas"} if isinstance(condition, str) else {}
    only_c = expect(
        "column_values_to_be_in_set", column="activity", value_set=["c"], row_condition=condition, **parser
    )
    (found,) = verdicts(tmp_path / "log", suite(tmp_path, only_c))
    assert not found.success
    assert (
        found.examples == [f"{tmp_path}/log/2.jsonl, line 1"] if runs else "cannot run" in found.examples[0]
    )


@pytest.mark.parametrize("empty", [("1.jsonl", "\n"), ("1.csv", "case,activity,amount\n")])
def test_a_draft_passes_over_a_file_without_rows(tmp_path, empty):
    write(tmp_path, *empty)
    log = write(tmp_path, "2.csv", "case,activity,amount\n1,a,3\n1,b,2\n")
    assert dt.draft_suite(tmp_path)["expectations"] == dt.draft_suite(log)["expectations"]


def test_the_gate_is_quiet_and_opens_no_connection(tmp_path):
    script = """
import os, sys
del os.environ["GX_ANALYTICS_ENABLED"]
# The hook ends the process before any connection is made.
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import drift_tasks as dt
dt.read_log(sys.argv[1], tolerance=0.5, suite=sys.argv[2])
assert "great_expectations" in sys.modules
"""
    command = [sys.executable, "-c", script, write(tmp_path, "log.csv", DIRTY), SHIPPED]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_suite_sees_only_the_rows_to_keep_and_fits_milestones():
    log = pa.table({"case": ["NULL", "1"], "activity": ["a", "b"], "placed": ["2024-01-01"] * 2})
    settings = ReadSettings.parse(suite=SHIPPED, keep="activity=b", timestamp="placed")
    assert all(check.success for check in open_source(log, settings).suite_verdicts)
    orders = pa.table({"case": ["1"], "placed": ["2024-01-01"], "paid": ["2024-01-02"]})
    assert len(dt.read_log(orders, milestones="placed,paid", suite=SHIPPED)) == 1


def orders(month, n=200):
    return pd.DataFrame(
        {
            "case": [f"{month}-{i // 2}" for i in range(n)],
            "activity": ["order", "pay"] * (n // 2),
            "time": pd.date_range(f"2024-{month}-01", periods=n, freq="h", tz="UTC"),
            "row": range(month * n, month * n + n),
            "amount": [10.5 + i * 37 % 90 for i in range(n)],
            "region": ["north"] * (n - 10) + [None] * 10,
        }
    )


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv], ids=["parquet", "csv"])
def test_a_drafted_suite_passes_a_like_period_and_names_each_fault(tmp_path, save):
    log, path = tmp_path / f"log.{save.__name__[3:]}", str(tmp_path / "suite.json")

    def failures(frame):
        save(frame, log, index=False)
        return [check.expectation for check in verdicts(log, path) if not check.success]

    faulty = orders(3).assign(activity=["order", "refund"] * 100, amount=-5.0, region=["north", None] * 100)
    save(pd.concat([orders(1), faulty]), log, index=False)
    assert main(["suite", str(log), "--as-of", "2024-02-01", "--lookback", "40d", "--out", path]) == 0
    assert failures(orders(2)) == []
    assert failures(faulty) == [
        "region is filled in 89% of the rows",
        "activity holds only the 2 known activities",
        "amount is from 0 to 144",
    ]
    assert failures(orders(2).drop(columns="row")) == [
        "No column is missing",
        "row is filled in 99% of the rows",
    ]

import pandas as pd
import pyarrow as pa
import pytest

import drift_tasks as dt
from tests.sources.helpers import cases, read_events, refusal, starts, utc, write

TIMES = ["2024-01-02 10:00", "2024-01-01 10:00"]


def table(**columns):
    return pa.table({"case": ["1", "1"], "activity": ["b", "a"], **columns})


@pytest.mark.parametrize(
    "names",
    [
        ("case:concept:name", "concept:name", "time:timestamp"),
        ("Case ID", "Activity", "Complete Timestamp"),
        ("_CASE_KEY", "ACTIVITY_EN", "EVENTTIME"),
        (" Case-Id ", "activityName", "Event Time"),
        ("id", "event", "ts"),
    ],
)
def test_usual_names_are_recognised(names):
    assert cases(pa.table([["1", "1"], ["b", "a"], TIMES], names=names)) == {"1": ("a", "b")}


def test_a_disco_export_is_ordered_by_completion():
    log = table(**{"Start Timestamp": TIMES[::-1], "Complete Timestamp": TIMES})
    assert cases(log) == {"1": ("a", "b")}


def test_two_candidates_are_listed_unless_they_agree():
    assert "'case', 'Case ID'" in refusal(table(**{"Case ID": ["2", "3"]}))
    assert cases(table(**{"Case ID": ["2", "3"]}), case="case id") == {"2": ("b",), "3": ("a",)}
    assert cases(table(**{"concept:name": ["b", "a"]})) == {"1": ("b", "a")}


def test_a_repeated_name_matters_only_where_it_is_needed(tmp_path):
    assert cases(write(tmp_path, "a.csv", "case,activity,x,x\n1,a,2,3\n")) == {"1": ("a",)}
    assert "'activity', 'activity #2'" in refusal(write(tmp_path, "b.csv", "case,activity,activity\n1,a,b\n"))


def test_an_id_that_never_repeats_is_no_case_id():
    assert "session_keys" in refusal(pa.table({"id": [1, 2], "activity": ["a", "b"]}))


def test_an_unknown_name_lists_the_columns():
    assert "no column 'when'. Choose from 'case', 'activity'" in refusal(table(), timestamp="when")


@pytest.mark.parametrize(
    "column",
    [{"momento": TIMES}, {"x": [utc(2024, 1, 2)] * 2}, {"x": [1704189600] * 2}, {"logged_at": [2, 1]}],
)
def test_an_unrecognised_time_column_never_gives_file_order_silently(column):
    assert f"{next(iter(column))!r} may hold times" in refusal(table(**column))
    assert cases(table(**column), timestamp="none") == {"1": ("b", "a")}


def test_durations_named_time_do_not_outrank_dates():
    assert "'time', 'created_at'" in refusal(table(time=[0.2, 0.1], created_at=TIMES))
    assert cases(table(time=[2, 1])) == {"1": ("a", "b")}


def test_addresses_are_not_taken_for_times():
    log = table(ip=["10.0.10.12"] * 2, mac=["00:11:22:33:44:55"] * 2, update=["x"] * 2, raw=[b"\xff"] * 2)
    assert not dt.read_log(log).has_times


def test_ids_and_activities_are_text(tmp_path):
    path = write(tmp_path, "log.csv", "case,activity\n007,NA\n7,null\n7.0,01\nNA,NaN\n")
    assert cases(path) == {"007": ("NA",), "7": ("null",), "7.0": ("01",), "NA": ("NaN",)}


def test_an_accent_is_the_same_however_it_is_composed():
    assert cases(table(activity=["Caf\xe9", "Cafe\u0301"])) == {"1": ("Caf\xe9", "Caf\xe9")}


def test_frames_of_any_types_are_read():
    frame = pd.DataFrame(
        {
            "case": [1e15, 1e15, 2.5],
            "activity": pd.Series([7, "007", "x"], dtype=object),
            "time": [utc(2024, 1, 1, 9), "2024-01-01 10:00+02:00", pd.Timestamp("2024-01-02")],
            "notes": [{"a": 1}, [2], None],
        }
    ).set_index("case")
    assert cases(frame) == {"1000000000000000": ("007", "7"), "2.5": ("x",)}
    assert starts(frame) == [utc(2024, 1, 1, 8), utc(2024, 1, 2)]


def test_other_transitions_join_the_name():
    log = pa.table(
        {"case": ["1"] * 4, "activity": ["a"] * 4, "lifecycle": ["START", "Complete", None, "start"]}
    )
    assert cases(log) == {"1": ("a+start", "a", "a", "a+start")}
    assert cases(log.slice(0, 1)) == {"1": ("a+start",)}
    events, profile = read_events(log, lifecycle="complete")
    assert (len(events), profile.n_left_out, profile.n_rows) == (2, 2, 4)


@pytest.mark.parametrize("numbers", [[10, 9], ["10", "9"], [-1.25, -1.5], ["0.5", "-3"], [2**62 + 1, 2**62]])
def test_a_sequence_orders_equal_times_as_numbers(numbers):
    assert cases(table(time=[TIMES[0]] * 2, n=numbers), sequence="n") == {"1": ("a", "b")}


def test_sessions_keep_their_ids_from_night_to_night():
    minutes = [0, 20, 40, 120, 130]
    times = [utc(2024, 1, 1, *divmod(minute, 60)) for minute in minutes]
    log = pa.table({"user": ["u"] * 5, "host": ["h"] * 5, "action": list("abcde"), "time": times})
    options = {"session_keys": "user,host", "session_gap": "30m"}
    second = {"u|h@2024-01-01T02:00:00Z": ("d", "e")}
    assert cases(log, **options) == {"u|h@2024-01-01T00:00:00Z": ("a", "b", "c"), **second}
    assert cases(log, **options, as_of="2024-01-01T02:10", lookback="80m") == second
    assert list(cases(log, **options, lookback="2h")) == list(cases(log, **options))


def test_joined_keys_do_not_collide():
    log = pa.table({"x": ["a|b", "a"], "y": ["c", "b|c"], "action": ["a", "b"], "time": [TIMES[0]] * 2})
    assert len(cases(log, session_keys="x,y", session_gap="1h")) == 2


@pytest.mark.parametrize(("n_rows", "text"), [(600, "user {} logged in"), (30_000, "e{}")])
def test_free_text_is_refused_as_the_activity(n_rows, text):
    log = pa.table({"case": ["1"] * n_rows, "activity": [text.format(row) for row in range(n_rows)]})
    assert "free text" in refusal(log)


def test_thousands_of_activities_are_no_free_text():
    log = pa.table({"case": ["1"] * 3000, "activity": [f"call {row}" for row in range(3000)]})
    assert len(dt.read_log(log).activities) == 3000

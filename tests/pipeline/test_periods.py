"""Which cases `as_of` and `lookback` select."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
import sqlalchemy as sa

import drift_tasks as dt

FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)


def day(number):
    return FIRST_DAY + timedelta(days=number)


def events(**cases):
    rows = [(case, activity, day(number)) for case, steps in cases.items() for activity, number in steps]
    return pa.table(list(zip(*rows, strict=True)), names=["case", "activity", "timestamp"])


def test_an_audit_takes_whole_cases_that_were_active_within_the_lookback(tmp_path):
    source = events(old=[("a", 0), ("b", 9)], recent=[("a", 8), ("b", 10), ("c", 11)], future=[("a", 12)])
    period = {"as_of": day(10), "lookback": "2d"}
    assert dt.read_log(source, **period).traces() == [("a", "b"), ("a", "b")]
    (run,) = dt.audit(source, tmp_path, **period).table("runs").to_pylist()
    assert (run["n_rows"], run["n_events"], run["n_left_out"], run["n_cases"]) == (6, 4, 2, 2)


@pytest.mark.parametrize("in_database", [False, True])
def test_a_check_covers_active_cases_however_old_and_those_that_matured(tmp_path, in_database, request):
    source = events(
        long_closed=[("open", 1)],
        old_but_active=[("open", 0), ("note", 19.5)],
        just_matured=[("open", 14.5)],
        pending=[("open", 19)],
        fine=[("open", 19.2), ("close", 19.4)],
    )
    rules = [dt.Rule("Response", "open", "close")]
    options = {"as_of": day(20), "lookback": "1d", "max_case_duration": "5d"}
    if in_database:
        url = request.getfixturevalue("postgres_url")
        source.to_pandas().to_sql("maturing", sa.create_engine(url, poolclass=sa.NullPool), index=False)
        source, options["table"] = url, "maturing"
    run = dt.screen(source, rules, tmp_path, **options)
    found = [
        (row["case_id"], row["position"], row["event_time"]) for row in run.table("violations").to_pylist()
    ]
    assert found == [("old_but_active", 0, day(0)), ("just_matured", 1 if in_database else 2, day(14.5))]


def test_a_database_sends_a_check_the_nights_that_it_missed(tmp_path, postgres_url):
    source = events(missed=[("sudo", 11)], tonight=[("sudo", 19.5)])
    source.to_pandas().to_sql("missed", sa.create_engine(postgres_url, poolclass=sa.NullPool), index=False)
    options = {"table": "missed", "lookback": "1d", "max_case_duration": "1h"}
    for n in (10, 20):
        run = dt.screen(postgres_url, [dt.Rule("Absence", "sudo", n=1)], tmp_path, as_of=day(n), **options)
    assert run.table("violations")["case_id"].to_pylist() == ["missed", "tonight"]


def test_a_period_without_cases_is_silent_rather_than_an_error(tmp_path):
    run = dt.audit(events(old=[("a", 0)]), tmp_path, as_of=day(50), lookback="7d")
    assert run.table("streams")["verdict"].to_pylist() == ["silent"]


def test_a_lookback_needs_times():
    with pytest.raises(dt.InputError, match="no event times"):
        dt.read_log(pa.table({"case": ["1"], "activity": ["a"]}), lookback="1d")


def test_two_tables_of_one_night_keep_their_own_results(tmp_path):
    both = events(first=[("a", 0)], second=[("b", 0)])
    for table in (both[:1], both[1:], both[:1]):
        dt.audit(table, tmp_path, as_of=day(1))
    assert len(list((tmp_path / "runs").iterdir())) == 2

"""Nightly checks into one folder, as a DAG runs them."""

import json
from collections import Counter

import pytest
from pyarrow.parquet import write_table

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.store import alerts
from tests.screening.logs import cases_in, cases_with, day, orders, table
from tests.screening.test_bursts import logins, spray

NO_SUDO = [dt.Rule("Absence", "sudo", n=1)]


def with_sudo(trace, start, luck):
    return [*trace[:2], "sudo", *trace[2:]] if start > 10 and luck < 0.05 else trace


def night(rows, rules, out, n, lag=0, **options):
    loaded = table([row for row in rows if row[2] <= n - lag])
    return dt.screen(loaded, rules, out, name="s", as_of=day(n), lookback="1d", **options)


def new(run, name="violations"):
    return [row for row in run.table(name).to_pylist() if row["is_new"]]


def alert_of(run):
    return alerts.send(run, [lambda alert: None])


@pytest.mark.parametrize(
    ("nights", "lag"), [(range(10, 17), 0.125), (range(10, 17), 2.9), ([10, 11, 16], 0), ([10, 16], 2.9)]
)
def test_late_rows_and_missed_nights_give_one_alert_for_each_violation(tmp_path, nights, lag):
    rows = orders(16, edit=with_sudo, hours=0.02)
    told = Counter(row["case_id"] for n in nights for row in new(night(rows, NO_SUDO, tmp_path, n, lag)))
    assert told == Counter(cases_with(rows, "sudo", 16 - lag)) and len(told) > 2


def test_an_overdue_step_is_told_once_and_withdrawn_when_it_comes(tmp_path):
    rows = [*orders(16), ("slow", "approve", 10.2), ("slow", "pay", 14.5)]
    runs = [night(rows, [dt.Rule("Response", "approve", "pay")], tmp_path, n) for n in range(10, 17)]
    assert [len(new(run)) for run in runs] == [0, 1, 0, 0, 0, 0, 0]
    findings = [run.table("findings")["status"].to_pylist() for run in runs]
    assert findings[1] == ["open"] and findings[5] == ["withdrawn"] and not findings[6]


def test_awaited_steps_that_are_only_late_to_load_are_not_overdue(tmp_path):
    rules = [dt.Rule("Response", "approve", "pay")]
    assert not night(orders(16, 200), rules, tmp_path, 15, lag=1).n_violations


def test_a_harmless_novelty_hides_no_later_one(tmp_path):
    clean = [(f"c{i}", a, i / 144 + j / 1440) for i in range(600) for j, a in enumerate(["Assume", "Get"])]
    session = [("svc", "Assume", 5.4), ("svc", "Get", 5.41), ("svc", "List", 5.42), ("svc", "Stop", 6.1)]
    baseline = dt.baseline(dt.read_log(table(clean)))
    night(clean + session, baseline, tmp_path, 6)
    run = night(clean + session, baseline, tmp_path, 7)
    assert [row["description"] for row in new(run)] == ["“Stop” is not a known activity."]
    assert [row["case_id"] for row in new(run, "scores")] == ["svc"]


@pytest.mark.parametrize("learner", ["mine", "baseline"])
def test_an_unknown_stream_is_a_finding_and_the_others_are_checked(tmp_path, learner):
    rules = dt.Specification.per_stream({"n": getattr(dt, learner)(dt.EventLog.from_traces(["ab"] * 100))})
    (tmp_path / "e.csv").write_text("case,activity,region\n1,a,n\n1,b,n\n2,b,n\n3,a,N\n3,b,N\n")
    run = dt.screen(tmp_path / "e.csv", rules, tmp_path / "out", by="region")
    assert cases_in(run.table("violations")) == {"2", "3"}


def test_a_change_of_the_system_is_one_line(tmp_path):
    rows = orders(12, 100, lambda trace, start, _: ["scan", *trace] if start > 11 else trace, hours=0.02)
    baseline = dt.baseline(dt.read_log(table(rows), as_of=day(10)))
    assert not night(rows, baseline, tmp_path, 11).table("streams")["upheaval"][0].is_valid
    run = night(rows, baseline, tmp_path, 12)
    assert cases_in(run.table("scores")) == cases_with(rows, "scan", 12)
    text = alert_of(run).text
    assert "The system changed" in text and "“scan” is not a known activity" in text
    assert len(text.splitlines()) < 20


def test_each_burst_is_new_once_and_never_withdrawn(tmp_path):
    baseline = dt.baseline(dt.read_log(table(logins(0, 7))))
    rows = logins(7, 9, seed=1) + spray(8.5) + spray(8.9) + spray(9.5)
    runs = [night(rows, baseline, tmp_path, n) for n in range(8, 16)]
    assert [len(new(run, "shifts")) for run in runs] == [0, 2, 1, 0, 0, 0, 0, 0]
    assert not any("withdrawn" in run.table("findings")["status"].to_pylist() for run in runs)


def test_partitions_change_neither_a_baseline_nor_its_scores(tmp_path, capsys):
    write_table(
        table(orders(14, edit=lambda t, s, luck: t + ["note"] * int(0.3 / luck))), tmp_path / "e.parquet"
    )
    results = []
    for n in "17":
        file, common = str(tmp_path / f"{n}.json"), [str(tmp_path / "e.parquet"), "--partitions", n, "--json"]
        assert main(["baseline", *common, "--as-of", "2025-01-08", "--out", file]) == 0
        capsys.readouterr()
        assert main(["check", *common, "--spec", file]) == 0
        results.append((dt.Specification.load(file), json.loads(capsys.readouterr().out)))
    assert results[0] == results[1] and results[0][1]["scores"]

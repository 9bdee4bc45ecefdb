"""Living with findings: status, acknowledgements, mutes, paging and the index."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.store import alerts
from tests.store.staged import (
    alert_of,
    column,
    day,
    drift,
    news_of,
    publish,
    shift,
    statuses,
    stream,
    violation,
)

PLANNED = {"since": day(8), "until": day(9)}


def status_of(out, **options):
    return [(row["kind"], row["status"]) for row in dt.status(out, **options).to_pylist()]


def command(capsys, *arguments):
    code = main([*map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out or "null")


def linked_runs(out):
    return set(re.findall(r'href="(\w+Z)\.html"', (out / "reports/index.html").read_bytes().decode()))


def test_findings_rank_by_the_cases_that_they_touch_after_trouble_with_the_feed(tmp_path):
    streams = [stream(), stream("dead", last=5, silent_after=day(6))]
    shifts = [shift(9, n_cases=5), shift(7, activity="ship", n_cases=900)]
    run = publish(tmp_path, 10, streams=streams, drifts=[drift(8, n_cases=50)], shifts=shifts)
    assert column(run, "findings", "n_cases") == [None, 900, 50, 5]
    assert re.findall(r"Id: (\S+)", alert_of(run).text) == column(run, "findings", "finding_id")


def test_an_acknowledged_finding_stays_so_and_opens_no_gate_again(out):
    run = publish(out, 10, drifts=[drift(8)], shifts=[shift(9)])
    (drift_id,) = column(run, "drifts", "drift_id")
    assert run.n_unheeded("drift", only_new=True) == 1
    dt.acknowledge(out, drift_id)
    assert statuses(run) == status_of(out) == [("shift", "open"), ("drift", "acknowledged")]
    assert (run.n_unheeded("drift", only_new=True), news_of(run)) == (0, {"shift": 1})
    assert statuses(publish(out, 11, drifts=[drift(8)], shifts=[shift(9)]))[1] == ("drift", "acknowledged")
    dt.acknowledge(out, drift_id, undo=True)
    assert status_of(out) == [("shift", "open"), ("drift", "open")]


def test_acknowledging_a_rule_covers_its_violations_so_far_and_no_later_ones(tmp_path):
    found = [violation("a", 9), violation("b", 9)]
    run = publish(tmp_path, 10, check=True, violations=found)
    dt.acknowledge(tmp_path, *column(run, "findings", "finding_id"))
    assert (run.n_unheeded("violation"), alert_of(run)) == (0, None)
    run = publish(tmp_path, 11, check=True, violations=[*found, violation("c", 10.5)])
    assert statuses(run) == [("violation", "open"), ("violation", "acknowledged")]
    assert (run.n_unheeded("violation"), news_of(run)) == (1, {"violation": 1})


@pytest.mark.parametrize("is_seen_again", [False, True])
def test_an_acknowledged_violation_trips_no_gate_of_an_earlier_night(tmp_path, is_seen_again):
    found = [violation("a", 9), violation("b", 9)]
    first = publish(tmp_path, 10, check=True, violations=found)
    publish(tmp_path, 11, check=True, violations=[*found * is_seen_again, violation("c", 10.5)])
    assert first.n_unheeded("violation", only_new=True) == 2
    dt.acknowledge(tmp_path, *column(first, "findings", "finding_id"))
    assert first.n_unheeded("violation", only_new=True) == 0


@pytest.mark.parametrize(
    ("options", "muted"),
    [
        ({}, {"x", "approve", "amount", "sudo"}),
        ({"activities": "x,sudo"}, {"x", "sudo"}),
        ({"activities": "x, sudo", "perspectives": "flow, rules"}, {"x", "sudo"}),
        ({"attributes": "region"}, {"approve"}),
        ({"attributes": ["amount"]}, {"amount"}),
        ({"perspectives": "time,rules"}, {"approve", "sudo"}),
        ({"streams": "eu"}, {"amount"}),
        ({"streams": "eu", "perspectives": "flow"}, set()),
        ({"since": day(1), "until": day(7)}, set()),
        ({"since": "2024-01-11", "until": "2024-01-20"}, set()),
        ({"since": day(8.7), "until": day(12)}, {"x", "approve", "amount"}),
        ({"since": "2024-01-09", "until": "2024-01-09", "activities": "sudo"}, {"sudo"}),
    ],
)
def test_a_mute_covers_what_it_names_between_its_dates(tmp_path, options, muted):
    streams = [stream(), stream("eu")]
    publish(tmp_path, 7, streams=streams)
    dt.mute(tmp_path, **PLANNED | options)
    amounts = {"perspective": "data", "measure": "level", "attribute": "amount", "summary": "“amount” rose."}
    run = publish(
        tmp_path,
        10,
        streams=streams,
        drifts=[drift(8.5, summary="“x” appeared.")],
        shifts=[shift(8.5, segment='{"region": "north"}'), shift(8.5, activity=None, stream="eu", **amounts)],
        violations=[violation("a", 8.5, "Absence(sudo)", description="“sudo” never occurs.")],
    )
    rows = run.table("findings").to_pylist()
    assert {re.search("“(.*)”", row["summary"])[1] for row in rows if row["status"] == "muted"} == muted
    assert (len(rows), sum(news_of(run).values())) == (4, 4 - len(muted))
    assert run.n_unheeded("drift", only_new=True) == ("x" not in muted)


def test_a_mute_covers_effects_and_is_told_of_once_it_is_taken_back(tmp_path):
    run = publish(tmp_path, 10, drifts=[drift(8)], shifts=[shift(9.5, cause_id="drift-0")])
    mute_id = dt.mute(tmp_path, **PLANNED, activities="x")
    assert ({status for _, status in statuses(run)}, alert_of(run)) == ({"muted"}, None)
    dt.unmute(tmp_path, mute_id)
    assert news_of(run) == {"drift": 1}


def test_paging_waits_until_a_finding_is_large_enough_but_never_for_the_feed(tmp_path):
    paging = {"alert_perspectives": "flow,rules", "alert_min_cases": 3}

    def night(number, size, **rows):
        found = [violation(str(case), 9) for case in range(size)]
        rows |= {"drifts": [drift(8, n_cases=size)], "shifts": [shift(8)], "violations": found}
        return news_of(publish(tmp_path, number, **rows), **paging)

    assert [night(10, 2), night(11, 3), night(12, 3)] == [{}, {"drift": 1, "violation": 3}, {}]
    assert night(13, 3, streams=[stream(last=11, silent_after=day(12))]) == {"silence": 1}


def test_only_those_who_had_the_alert_get_its_follow_up(tmp_path):
    first, second = [], []
    alerts.send(publish(tmp_path, 10, drifts=[drift(8)]), [first.append])
    alerts.send(publish(tmp_path, 11), [first.append, second.append])
    assert ([alert.updates for alert in first], second) == ([{}, {"withdrawn": 1}], [])


def test_a_backfill_adds_to_the_status_and_changes_no_other_run(tmp_path):
    latest = publish(tmp_path, 40, options={"lookback": "21d"})
    publish(tmp_path, 10, drifts=[drift(8)], options={"lookback": "21d"})
    assert (status_of(tmp_path), statuses(latest)) == ([("drift", "open")], [])


def test_the_commands(tmp_path, capsys):
    run = publish(tmp_path, 10, drifts=[drift(8)])
    publish(tmp_path, 10, audit="other", shifts=[shift(8)])
    (drift_id,) = column(run, "drifts", "drift_id")
    assert main(["status", str(tmp_path)]) == 0 and drift_id in capsys.readouterr().out
    assert command(capsys, "acknowledge", tmp_path, drift_id, "drift-typo")[0] == 2
    assert command(capsys, "status", tmp_path, "--audit", "orders", "--fail-on-open")[0] == 1
    assert command(capsys, "acknowledge", tmp_path, "--audit", "orders", "all") == (
        0,
        {"acknowledged": [drift_id]},
    )

    assert command(capsys, "mute", tmp_path, "--since", "2024-01-09")[0] == 2
    planned = ["--since", "2024-01-09", "--until", "2024-01-12", "--perspectives", "time", "--reason", "Move"]
    _, added = command(capsys, "mute", tmp_path, "--audit", "other", *planned)
    code, status = command(capsys, "status", tmp_path, "--fail-on-open")
    assert (code, [row["status"] for row in status["findings"]]) == (0, ["acknowledged", "muted"])
    assert [[mute["reason"] for mute in audit["mutes"]] for audit in status["audits"]] == [[], ["Move"]]
    assert sorted(pd.read_parquet(tmp_path / "findings").status) == ["acknowledged", "muted"]
    assert "Move" in (tmp_path / "reports/index.html").read_text()
    assert [command(capsys, "mute", tmp_path, "--remove", added["mute_id"])[0] for _ in range(2)] == [0, 2]
    assert status_of(tmp_path, audit="other") == [("shift", "open")]
    assert command(capsys, "status", tmp_path / "nowhere")[0] == 2


def test_the_index_lists_every_night_of_audits_that_run_side_by_side(tmp_path):
    nights = [(audit, night) for night in (10, 11) for audit in "abc"]
    with ThreadPoolExecutor(6) as pool:
        runs = list(
            pool.map(
                lambda each: publish(tmp_path, each[1], audit=each[0], options={"as_of": day(each[1])}),
                nights,
            )
        )
    assert linked_runs(tmp_path) == {run.run_id for run in runs}
    dt.prune(tmp_path, keep=1)
    assert linked_runs(tmp_path) == {run.run_id for run in runs[3:]}


def test_acknowledging_the_id_in_an_alert_covers_what_was_told_with_it(tmp_path):
    run = publish(tmp_path, 10, drifts=[drift(8)], shifts=[shift(9.5, cause_id="drift-0")])
    (told,) = re.findall(r"Id: (\S+)", alert_of(run).text)
    dt.acknowledge(tmp_path, told)
    assert status_of(tmp_path) == [("shift", "acknowledged"), ("drift", "acknowledged")]
    assert run.n_unheeded("shift") == 0
    dt.acknowledge(tmp_path, told, undo=True)
    assert status_of(tmp_path) == [("shift", "open"), ("drift", "open")]


@pytest.mark.parametrize(
    ("kind", "found"), [("episode", drift(7, 8)), ("shift", shift(7, 8)), ("shift", shift(7))]
)
def test_an_acknowledged_finding_trips_no_gate_when_it_has_ended_or_in_an_earlier_run(tmp_path, kind, found):
    first, second = (publish(tmp_path, night, **{f"{kind}s": [found]}) for night in (10, 11))
    assert (first.n_unheeded(kind, only_new=True), second.n_unheeded(kind)) == (1, 1)
    dt.acknowledge(tmp_path, *column(first, f"{kind}s", f"{kind}_id"))
    assert (first.n_unheeded(kind, only_new=True), second.n_unheeded(kind)) == (0, 0)


def test_a_run_dated_in_the_future_is_not_shown_as_the_last(tmp_path, capsys):
    publish(tmp_path, 30_000)
    publish(tmp_path, 10)
    assert main(["status", str(tmp_path)]) == 0
    assert "Last run as of 11 Jan 2024" in capsys.readouterr().out

"""With `mask_case_ids`, nothing that a person reads holds an id, an actor or an attribute's value."""

import json
import sqlite3

import pandas as pd
import pytest

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.simulation.offices import office
from drift_tasks.simulation.strikes import Strike
from tests.store.staged import alert_of, column, day, drift, publish, shift, stream


@pytest.fixture
def events():
    steps = [
        (case, step) for case in range(300) for step in ("open", "sudo" if case == 7 else "read", "close")
    ]
    rows = [
        (f"SECRET{c}", step, str(day(c / 30 + n / 1e4)), f"SECRET{c % 2}")
        for n, (c, step) in enumerate(steps)
    ]
    return pd.DataFrame(rows, columns=["case", "activity", "timestamp", "Login Name"])


def seen_by_people(run, capsys):
    assert main(["status", str(run.out)]) == main(["status", str(run.out), "--json"]) == 0
    pages = (file.read_bytes().decode() for file in (run.out / "reports").children())
    alert = alert_of(run)
    return "".join([*pages, capsys.readouterr().out, alert.text if alert else ""])


@pytest.mark.parametrize("mask", [False, True])
def test_resources_and_attribute_values(tmp_path, capsys, mask):
    segment = json.dumps({"region": "SECRET ” north", "team": ["SECRET4", "SECRET5"], "amount": [5, 9]})
    handover = {"perspective": "resource", "measure": "resource", "attribute": "clerk", "value": "SECRET1"}
    summary = "“SECRET1” took over “approve” from “a “SECRET2” SECRET3”."
    run = publish(
        tmp_path,
        10,
        mask_case_ids=mask,
        drifts=[
            drift(
                8, segment=segment, summary="“x” appeared where “region” is “SECRET ” north”, in “SECRET5”."
            )
        ],
        shifts=[
            shift(9, **handover, summary=summary),
            shift(9, activity="pay", cause_id="shift-0", segment=segment),
        ],
        series=[
            {
                "stream": "all",
                "finding_id": "shift-0",
                "time": day(9),
                "label": "By “SECRET1”",
                "value": 1.0,
                "level": 1.0,
                "trials": 5,
                "unit": "share",
            }
        ],
    )
    text = seen_by_people(run, capsys)
    assert ("SECRET" not in text) == mask
    assert ("“hidden” took over “approve” from “hidden”." in text) == mask
    assert "“x” appeared where “region” is" in text and "SECRET1" in run.table("shifts")["value"].to_pylist()


@pytest.mark.parametrize(
    "options",
    [
        {"by": "login_name", "session_keys": "Login Name", "session_gap": "1h"},
        {"by": "site,ACCOUNT", "session_keys": "host,account|ip", "session_gap": "1h"},
        {"by": "clerk", "resource": "Clerk"},
        {"by": "user"},
        {"by": "team", "attributes": "region,Team"},
    ],
    ids=str,
)
def test_streams_that_are_named_after_people(tmp_path, capsys, options):
    rows = {"streams": [stream("SECRET")], "drifts": [drift(8, stream="SECRET")]}
    run = publish(tmp_path, 10, mask_case_ids=True, options=options, **rows)
    dt.mute(tmp_path, since=day(20), until=day(21), streams="SECRET")
    text = seen_by_people(run, capsys)
    assert "SECRET" not in text and "drift in Stream 1" in text


@pytest.fixture(scope="module")
def secret_office(tmp_path_factory):
    strikes = [Strike("new_step", 30, segment={"region": "north"}), Strike("robot", 33)]
    events = office(45, strikes).to_pandas()
    for name in ("case_id", "resource", "region", "channel"):
        events[name] = "SECRET " + events[name]
    events.to_parquet(path := tmp_path_factory.mktemp("office") / "log.parquet")
    return str(path)


@pytest.mark.parametrize(
    "command",
    [
        ["detect", "--attributes", "auto"],
        ["detect", "--attributes", "resource,channel", "--by", "channel"],
        ["replay", "--attributes", "auto", "--every", "10d", "--start", "2025-02-05"],
        ["replay", "--by", "channel", "--attributes", "channel", "--every", "10d", "--start", "2025-02-05"],
        ["compare", "--attributes", "auto", "--at", "2025-02-07"],
        ["compare", "--by", "region", "--values", "SECRET south,SECRET north"],
    ],
    ids=" ".join,
)
def test_commands_that_publish_nothing(secret_office, capsys, command):
    for options in ([], ["--json"], ["--mask-case-ids"], ["--mask-case-ids", "--json"]):
        assert main([*command, secret_office, *options]) == 0
        printed = capsys.readouterr().out
        assert "Check fraud" in printed and ("SECRET" in printed) != ("--mask-case-ids" in options)


def test_a_whole_audit_with_attributes(secret_office, tmp_path, capsys):
    run = dt.audit(secret_office, tmp_path, attributes="auto", mask_case_ids=True)
    assert sum("SECRET" in summary for summary in column(run, "findings", "summary")) >= 2
    assert "SECRET" not in seen_by_people(run, capsys) + run._repr_html_()


def test_rejected_rows_and_errors_of_a_database(events, tmp_path, capsys):
    events.loc[50, ["case", "activity"]] = "SECRET" * 20, None
    with sqlite3.connect(tmp_path / "log.db") as connection:
        events.to_sql("events", connection, index=False)
    source, options = (
        f"sqlite:///{tmp_path}/log.db",
        {"table": "events", "resource": "Login Name", "mask_case_ids": True},
    )
    assert "SECRET" not in seen_by_people(
        dt.audit(source, tmp_path / "out", tolerance=0.1, **options), capsys
    )
    with pytest.raises(dt.InputError, match="1 with no activity") as refusal:
        dt.audit(source, tmp_path / "out", **options)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("extra", [[], ["--json"], ["--out", "out"], ["--out", "out", "--json"]], ids=str)
def test_check_in_a_terminal(events, tmp_path, capsys, monkeypatch, extra):
    monkeypatch.chdir(tmp_path)
    events.drop(columns="case").to_csv("log.csv", index=False)
    dt.Specification.of([dt.Rule("Absence", "sudo", n=1)]).save("rules.json")
    sessions = ["--session-keys", "Login Name", "--session-gap", "30m", "--by", "login_name"]
    assert main(["check", "log.csv", "--spec", "rules.json", "--mask-case-ids", *sessions, *extra]) == 0
    printed = "".join(capsys.readouterr())
    assert "sudo" in printed and "SECRET" not in printed


@pytest.mark.parametrize(
    "command",
    [
        ["audit", "--out", "out"],
        ["check", "--spec", "rules.json"],
        ["detect"],
        ["replay"],
        ["compare", "log.csv"],
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "content",
    [
        "SECRET1,open,2024-01-01\nSECRET1,close,2024-01-02\n",
        "case,activity,timestamp\na,b,2024-01-01\nc,d,it's SECRET\n",
    ],
    ids=["no header", "shifted cells"],
)
def test_errors_in_a_terminal(tmp_path, capsys, monkeypatch, command, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(content)
    dt.Specification.of([dt.Rule("Init", "open")]).save("rules.json")
    for mask in ([], ["--mask-case-ids"]):
        assert main([*command, "log.csv", *mask]) == 2
        message = capsys.readouterr().err
        assert "log.csv" in message and ("SECRET" not in message) == bool(mask)

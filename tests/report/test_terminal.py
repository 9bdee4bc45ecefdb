"""The short tables of the command line, and a run in a notebook."""

import pyarrow as pa
import pytest
from rich.text import Text

import drift_tasks as dt
from drift_tasks.report import terminal
from drift_tasks.report.digest import run_html
from tests.report.runs import NAMES, SECRET, multiplied, text_of

STEERING = "[red]x[/]:smile:\x1b[2J\n"
SPELLED = r"[red]x[/]:smile:\x1b[2J\n"


@pytest.fixture
def log():
    return dt.EventLog.from_traces([["a", "b"]] * 300 + [["a", STEERING, "b"]] * 300)


def test_every_table_shows_a_name_as_text(log, capsys):
    old = dt.EventLog.from_traces([["a", "b"]])
    violations = dt.check(log, [dt.Rule("Absence", STEERING, n=1)])
    for show in (
        lambda: terminal.print_drifts({"all": dt.detect(log)}),
        lambda: terminal.print_rules(dt.mine(log, 0.5)),
        lambda: terminal.print_violations(violations.append_column("stream", pa.repeat("all", 300))),
        lambda: terminal.print_contrast(dt.contrast({"old": old, "new": log})),
    ):
        show()
        printed = capsys.readouterr().out
        assert SPELLED in printed and "\x1b" not in printed
        assert "Stream" not in printed and " \n" not in printed


def test_streams_are_named_where_there_are_several(log, capsys):
    terminal.print_drifts({"north": dt.detect(log), "south": dt.detect(dt.EventLog.from_traces(["ab"]))})
    headline, *_, row = capsys.readouterr().out.splitlines()
    assert headline == "1 drift in 601 cases of 2 streams; 1 had too few cases to judge"
    assert row.split()[:4] == ["north", "300", "sudden", "drift"]
    terminal.print_rules(
        dt.Specification.per_stream({name: [dt.Rule("Init", name[0])] for name in ("up", "down")})
    )
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()[-2:]] == [
        ["up", "Init(u)"],
        ["down", "Init(d)"],
    ]


def test_a_narrow_terminal_puts_the_sentence_below_its_facts(log, capsys, monkeypatch):
    for name, value in {"COLUMNS": "60", "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    terminal.print_drifts({"all": dt.detect(log)})
    _, _, facts, *sentence = Text.from_ansi(capsys.readouterr().out).plain.splitlines()
    assert facts == "Position 300 | sudden drift | Cases 300"
    assert " ".join(map(str.strip, sentence)).startswith(f"“{SPELLED}” appeared between “a” and “b”")
    assert max(map(len, sentence)) <= 60


def test_a_large_run_stays_short_and_says_so(loans, capsys):
    terminal.print_run(multiplied(loans, 50), "out/report.html")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "The process changed: 100 new drifts in 50 of 50 streams"
    assert lines[-3:] == ["And 70 more; the result tables hold all.", "", "Report: out/report.html"]
    assert len(lines) < 70


@pytest.mark.parametrize("mask", [False, True])
def test_case_ids_show_unless_masked(screening, capsys, mask):
    terminal.print_run(screening, mask_case_ids=mask)
    for shown in (capsys.readouterr().out, text_of(run_html(screening, mask))):
        assert "3 of 100 cases broke a rule" in shown and NAMES[1] in shown
        assert (SECRET not in shown) == mask

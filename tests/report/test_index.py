"""The page of all audits, and the same in a terminal."""

import re

import pytest

from drift_tasks.report import render_index, terminal
from tests.report.runs import NAMES, on, text_of


def _audit(name, verdict, *statuses):
    nights = [
        {"run_id": f"{name[0]}_{day}", "as_of": on(day), "n_cases": 70, "verdicts": {verdict: 1}}
        | {"n_new": {"drift": len(statuses) * (day == 2)}}
        for day in (1, 2, 3)
    ]
    common = {
        "kind": "drift",
        "stream": "all",
        "changed_at": on(1),
        "n_cases": 9,
        "segment": None,
        "is_new": False,
    }
    findings = [
        common | {"finding_id": f"drift-{status}", "status": status, "summary": NAMES[1]}
        for status in statuses
    ]
    mute = {"mute_id": "mute-1", "since": on(1), "until": on(9), "activities": ["Pack"], "reason": "A move."}
    mutes = [mute | {"attributes": [], "streams": [], "perspectives": []}] * ("muted" in statuses)
    return {"audit": name, "kind": "audit", "findings": findings, "nights": nights, "mutes": mutes}


@pytest.fixture
def audits():
    return [
        _audit("billing", "stable"),
        _audit("claims", "drifted", "acknowledged"),
        _audit("exports", "too_few_cases"),
        _audit(NAMES[0], "drifted", "open", "muted"),
    ]


def test_what_needs_attention_comes_first(audits, capsys):
    terminal.print_status(audits)
    for text in (text_of(render_index(audits)), capsys.readouterr().out):
        parts = ["Open findings in 1 of 4 audits", NAMES[0], "1 open finding", "drift-open", "drift-muted"]
        parts += ["exports", "No verdict", "billing", "claims", "1 acknowledged"]
        places = [text.index(part) for part in parts]
        assert places == sorted(places) and NAMES[1] in text
        assert (
            "mute-1 covers the activities Pack from 1 Jan 2025, 00:00 to 9 Jan 2025, 00:00: A move." in text
        )


def test_every_night_links_to_its_report(audits):
    html = render_index(audits[1:2], "report?run={}".format)
    strip = re.findall(r'<a class="(\w+)" href="report\?run=(\w+)"', html)
    assert strip == [("notice", "c_1"), ("alert", "c_2"), ("notice", "c_3")]
    assert "Last audit: 3 Jan 2025" in text_of(html) and len(html) < 30_000


def test_without_audits_it_does_not_say_that_all_is_well():
    assert "No audit to show" in text_of(render_index([]))

import re
from html import unescape

import pyarrow as pa
import pytest

import drift_tasks as dt
from drift_tasks.report.flagged_cases import Violations
from tests.screening.logs import day, orders, table
from tests.screening.test_bursts import logins, spray


def text_of(run):
    body = run.report.read_bytes().decode().partition("<main")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def test_every_rule_of_a_case_is_on_the_page_with_the_right_blame(tmp_path):
    rules = [dt.Rule("Exists", f"step {i}", n=1) for i in range(6)]
    rules += [dt.Rule("Response", "order", "pay"), dt.Rule("End", "close"), dt.Rule("Absence", "ship", n=1)]
    events = pa.table({"case": ["1", "1"], "activity": ["order", "ship"]})
    cases = text_of(dt.screen(events, rules, tmp_path)).partition("Cases to look at")[2]
    assert all(f"Expected: {rule.sentence}" in cases for rule in rules) and "7 more rules" in cases
    assert "“step 0” occurs at least once. Still missing after the last event, number 2, “ship”." in cases
    assert "followed by “pay”. Awaited in vain for event 1, “order”." in cases
    assert "ends with “close”. The case stops after event 2, “ship”." in cases
    assert "“ship” never occurs. At event 2, “ship”." in cases


def test_a_baseline_leads_with_its_cases_by_score(tmp_path):
    rows = orders(12, 100, hours=0.02)
    baseline = dt.baseline(dt.read_log(table(rows), as_of=day(10)))
    rows += [
        ("mild", a, 11.5 + i / 1e4) for i, a in enumerate(["create", "check", "sudo", "reject", "close"])
    ]
    rows += [("wild", a, 11.2 + i / 1e4) for i, a in enumerate(["create", "scp", "rm", "close"])]
    run = dt.screen(table(rows), baseline, tmp_path, as_of=day(12), lookback="1d")
    text, score = text_of(run), run.table("scores")["score"][0].as_py()
    assert f"2 of {run.table('streams')['n_judged'][0]} cases were flagged" in text
    assert (
        text.index(f"wild New {score:.1f} “scp” is not a known") < text.index("mild") < text.index("Reasons")
    )
    assert all(
        f"“{name}” is not a known activity" in text.partition("Reasons")[2] for name in ("sudo", "scp", "rm")
    )


@pytest.mark.parametrize(
    ("extra", "headline"),
    [(spray(8.5), "! 1 new burst"), (spray(8.5, 300, "scan"), "! The system changed 300 of")],
    ids=["burst", "upheaval"],
)
def test_the_headline_tells_what_no_single_case_does(tmp_path, extra, headline):
    baseline = dt.baseline(dt.read_log(table(logins(0, 7))))
    assert headline in text_of(dt.screen(table(logins(8, 1, seed=1) + extra), baseline, tmp_path))


def test_format_1_rows_name_their_unknown_activities():
    rows = [
        {"stream": "all", "position": i, "rule": "OnlyKnown", "event_activity": name}
        | {"description": "Only known activities occur."}
        for i, name in enumerate("xyx")
    ]
    assert [(rule.statement, rule.n_cases) for rule in Violations(pa.Table.from_pylist(rows)).rules(9)] == [
        ("“x” is not a known activity.", 2),
        ("“y” is not a known activity.", 1),
    ]

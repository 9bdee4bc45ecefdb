import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from drift_tasks.store import alerts
from tests.store.staged import alert_of, column, day, drift, ledger, publish, stream, violation


def broken(alert):
    raise ConnectionError("the chat is down")


def test_findings_are_grouped_and_explained(tmp_path):
    streams = [stream("eu"), stream("us", last=5, silent_after=day(6))]
    found = [violation(case, 3, stream="eu") for case in "abcd"]
    drifts = [drift(7, stream="eu", changed_at=day(7.5), n_cases=1200)]
    run = publish(tmp_path, 10, streams=streams, drifts=drifts, violations=found)
    assert alert_of(run).text.splitlines() == [
        "orders: 1 new silent stream, 1 new drift, 4 new violations",
        "",
        "- 2024-01-06 00:00 UTC, silent stream in us: No events have come for longer than is usual.",
        f"  Id: {column(run, 'findings', 'finding_id')[0]}",
        "- 2024-01-08 12:00 UTC, drift in eu (1,200 cases): The process changed.",
        "  x appeared.",
        "  Example cases: alice@example.org",
        f"  Id: {column(run, 'drifts', 'drift_id')[0]}",
        "- 4 cases in eu broke Init(a): A case starts with a.",
        "  Example cases: a, b, c",
        "",
        f"Report: {run.report}",
    ]


def test_a_sent_alert_is_not_repeated_by_a_retry_a_rerun_or_the_next_night(tmp_path):
    found = {"drifts": [drift(8)], "violations": [violation("a", 3)]}
    run = publish(tmp_path, 10, **found)
    assert alert_of(run).counts == {"drift": 1, "violation": 1}
    assert [alert_of(r) for r in (run, publish(tmp_path, 10, **found), publish(tmp_path, 11, **found))] == [
        None
    ] * 3
    assert [entry["sent"] for entry in ledger(run)] == [True, True]


def test_a_failing_notifier_neither_holds_up_nor_repeats_the_others(tmp_path):
    run, first, last = publish(tmp_path, 10, drifts=[drift(8)]), [], []
    with pytest.raises(ConnectionError):
        alerts.send(run, [first.append, broken, last.append])
    assert (len(first), len(last), ledger(run)[0]["sent"]) == (1, 1, False)
    mended = []
    alerts.send(run, [first.append, mended.append, last.append])
    assert first == mended == last
    assert ledger(run)[0]["sent"]


def test_an_alert_that_never_went_out_goes_with_a_later_run(tmp_path):
    with pytest.raises(ConnectionError):
        alerts.send(publish(tmp_path, 10, drifts=[drift(8)], violations=[violation("a", 3)]), [broken])
    assert alert_of(publish(tmp_path, 40, options={"lookback": "21d"})).counts == {"drift": 1, "violation": 1}


def test_a_withdrawn_finding_is_told_only_if_it_comes_back(tmp_path):
    publish(tmp_path, 10, drifts=[drift(8)])
    assert alert_of(publish(tmp_path, 11)) is None
    assert alert_of(publish(tmp_path, 12, drifts=[drift(8)])).counts == {"drift": 1}


def test_runs_that_finish_together_send_one_alert(tmp_path):
    runs, sent = [publish(tmp_path, night, drifts=[drift(8)]) for night in (10, 11, 12)], []

    def slow(alert):
        time.sleep(0.05)
        sent.append(alert)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda run: alerts.send(run, [slow]), runs))
    assert len(sent) == 1


def test_masking_leaves_no_case_id(tmp_path):
    run = publish(tmp_path, 10, mask_case_ids=True, drifts=[drift(8)], violations=[violation("alice", 3)])
    alert = alert_of(run)
    assert "x appeared" in alert.text
    assert "alice" not in repr(alert) + alert.text


def test_masking_hides_a_stream_that_is_named_after_its_actor(tmp_path):
    options = {"by": "user", "session_keys": "user", "session_gap": "30m"}
    rows = {"streams": [stream("alice"), stream("bob")], "violations": [violation("bob 1", 3, stream="bob")]}
    text = alert_of(publish(tmp_path, 10, mask_case_ids=True, options=options, **rows)).text
    assert "1 case in Stream 2 broke" in text and "bob" not in text


def test_a_message_stays_short(tmp_path):
    found = [violation(f"case {n}", 3, f"Init({n % 50})", description="word " * 1000) for n in range(5000)]
    alert = alert_of(publish(tmp_path, 30, drifts=[drift(n + 1) for n in range(25)], violations=found))
    assert alert.counts == {"drift": 25, "violation": 5000}
    assert "- And 15 more findings." in alert.lines and "- And 40 more broken rules." in alert.lines
    assert len(alert.text) < 6000


def test_names_stay_text(tmp_path):
    name = "<b>x</b>\r\n- Drift: forged"
    alert = alert_of(
        publish(tmp_path, 10, audit=name, streams=[stream(name)], drifts=[drift(8, stream=name)])
    )
    assert alert.subject == "<b>x</b> - Drift: forged: 1 new drift"
    assert sum(line.startswith("- ") for line in alert.text.splitlines()) == 1
    assert "<b>" not in alert.html and "&lt;b&gt;x" in alert.html

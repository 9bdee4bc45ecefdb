"""Each kind of finding, from its first night to its last."""

import pyarrow as pa

from drift_tasks.store.entering import Memory, enter_run
from drift_tasks.store.ledger import Viewpoint
from drift_tasks.tables import TABLES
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

SURGE = {"perspective": "volume", "measure": "arrivals", "activity": None, "summary": "Arrivals doubled."}


def fault(start, end=None):
    facts = {"stream": "all", "fault": "duplicates", "summary": "Rows come twice."}
    return facts | {"changed_at": day(start), "ended_at": day(end)}


def test_nights_in_memory_give_what_published_nights_give(tmp_path):
    memory, told = Memory(), []
    for night, shifts in {10: [], 11: [shift(9)], 12: [shift(9.1)], 13: []}.items():
        run = publish(tmp_path, night, shifts=shifts)
        rows = {"streams": [stream(last=night)], "shifts": [row | {"shift_id": "shift-0"} for row in shifts]}
        tables = {name: pa.Table.from_pylist(rows[name], TABLES[name].schema) for name in rows}
        entered = enter_run(tables, memory, Viewpoint("orders", run.run_id, day(night), None, "start"))
        for name in ("streams", "shifts", "findings"):
            ours, theirs = (
                t.drop_columns(["audit", "run_id"]) for t in (entered.tables[name], run.table(name))
            )
            assert ours == theirs
        told.append(len(entered.due))
        memory = entered.told()
    assert told == [0, 1, 0, 0]


def test_a_shift_is_told_when_it_begins_and_when_it_ends(tmp_path):
    nights = {10: shift(8), 11: shift(8.1), 12: shift(8, 11), 13: shift(8, 11)}
    runs = [(run := publish(tmp_path, n, shifts=[row]), news_of(run)) for n, row in nights.items()]
    assert [news for _, news in runs] == [{"shift": 1}, {}, {"ended": 1}, {}]
    assert [statuses(run) for run, _ in runs] == [[("shift", s)] for s in ("open", "open", "ended")] + [[]]
    assert len({column(run, "shifts", "shift_id")[0] for run, _ in runs}) == 1
    assert [run.summary()["n_new_shifts"] for run, _ in runs] == [1, 0, 0, 0]


def test_shifts_alone_give_the_verdict_shifted(tmp_path):
    streams = [stream("a"), stream("b"), stream("c", verdict="drifted")]
    run = publish(tmp_path, 10, streams=streams, shifts=[shift(8, stream="b"), shift(8, stream="c")])
    assert column(run, "streams", "verdict") == ["stable", "shifted", "drifted"]


def test_a_surge_and_its_queues_are_one_alert(tmp_path):
    found = [shift(8.2, cause_id="shift-1"), shift(8, **SURGE)]
    series = [{"stream": "all", "finding_id": "shift-1", "time": day(8), "value": 1.0, "label": "Cases"}]
    run = publish(tmp_path, 10, shifts=found, series=series)
    surge = column(run, "shifts", "shift_id")[1]
    assert column(run, "shifts", "cause_id") == [surge, None] and column(run, "series", "finding_id") == [
        surge
    ]
    alert = alert_of(run)
    assert alert.counts == {"shift": 1}
    assert alert.lines[:2] == (
        "- 2024-01-09 00:00 UTC, volume shift (100 cases): Arrivals doubled.",
        "  With it: The wait for “approve” doubled.",
    )
    later = publish(tmp_path, 11, shifts=[*found, shift(9, activity="ship", cause_id="shift-1")])
    assert (later.n_new["shift"], alert_of(later)) == (1, None)
    alone = [shift(8.2), shift(9, activity="ship")]
    assert news_of(publish(tmp_path, 12, shifts=alone, streams=[stream(verdict="drifted")])) == {
        "shift": 1,
        "withdrawn": 1,
    }


def test_an_effect_is_not_told_when_its_cause_leaves_the_window(tmp_path):
    nights = {
        10: [shift(8, **SURGE)],
        11: [shift(8, **SURGE), shift(10, cause_id="shift-0")],
        29: [shift(10)],
    }
    news = [
        news_of(publish(tmp_path, n, shifts=rows, options={"lookback": "21d"})) for n, rows in nights.items()
    ]
    assert news == [{"shift": 1}, {}, {}]


def test_whoever_got_an_alert_hears_that_it_was_withdrawn_but_not_each_time_it_flickers(tmp_path):
    news = [
        news_of(publish(tmp_path, night, drifts=[drift(8)] * (night % 2 == 0))) for night in range(10, 16)
    ]
    assert news == [{"drift": 1}, {"withdrawn": 1}, {"back": 1}, {}, {}, {}]
    alert = alert_of(publish(tmp_path, 16, shifts=[shift(15)]))
    assert alert.subject == "orders: 1 new shift, 1 earlier finding withdrawn"
    assert alert.lines[-2:] == ("Withdrawn:", "- 2024-01-09 00:00 UTC, drift: The process changed.")


def test_a_violation_that_is_mended_is_followed_up_once(tmp_path):
    found = {10: "ab", 11: "a", 12: "a"}
    runs = [
        (run := publish(tmp_path, n, check=True, violations=[violation(c, 9) for c in cases]), news_of(run))
        for n, cases in found.items()
    ]
    assert [news for _, news in runs] == [{"violation": 2}, {"withdrawn": 1}, {}]
    assert statuses(runs[1][0]) == [("violation", "open"), ("violation", "withdrawn")]


def test_a_fault_is_one_finding_until_it_ends(tmp_path):
    nights = {10: [fault(9)], 11: [fault(9)], 12: [fault(9, 11.5)], 13: [fault(9, 11.5), fault(12.5)]}
    news = [news_of(run := publish(tmp_path, night, faults=rows)) for night, rows in nights.items()]
    assert news == [{"fault": 1}, {}, {"ended": 1}, {"fault": 1}]
    assert publish(tmp_path, 13, faults=nights[13]).table("faults") == run.table("faults")


def test_three_runs_without_a_verdict_are_a_finding(tmp_path):
    def night(number, can_judge):
        small = {} if can_judge else {"verdict": "too_few_cases", "reason": "Set lookback to 90d."}
        return alert_of(publish(tmp_path, number, streams=[stream(last=number, **small)]))

    assert [night(n, n == 12) for n in (10, 11, 12, 13, 14, 14)] == [None] * 6
    assert "The last 3 runs could not judge the process. Set lookback to 90d." in night(15, False).text
    assert (night(16, False), night(17, True).updates) == (None, {"ended": 1})


def test_a_few_small_streams_are_no_blind_spell(tmp_path):
    streams = [stream("large"), stream("small", last=1, verdict="too_few_cases")]
    assert [statuses(publish(tmp_path, night, streams=streams)) for night in range(10, 14)] == [[]] * 4

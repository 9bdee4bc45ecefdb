from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings

from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog, Ragged, Span
from drift_tasks.mining import Rule, Specification, offences, satisfied
from drift_tasks.screening import checking
from drift_tasks.screening.flagging import screen_log
from drift_tasks.screening.overdue import Patience
from drift_tasks.screening.verbs import check
from drift_tasks.tables import TABLES
from tests.mining import naive

RULES = naive.all_rules("ABZ")


def rows(table, *columns):
    return list(zip(*(table[name].to_pylist() for name in columns), strict=True))


def reported(rule, trace):
    if rule.known is None:
        return [naive.first_offence(rule, trace)]
    return sorted(trace.index(name) for name in set(trace) - set(rule.known))


def expected_rows(traces, rules):
    offences = ((i, r, event, t) for i, t in enumerate(traces) for r in rules for event in reported(r, t))
    return [
        (i, str(rule), *((event, trace[event]) if trace else (None, None)))
        for i, rule, event, trace in offences
        if event is not None
    ]


def found_rows(traces, rules):
    table = check(EventLog.from_traces(traces), rules)
    return rows(table, "position", "rule", "event_index", "event_activity")


def all_pending(traces):
    return replace(EventLog.from_traces(traces), start_times=np.zeros(len(traces), np.int64))


def check_pending(log, rules, since):
    return screen_log(log, Specification.of(rules), Patience(now=since, longest=0)).violations()


def test_every_short_trace_offends_where_table_1_says():
    traces, rules = naive.all_traces("ABC", 5), naive.all_rules("AB")
    assert found_rows(traces, rules) == expected_rows(traces, rules)


@settings(max_examples=30)
@given(naive.logs)
def test_longer_traces_and_activities_that_the_log_lacks(traces):
    traces = [*traces, "".join(traces), *traces]
    assert found_rows(traces, RULES) == expected_rows(traces, RULES)
    log = EventLog.from_traces(traces)
    holds = satisfied(log, RULES)[:, log.case_variants]
    assert holds.tolist() == [[naive.holds(rule, trace) for trace in traces] for rule in RULES]


def test_results_that_fill_several_blocks(monkeypatch):
    monkeypatch.setattr(offences, "_BLOCK", 5)
    monkeypatch.setattr(checking, "_ROWS_A_CHUNK", 50)
    traces = naive.all_traces("ABC", 2) * 2
    assert found_rows(traces, RULES) == expected_rows(traces, RULES)


@pytest.mark.parametrize("rule", [r for r in naive.all_rules("AB") if r.a != "B"], ids=str)
def test_a_pending_case_breaks_exactly_what_no_continuation_mends(rule):
    traces, endings = naive.all_traces("ABC", 4), [*naive.all_traces("ABC", 3), "BBBB"]
    doomed = [i for i, t in enumerate(traces) if not any(naive.holds(rule, t + more) for more in endings)]
    assert check_pending(all_pending(traces), [rule], 0)["position"].unique().to_pylist() == doomed


def test_a_pending_case_is_blamed_for_the_event_that_it_cannot_mend():
    log, rules = (
        all_pending(["BAC", "ABB"]),
        [Rule("ChainSuccession", "A", "B"), Rule("Succession", "C", "A")],
    )
    assert rows(check_pending(log, rules, 0), "position", "event_index") == [(0, 1), (0, 1), (1, 2), (1, 0)]


def test_cases_of_one_variant_differ_once_one_has_matured():
    log = replace(EventLog.from_traces(["A", "A", "A"]), start_times=np.array([9, 1, 9]))
    assert check_pending(log, [Rule("Response", "A", "B")], 5)["position"].to_pylist() == [1]
    assert check_pending(log, [Rule("Response", "A", "B")], 10)["position"].to_pylist() == [0, 1, 2]


def test_a_row_names_the_case_the_rule_and_the_event():
    times = Ragged(np.arange(6) * 1_000_000, np.array([0, 2, 4, 6, 6]))
    log = replace(EventLog.from_traces(["AB", "AB", "BA", ""]), event_times=times).slice(Span(1, 4))
    table = check(log, [Rule("End", "B")])
    assert table.to_pylist()[0] == {
        "case_id": "2",
        "position": 2,
        "rule": "End(B)",
        "description": "A case ends with “B”.",
        "event_index": 1,
        "event_activity": "A",
        "event_time": datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC),
    }
    assert rows(table, "position", "event_index", "event_activity", "event_time")[1] == (3, None, None, None)


@pytest.mark.parametrize(("traces", "rules"), [([], RULES), (["A"], [Rule("Init", "A")])])
def test_no_violations_are_an_empty_table_of_the_contract(traces, rules):
    table = check(EventLog.from_traces(traces), rules)
    assert len(table) == 0
    assert TABLES["violations"].conform(table).schema == TABLES["violations"].schema


def test_an_offence_deep_in_a_case_of_a_million_events():
    trace = "AB" * 499_999 + "AA"
    rules = [Rule("ChainResponse", "A", "B"), Rule("Response", "A", "B"), Rule("Absence", "B", n=400_000)]
    assert check(EventLog.from_traces([trace]), rules)["event_index"].to_pylist() == [
        999_998,
        999_998,
        799_999,
    ]


def test_rules_of_several_streams_do_not_apply_to_one_log():
    per_stream = Specification.per_stream({"x": [Rule("Init", "A")], "y": [Rule("Init", "B")]})
    with pytest.raises(InputError, match="for_stream"):
        check(EventLog.from_traces(["A"]), per_stream)

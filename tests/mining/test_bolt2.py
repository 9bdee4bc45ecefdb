import csv
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.mining import Rule, cohort, mine
from drift_tasks.mining.activity_counts import count_activities
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.metrics import Tallies, rows_of
from drift_tasks.mining.pairs import MAX_PAIRED_ACTIVITIES, count_pairs
from drift_tasks.mining.specification import Specification
from tests.mining import naive

BINARY = [
    *("Choice", "ExclChoice", "RespExistence", "CoExistence", "Precedence", "ChainPrecedence", "Response"),
    *("ChainResponse", "Succession", "ChainSuccession", "Surround", "NotCoExistence"),
]
supports = st.sampled_from(["0.01", "0.25", "0.5", "0.7", "1"])


def mined(traces, support):
    return {str(rule): rule for rule in mine(EventLog.from_traces(traces), support)}


def measured(traces):
    """Every binary rule over the log's activities, with the metrics that follow from the counts."""
    log = EventLog.from_traces(traces)
    counts = count_activities(Cohort.of(log))
    tallies = Tallies(counts, count_pairs(Cohort.of(log), counts.codes))
    names, pairs = tuple(log.activities[c] for c in counts.codes), ~np.eye(len(counts.codes), dtype=bool)
    blocks = (rows_of(template, pairs, tallies[template], counts.n_cases) for template in BINARY)
    return {str(rule): rule for rows in blocks for rule in Specification(names, rows)}


def metrics_of(rule):
    return rule.support, rule.restrictive_support, rule.confidence


@given(naive.logs)
def test_counts_give_the_three_metrics_of_every_template(traces):
    rules = measured(traces)
    assert len(rules) == len(BINARY) * len(list(permutations(set("".join(traces)), 2)))
    for rule in rules.values():
        assert metrics_of(rule) == naive.metrics(rule, traces), rule


@settings(max_examples=300)
@given(naive.logs, supports)
def test_mining_equals_a_literal_descent(traces, support):
    rules = mine(EventLog.from_traces(traces), float(support))
    assert sorted(str(rule) for rule in rules) == sorted(map(str, naive.bolt2(traces, Fraction(support))))
    assert [metrics_of(rule) for rule in rules] == [naive.metrics(rule, traces) for rule in rules]


@given(naive.logs, supports, st.integers(1, 4))
def test_partitioning_changes_nothing(traces, support, size):
    log = EventLog.from_traces(traces)
    assert mine(naive.Partitioned(log, size), float(support)) == mine(log, float(support))


def test_a_log_that_fills_the_queue_equals_its_small_parts():
    log = EventLog.from_traces("".join(order) for order in permutations("ABCDEFGH"))
    log = log.take(np.random.default_rng(0).integers(len(log), size=30_000))
    whole, parts = (
        count_pairs(Cohort.of(cases), np.arange(8)) for cases in (log, naive.Partitioned(log, 999))
    )
    assert np.array_equal(whole, parts)


def test_large_counts_are_gathered_in_rounds(monkeypatch):
    monkeypatch.setattr(cohort, "_BYTES_IN_FLIGHT", 1)
    log = EventLog.from_traces(naive.all_traces("CAB", 2))
    assert mine(naive.Partitioned(log, 1), 0.1) == mine(log, 0.1)


@given(naive.logs, st.randoms(use_true_random=False), st.integers(1, 4))
def test_a_regime_is_mined_from_its_finished_cases_alone(traces, random, size):
    starts = np.array([random.randrange(4) for _ in traces])
    log, span = replace(EventLog.from_traces(traces), start_times=starts), Span(1, len(traces))
    finished = EventLog.from_traces(t for t, start in zip(traces[1:], starts[1:], strict=True) if start < 3)
    assert mine(log, 0.3, span, 3) == mine(naive.Partitioned(log, size), 0.3, span, 3) == mine(finished, 0.3)


def test_a_share_that_equals_the_support_is_frequent():
    assert "ChainSuccession(A, B)" in mined(["AB"] * 7 + [""] * 93, 0.07)
    assert not mined(["AB"] * 6 + [""] * 94, 0.07)


def test_too_many_frequent_activities_are_refused():
    with pytest.raises(InputError, match="Raise the support"):
        mined([[str(i) for i in range(MAX_PAIRED_ACTIVITIES + 1)]], 0.5)


def test_example_5_a_vacuous_violation_lowers_confidence():
    assert measured(["ABB", "CAA", "CCB"])["Precedence(A, B)"].confidence == 2 / 3


def test_example_6_surround_is_not_chain_succession():
    rules = measured(["CBAB", "BBD", "CCBAB"])
    assert (rules["Surround(A, B)"].support, rules["ChainSuccession(A, B)"].support) == (1, 0)


def test_example_7_a_refinement_must_not_lose_support():
    traces = ["CBAB", "BBD", "CCBAB"]
    assert measured(traces)["Response(D, B)"].support == 2 / 3
    assert measured(traces)["RespExistence(D, B)"].support == 1
    assert "Response(D, B)" not in mined(traces, 0.1)


def test_example_8_a_head_that_starts_a_case_is_explored_too():
    assert mined(["AB", "BD", "CABAB"], 0.5)["ChainSuccession(A, B)"].support == 1


def test_example_9_surround_replaces_its_parts_even_beyond_lemma_2():
    rules = mined(["CBAB", "BBAB", "BABB"], 1)
    assert rules["Surround(A, B)"].support == 1
    assert not {"ChainResponse(A, B)", "ChainPrecedence(A, B)", "ChainSuccession(A, B)"} & set(rules)


def test_example_10_chain_precedence_comes_before_the_stated_choice():
    traces = ["BA", "AB", "A", "B", "B"]
    assert measured(traces)["RespExistence(A, B)"].support == 0.8
    assert {name: rule.support for name, rule in mined(traces, 0.1).items()} == {
        "ChainPrecedence(A, B)": 1,
        "ChainPrecedence(B, A)": 1,
    }
    assert "Choice(B, A)" in mined(["C" + trace for trace in traces], 0.1)


def test_example_11_restrictive_support_is_not_anti_monotonic():
    rules = measured(["CD", "AB", "A"])
    assert metrics_of(rules["RespExistence(B, A)"])[:2] == (1, 1 / 3)
    assert metrics_of(rules["Precedence(A, B)"])[:2] == (1, 2 / 3)


def test_example_12_full_support_keeps_choice_out():
    traces = ["BA", "AB", "B"]
    assert metrics_of(measured(traces)["RespExistence(A, B)"])[:2] == (1, 2 / 3)
    assert not [rule for rule in mined(traces, 0.1).values() if "Choice" in rule.template]


def test_example_13_activities_that_never_meet_get_no_precedence():
    traces = ["A", "AA", "BC"]
    assert measured(traces)["Precedence(A, B)"].support == 2 / 3
    about_a = {naive.bare(rule) for rule in mined(traces, 0.1).values() if "A" in (rule.a, rule.b)}
    assert about_a == {Rule("ExclChoice", "A", "B"), Rule("ExclChoice", "A", "C")}


@pytest.mark.parametrize("support", [0.1, 0.9])
@pytest.mark.parametrize("name", ["table3", "sepsis", "hdfs", "adfa"])
def test_public_logs_give_the_known_clauses_and_counts(public_data, public_log, name, support):
    def clause(template, a, b, n, satisfying):
        arguments = sorted((a, b)) if template in ("Choice", "ExclChoice", "CoExistence") else (a, b or "")
        return template, *arguments, int(n or 0), round(float(satisfying))

    log = public_log(name)
    lines = (public_data / "mining" / "expected" / f"{name}.support-{support}.tsv").read_text().splitlines()
    found = [clause(r.template, r.a, r.b, r.n, r.support * len(log)) for r in mine(log, support)]
    assert sorted(found) == sorted(clause(*row) for row in csv.reader(lines[1:], delimiter="\t"))

import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining import Rule
from drift_tasks.mining.cohort import Cohort
from drift_tasks.screening import invariants
from drift_tasks.screening.invariants import learn_invariants
from drift_tasks.screening.verbs import check
from tests.mining import naive


def flagged(traces, rules):
    return set(check(EventLog.from_traces(traces), rules)["position"].to_pylist())


@given(naive.logs)
def test_invariants_hold_in_their_own_period(traces):
    assume(any(traces))
    log = EventLog.from_traces(traces)
    rules = learn_invariants(log)
    assert not flagged(traces, rules)
    for rule in rules[1:]:
        assert (rule.support, rule.restrictive_support, rule.confidence) == naive.metrics(rule, traces)


@given(st.lists(st.text("ABC", min_size=1, max_size=4), min_size=1, max_size=4))
def test_leaving_out_implied_rules_loses_no_alarm(traces):
    seen = sorted(set("".join(traces)))
    pairs = [(a, b) for a in seen for b in seen if a != b]
    templates = ("Precedence", "RespExistence", "NotCoExistence")
    every = [Rule(template, *pair) for template in templates for pair in pairs]
    every += [Rule("MaxExcess", *pair, n) for pair in pairs for n in range(5)]
    every += [Rule(t, a, n=n) for t in ("Exists", "Absence") for a in "ABC" for n in range(1, 6)]
    every += [Rule(template, a) for template in ("Init", "End") for a in seen]
    holding = [rule for rule in every if naive.support(rule, traces) == 1]
    rules, _ = invariants._invariants(Cohort.of(EventLog.from_traces(traces)))
    probes = naive.all_traces("ABC", 5)
    assert flagged(probes, rules) == flagged(probes, holding)


@pytest.mark.parametrize(
    ("trace", "broken"),
    [
        ("SOCXE", "OnlyKnown"),
        ("SOOOCCCE", "Absence(O, 3)"),
        ("SOOCE", "MaxExcess(O, C, 0)"),
        ("SCOE", "Precedence(O, C)"),
        ("SOE", "RespExistence(O, C)"),
        ("SOCDE", "NotCoExistence(D, O)"),
        ("SOC", "End(E)"),
    ],
)
def test_each_kind_of_anomaly_is_flagged(trace, broken):
    rules = learn_invariants(EventLog.from_traces(["SOCE", "SOCOCE", "SDE"] * 10))
    assert broken in check(EventLog.from_traces([trace]), rules)["rule"].to_pylist()
    assert not flagged(["SOOCCE"], rules)


def test_coincidences_among_rare_activities_are_not_learned():
    generator = random.Random(0)
    traces = [["open", *map(str, generator.sample(range(150), 8)), "close"] for _ in range(1_000)]
    clean = EventLog.from_traces(traces[:500])
    untried, _ = invariants._invariants(Cohort.of(clean))
    assert len(flagged(traces[500:], untried)) > 400
    assert len(flagged(traces[500:], learn_invariants(clean))) <= 10

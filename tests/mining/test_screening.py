import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining import Rule
from drift_tasks.mining.cohort import Cohort
from drift_tasks.screening import baseline, baselines, check
from tests.mining import naive


def flagged(traces, rules):
    return set(check(EventLog.from_traces(traces), rules)["position"].to_pylist())


@given(naive.logs, st.integers(1, 3))
def test_a_baseline_accepts_its_own_period_however_it_is_partitioned(traces, size):
    assume(any(traces))
    log = EventLog.from_traces(traces)
    rules = baseline(log)
    assert not flagged(traces, rules)
    assert baseline(naive.Partitioned(log, size)) == rules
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
    invariants = [rule for rule in every if naive.support(rule, traces) == 1]
    rules, _ = baselines._invariants(Cohort.of(EventLog.from_traces(traces)))
    probes = naive.all_traces("ABC", 5)
    assert flagged(probes, rules) == flagged(probes, invariants)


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
    rules = baseline(EventLog.from_traces(["SOCE", "SOCOCE", "SDE"] * 10))
    assert broken in check(EventLog.from_traces([trace]), rules)["rule"].to_pylist()
    assert not flagged(["SOOCCE"], rules)


def test_coincidences_among_rare_activities_are_not_learned():
    generator = random.Random(0)
    traces = [["open", *map(str, generator.sample(range(150), 8)), "close"] for _ in range(1_000)]
    clean = EventLog.from_traces(traces[:500])
    untried, _ = baselines._invariants(Cohort.of(clean))
    assert len(flagged(traces[500:], untried)) > 400
    assert len(flagged(traces[500:], baseline(clean))) <= 10


def test_pending_cases_are_left_out():
    log = replace(EventLog.from_traces(["AB", "AB", "AX"]), start_times=np.arange(3))
    assert flagged(["AB", "A", "AXB"], baseline(log, pending_since=2)) == {1, 2}
    with pytest.raises(InputError, match="finished cases"):
        baseline(log, pending_since=0)


@pytest.mark.parametrize("parity", [0, 1])
def test_half_of_the_normal_hdfs_sessions_screen_the_rest(public_log, hdfs_labels, parity):
    log, is_normal = public_log("hdfs"), np.array(hdfs_labels) == "normal"
    normal = np.flatnonzero(is_normal)
    alarms = np.zeros(len(log), bool)
    alarms[check(log, baseline(log.take(normal[parity::2])))["position"].to_numpy()] = True
    assert alarms[~is_normal].mean() >= 0.95
    assert alarms[normal[1 - parity :: 2]].mean() <= 0.002

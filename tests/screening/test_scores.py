import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import drift_tasks as dt
from benchmarks.screening import labelled, rolling_false_alarms, trial
from drift_tasks.log.eventlog import EventLog
from drift_tasks.screening.likeness import FAR, Bags, Neighbourhood
from drift_tasks.screening.scorer import NO_STEP, Scorer
from tests.mining import naive

USUAL = ["SOCE", "SOCOCE", "SDE"] * 100


def reasons(traces, baseline):
    return dt.score(EventLog.from_traces(traces), baseline)["reasons"].to_pylist()


def sessions(n, seed):
    generator = np.random.default_rng(seed)
    return ["S" + "".join(generator.choice(list("ABCDF"), generator.geometric(0.2))) + "E" for _ in range(n)]


@pytest.fixture(scope="module")
def usual():
    return dt.baseline(EventLog.from_traces(USUAL))


@given(naive.logs, naive.logs, st.booleans())
def test_distances_are_weighted_jaccard(known, probes, unfinished):
    log = EventLog.from_traces(known + probes)
    cases_with = np.array([sum(name in trace for trace in known) for name in log.activities], np.int64)
    weight = dict(zip(log.activities, 1 + np.log((len(known) + 1) / (cases_with + 1)), strict=True))

    def terms(trace):
        return Counter({name: round(16 * weight[name] * math.log1p(n)) for name, n in Counter(trace).items()})

    def distance(ours, theirs):
        union = (ours | theirs).total()
        return FAR * (union - (theirs if unfinished else ours & theirs).total()) / max(union, 1)

    bags = Bags.of_traces(log.variants.take(log.case_variants), len(log.activities))
    penalties = np.arange(len(known), dtype=np.int32) * 100
    near = Neighbourhood(bags.take(np.arange(len(known))), penalties, cases_with, len(known))
    expected = [
        min(distance(terms(probe), terms(trace)) + 100 * i for i, trace in enumerate(known))
        for probe in known + probes
    ]
    assert near.distances(bags, np.full(len(log), unfinished)).tolist() == pytest.approx(expected, abs=1.01)


@given(naive.logs, naive.logs)
def test_an_odd_step_is_the_first_that_no_normal_case_took(known, probes):
    assume(any(known) and all(known))
    seen = {step for trace in known for step in zip("^" + trace, trace + "$", strict=True)}
    probes = [probe for probe in probes if probe and set(probe) <= set("".join(known))]
    log = EventLog.from_traces(probes)
    (norm,) = dt.baseline(EventLog.from_traces(known * 2)).norms.values()
    found = Scorer(norm, log.activities).odd_steps(log.variants, np.zeros(len(log.variants), np.bool_))[1]
    assert found[log.case_variants].tolist() == [
        next((i for i, step in enumerate(zip("^" + t, t + "$", strict=True)) if step not in seen), NO_STEP)
        for t in probes
    ]


@pytest.mark.parametrize(
    ("trace", "reason"),
    [
        ("SOCXE", "“X” is not a known activity."),
        ("SDDDDE", "“D” occurs 4 times; the nearest normal case has it once."),
        ("SOE", "“C” is missing; the nearest normal case has it once."),
        ("SCOE", "Expected: “C” occurs only after “O”."),
        ("SOOCCE", "In no normal case does “O” directly follow “O”."),
    ],
)
def test_a_reason_names_the_event(usual, trace, reason):
    normal, odd = reasons(["SDE", trace], usual)
    assert not normal and reason in odd


@pytest.mark.parametrize("budget", [0.005, 0.01, 0.05])
def test_the_budget_holds_and_exactly_the_flagged_have_rows(budget):
    later, rates = EventLog.from_traces(sessions(4000, 99)), []
    for seed in range(4):
        baseline = dt.baseline(EventLog.from_traces(sessions(2000, seed)), false_alarms=budget)
        scores, rows = dt.score(later, baseline), dt.check(later, baseline)["position"].to_numpy()
        assert set(rows) == set(np.flatnonzero(scores["flagged"]))
        assert (np.diff(scores["score"].to_numpy()[rows]) <= 0).all()
        rates.append(np.mean(scores["flagged"]))
    assert 0.4 * budget < np.mean(rates) < 1.5 * budget


@pytest.mark.parametrize("attack", ["SXYXYXE", "SABXE"])
def test_attacks_in_the_period_are_set_aside_and_still_flagged(attack):
    baseline = dt.baseline(EventLog.from_traces([*sessions(2000, 0), *[attack] * 4]))
    assert {"2000", "2001", "2002", "2003"} <= set(baseline.set_aside)
    assert "“X” is not a known activity." in reasons([attack], baseline)[0]


def test_a_sample_that_is_too_small_says_so(caplog):
    baseline = dt.baseline(EventLog.from_traces(sessions(13, 0)))
    assert "too small" in caplog.text and "at least 100" in caplog.text
    assert baseline.expected_false_alarms == pytest.approx(1 / 14)


def test_amendments_outlast_saving_and_learning(usual, tmp_path):
    probes = ["SOXCE", "SCOE", "SDYE"]
    rules = dt.check(EventLog.from_traces(["SCOE"]), usual)["rule"].to_pylist()
    usual.amend(accept="X", silence=rules, confirm_bad=map(str, range(300, 400))).save(tmp_path / "b.json")
    amended = dt.Specification.load(tmp_path / "b.json")
    again = dt.baseline(EventLog.from_traces(USUAL + ["SDYE"] * 100), previous=amended)
    for baseline in (amended, again):
        assert list(map(bool, reasons(probes, baseline))) == [False, False, True]
    assert all(reasons(probes, amended.amend(accept="X", silence=rules, undo=True)))
    with pytest.raises(dt.InputError, match="no rule"):
        usual.amend(silence="Precedence(o, c)")


def test_a_baseline_of_format_1_screens_by_its_rules(tmp_path):
    metrics = {"support": 1.0, "restrictive_support": 1.0, "confidence": 1.0}
    rules = [{"template": "OnlyKnown", "a": "", "known": ["a", "b"]}, {"template": "End", "a": "b"}]
    document = {"format": "drift-tasks-specification", "version": 1, "rules": [r | metrics for r in rules]}
    (tmp_path / "b.json").write_text(json.dumps(document))
    log, baseline = EventLog.from_traces(["ab", "Ab", "ba"]), dt.Specification.load(tmp_path / "b.json")
    assert dt.check(log, baseline)["rule"].to_pylist() == ["OnlyKnown", "End(b)"]
    scores = dt.score(log, baseline)
    assert scores["flagged"].to_pylist() == [False, True, True]
    assert scores["score"].to_pylist() == [0, 1, 1]


def test_a_damaged_norm_is_refused_before_a_kernel_reads_it(usual, tmp_path):
    usual.save(tmp_path / "b.json")
    document = json.loads((tmp_path / "b.json").read_text())
    document["norms"]["all"]["prototypes"][0]["activities"][0] = 10**6
    (tmp_path / "b.json").write_text(json.dumps(document))
    with pytest.raises(dt.InputError, match="damaged"):
        dt.Specification.load(tmp_path / "b.json")


@pytest.mark.parametrize(
    ("name", "size", "dirt", "budget", "least_recall", "most_false_alarms", "n_splits"),
    [
        ("mining/hdfs", 0.5, 0, 0.01, 0.99, 0.015, 3),
        ("mining/hdfs", 0.5, 0.005, 0.01, 0.95, 0.015, 5),
        ("mining/hdfs", 0.5, 0, 0.002, 0.97, 0.003, 5),
        ("screening/openstack", 50, 0, 0.01, 0.98, 0.03, 40),
        ("screening/adfa", 0.5, 0, 0.01, 0.08, 0.015, 3),
    ],
)
def test_public_logs(public_data, name, size, dirt, budget, least_recall, most_false_alarms, n_splits):
    log, generator = labelled(public_data, name), np.random.default_rng(0)
    _, recall, false_alarms, *_ = np.mean(
        [trial(*log, size, dirt, budget, generator) for _ in range(n_splits)], 0
    )
    assert recall >= least_recall and false_alarms < most_false_alarms


def test_learning_again_keeps_up_with_a_changing_system(public_data):
    log, is_abnormal = labelled(public_data, "screening/bgl")
    assert rolling_false_alarms(log.take(np.flatnonzero(~is_abnormal)), 24, 215) < 0.02

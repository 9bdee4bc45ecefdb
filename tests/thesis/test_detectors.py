import os
import subprocess
import sys
from dataclasses import replace
from statistics import fmean
from typing import get_args

import numpy as np
import pytest

import drift_tasks as dt
from drift_tasks import detection
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.window import adjust_window
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.settings import DetectSettings
from drift_tasks.simulation import SimulationSettings, score_gradual, score_sudden, simulate
from drift_tasks.simulation.parameters import Pattern
from tests.thesis import naive

METHODS = ["c2d2", "crier", "r-crier"]
every_method = pytest.mark.parametrize("method", METHODS)


def detect(log, method, pending_since=None, **options):
    log = log if isinstance(log, EventLog) else EventLog.from_traces(log)
    return detection.detect(log, DetectSettings(method=method, **options), pending_since)


def simulated(**options):
    return simulate(SimulationSettings(**options))


def test_c2d2_reaches_table_3_2():
    logs = [simulated(cases=2500, pattern=p, seed=seed) for seed, p in enumerate(get_args(Pattern))]
    scores = [score_sudden(s.drifts, detect(s.log, "c2d2", window=100).drifts, 125) for s in logs]
    assert fmean(score.f_score for score in scores) >= 0.99
    assert fmean(score.delay for score in scores) <= 4.5


@pytest.mark.parametrize(
    "options",
    [{}, {"fitness": "alignment"}, {"miner": "heuristics"}, {"miner": "heuristics", "fitness": "alignment"}],
)
@pytest.mark.parametrize("pattern", ["cb", "pl", "rp"])
def test_each_miner_and_fitness_finds_the_drifts_with_an_adjusted_window(pattern, options):
    s = simulated(cases=1600, drifts=3, pattern=pattern)
    assert score_sudden(s.drifts, detect(s.log, "c2d2", **options).drifts, 25).f_score == 1


@pytest.mark.parametrize("transition", ["linear", "gaussian", "exponential", "constant"])
def test_crier_finds_gradual_drifts_as_spans(transition):
    logs = [simulated(cases=2600, drifts=3, pattern=p, transition=transition) for p in ("re", "cp", "sw")]
    found = [detect(s.log, "crier").drifts for s in logs]
    scores = [score_gradual(s.drifts, drifts) for s, drifts in zip(logs, found, strict=True)]
    assert fmean(score.f_score for score in scores) >= 0.95
    assert fmean(drift.size > 0 for drifts in found for drift in drifts) >= 0.75


@pytest.mark.parametrize("method", ["crier", "r-crier"])
def test_a_regime_that_returns_is_no_gradual_drift(method):
    cases = (["ABC"] * 300 + ["ABC", "AC"] * 150) * 2 + ["ABD"] * 300
    assert detect(cases, method).drifts == tuple(Span(at, at) for at in (301, 600, 901, 1200))


@pytest.mark.parametrize("noise", [0.0, 0.1, 0.25])
def test_r_crier_estimates_noise_and_sees_through_it(noise):
    logs = [simulated(cases=2500, pattern=pattern, noise=noise) for pattern in ("cf", "pl", "sw")]
    assert fmean(score_sudden(s.drifts, detect(s.log, "r-crier").drifts, 125).f_score for s in logs) >= 0.9
    estimates = [Subject(s.log, DetectSettings(method="r-crier")).noise for s in logs]
    assert estimates == pytest.approx([noise] * 3, abs=0.05)


@pytest.mark.parametrize(("method", "noise"), [("c2d2", 0), ("crier", 0), ("r-crier", 0.1)])
@pytest.mark.parametrize("process", ["loan", "random"])
def test_a_stable_log_has_no_drift(method, noise, process):
    found = detect(simulated(cases=100_000, drifts=0, process=process, noise=noise).log, method)
    assert found.drifts == ()
    assert len(found.conformance.positions) <= 1000
    assert found.conformance.positions[-1] == 99_999


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("c2d2", {"pattern": "cb"}),
        ("crier", {"pattern": "rp", "transition": "linear", "transition_cases": 120}),
        ("r-crier", {"pattern": "re", "transition": "constant", "transition_cases": 120, "noise": 0.1}),
    ],
)
def test_the_naive_twin_finds_the_same_drifts(method, options):
    log, noise = simulated(cases=900, drifts=2, **options).log, options.get("noise")
    expected = naive.detect(log.traces(), method, 50, noise or 0.0)
    assert len(expected) == 2
    assert list(detect(log, method, window=50, noise=noise).drifts) == expected


def test_the_window_grows_until_it_holds_the_process():
    rng = np.random.default_rng(0)
    cases = [("start", f"branch {branch}", "end") for branch in rng.integers(40, size=3000)]
    stream = Subject(EventLog.from_traces(cases), DetectSettings(method="c2d2"))
    assert adjust_window(stream, 0, 20).window in (Span(0, 160), Span(0, 320))
    assert adjust_window(stream, 0, 400).window == Span(0, 400)


@every_method
def test_an_optional_last_activity_that_becomes_mandatory_is_a_drift(method):
    assert detect(["ABC", "AB"] * 200 + ["ABC"] * 400, method).drifts == (Span(400, 400),)


@every_method
def test_one_odd_case_is_no_drift(method):
    assert detect(["ABC"] * 400 + ["AXC"] + ["ABC"] * 400, method).drifts == ()


def timed(cases):
    times = np.arange(len(cases))
    return replace(EventLog.from_traces(cases), start_times=times, end_times=times)


@every_method
@pytest.mark.parametrize("fitness", ["rt", "alignment"])
def test_pending_cases_show_what_appeared_but_never_what_vanished(method, fitness):
    cut_off, renamed = timed(["ABCD"] * 500 + ["AB"] * 300), timed(["ABCD"] * 500 + ["AX"] * 300)
    assert detect(cut_off, method, fitness=fitness).drifts == (Span(500, 500),)
    assert detect(cut_off, method, pending_since=500, fitness=fitness).drifts == ()
    assert detect(renamed, method, pending_since=500, fitness=fitness).drifts == (Span(500, 500),)
    only_short_ones_finished = timed(["ABCD", "AE"] * 250 + ["AE"] * 300)
    assert detect(only_short_ones_finished, method, pending_since=500, fitness=fitness).drifts == ()


@every_method
@pytest.mark.parametrize("cases", [[], ["A"], ["AB"] * 19])
def test_a_short_log_has_too_few_cases(method, cases):
    assert not detect(cases, method).enough_cases


@every_method
@pytest.mark.parametrize("miner", ["inductive", "heuristics"])
def test_cases_without_events_and_the_smallest_window(method, miner):
    assert detect([""] * 200, method, miner=miner).drifts == ()
    assert detect([""] * 200 + ["A"] * 200, method, miner=miner).drifts == (Span(200, 200),)
    assert detect(timed(["AB"] * 200), method, pending_since=0, miner=miner, window=3).drifts == ()


@every_method
@pytest.mark.parametrize(("n_activities", "length"), [(1500, 60), (20, 100_000)])
def test_an_unstructured_log_is_refused_with_a_remedy(method, n_activities, length):
    codes = np.random.default_rng(0).integers(n_activities, size=(4 if length > 100 else 200, length))
    cases = codes.astype(str).tolist() + [["0"]] * 40
    with pytest.raises(dt.InputError, match=r"too unstructured.*multiscale"):
        detect(cases, method)


def test_results_ignore_the_hash_seed_and_pm4py_stays_silent():
    script = """
import drift_tasks as dt
from drift_tasks.simulation import SimulationSettings, simulate
log = simulate(SimulationSettings(cases=1200, drifts=2, noise=0.2)).log
for options in ({"method": "c2d2"}, {"method": "r-crier"}, {"method": "crier", "miner": "heuristics"}):
    drifts = dt.detect(log, **options)
    print([d.start for d in drifts], drifts.conformance.fitness.sum(), drifts.conformance.precision.sum())
"""
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True
        )
        for seed in ("1", "2")
    )
    assert first.stderr == b""
    assert first.stdout.count(b"\n") == 3
    assert first.stdout == second.stdout


def test_c2d2_finds_the_nine_drifts_of_maaradjis_cb_log(public_data):
    drifts = dt.detect(dt.read_log(public_data / "drift/maaradji/cb5k.csv.gz"), method="c2d2", window=100)
    score = score_sudden([Span(at, at) for at in range(500, 5000, 500)], drifts, 250)
    assert score.f_score == 1
    assert score.delay <= 5

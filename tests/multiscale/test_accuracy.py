"""A quick, seeded share of the benchmark."""

from datetime import UTC, datetime

import pytest

import drift_tasks as dt
from benchmarks.multiscale_logs import (
    EVEN,
    HOUR,
    NEW_PATH,
    STABLE_KINDS,
    shuffled,
    stretches,
    timed,
)
from benchmarks.multiscale_scores import figures, gradual_trials, point_f1, public_trials, sudden_trials
from drift_tasks.log.arrays import to_datetime
from tests.multiscale.support import findings, found, starts

QUICK_KINDS = [kind for kind in STABLE_KINDS if "million" not in kind]


def scored(trials):
    trials = list(trials)
    return figures(trials, [found(trial.log).drifts for trial in trials])


def test_sudden_drifts():
    score = scored(sudden_trials(range(34), (250, 500)))
    assert score.f_score >= 0.98
    assert score.delay <= 2
    assert score.called_gradual <= 0.02


def test_close_drifts():
    assert scored(sudden_trials(range(34), (110, 130, 150))).f_score >= 0.9


def test_gradual_drifts():
    score = scored(gradual_trials(range(17), "linear"))
    assert score.f_score >= 0.98
    assert score.iou >= 0.85
    assert score.called_gradual >= 0.95


@pytest.mark.parametrize("kind", QUICK_KINDS)
def test_stable_logs_raise_nothing(kind):
    assert [seed for seed in range(12) if findings(STABLE_KINDS[kind](seed))] == []


@pytest.mark.parametrize("kind", QUICK_KINDS)
@pytest.mark.parametrize("seed", [2, 4, 7])
def test_a_drift_added_to_a_stable_log_is_its_only_finding(kind, seed):
    log = STABLE_KINDS[kind](seed, drifts=1, pattern="rp")
    assert starts(findings(log)) == pytest.approx([2500 if "cut" in kind else len(log) // 2], abs=100)


@pytest.mark.parametrize("minutes_apart", [2.6, 5, 10, 20])
def test_regimes_that_alternate_regardless_of_the_calendar_are_drifts(minutes_apart):
    log = timed(stretches(*[(250, EVEN), (250, NEW_PATH)] * 5), int(minutes_apart / 60 * HOUR), 1)
    assert starts(findings(log)) == pytest.approx(range(250, 2500, 250), abs=20)


@pytest.mark.parametrize(("folder", "tolerance"), [("ceravolo", 200), ("maaradji", 50)])
def test_public_logs(public_data, folder, tolerance):
    trials = list(public_trials(public_data, folder))
    assert point_f1(trials, [found(trial.log).drifts for trial in trials], tolerance) >= 0.99


def test_helpdesk_drifts_when_published_analyses_say(public_data):
    log = dt.read_log(public_data / "real" / "Helpdesk.xes.gz")
    times = [to_datetime(log.start_times[start]) for start in starts(found(log).drifts)]
    assert len(times) <= 7
    for published in (datetime(2011, 6, 25, tzinfo=UTC), datetime(2012, 9, 15, tzinfo=UTC)):
        assert min(abs(time - published).days for time in times) <= 31


@pytest.mark.parametrize(("name", "most"), [("SEPSIS.xes.gz", 0), ("hospital_billing.csv.gz", 5)])
def test_real_logs_raise_few_drifts_and_none_when_shuffled(public_data, name, most):
    log = dt.read_log(public_data / "real" / name, tolerance=0.001)
    assert len(found(log).drifts) <= most
    assert not findings(shuffled(log, 0))

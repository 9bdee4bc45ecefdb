"""Small, odd and cut-off logs neither crash the detector nor get a finding that nothing explains."""

import numpy as np
import pytest

import drift_tasks as dt
from benchmarks.multiscale_logs import DAY, HOUR, retimed
from drift_tasks.detection.runs import in_runs
from drift_tasks.log.eventlog import EventLog, Span


def odd_log(rng):
    """Runs of few variants, at rates and durations of any scale, with ties, seen at any moment."""
    variants = ["".join(rng.choice(list("abcde"), rng.integers(1, 6))) for _ in range(rng.integers(1, 6))]
    sizes = rng.choice([1, 3, 20, 60, 150], rng.integers(1, 9))
    mixes = [rng.dirichlet(np.full(len(variants), rng.choice([0.05, 1, 20]))) for _ in sizes]
    traces = [trace for n, mix in zip(sizes, mixes, strict=True) for trace in rng.choice(variants, n, p=mix)]
    gaps = rng.lognormal(0, rng.choice([0, 1, 3]), len(traces)) * rng.choice([0, 1e6, HOUR, DAY])
    durations = rng.lognormal(0, rng.choice([0, 2]), len(traces)) * rng.choice([0, HOUR, 40 * DAY])
    starts = np.cumsum(gaps).astype(np.int64) // (grain := rng.choice([1, DAY])) * grain
    log = retimed(EventLog.from_traces(traces), starts, durations.astype(np.int64))
    as_of = int(rng.choice(log.end_times[len(log) // 2 :]))
    return log.seen_at(as_of, int(rng.choice(starts[starts <= as_of])) if rng.random() < 0.5 else None)


@pytest.mark.parametrize("seed", range(8))
def test_every_finding_of_an_odd_log_is_named_and_in_order(seed):
    rng, n_drifts = np.random.default_rng(seed), 0
    for _ in range(50):
        log = odd_log(rng)
        found = dt.detect(log, min_duration=rng.choice([None, 5, 30, "2d"]))
        edges = [edge for drift in found for edge in (drift.start, drift.end)]
        assert edges == sorted(edges)
        for finding in (*found, *found.episodes):
            assert 0 <= finding.start <= finding.end <= len(log)
            assert finding.changes
            assert "by more than chance" not in finding.summary
        n_drifts += len(found)
    assert n_drifts


def test_an_empty_transition_has_no_runs():
    assert in_runs(np.ones(50), Span(20, 20), 0.0) is None

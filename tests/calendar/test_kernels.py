"""The compiled loops of calendar time against plain twins."""

from itertools import product

import numpy as np
import pytest

from drift_tasks.detection.moments import _lengths, _promising
from drift_tasks.measures.periods import Periods
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.counts import Counts
from drift_tasks.statistics.precedent import precedents
from drift_tasks.statistics.swings import Swings, dispersions, side_sums
from tests.multiscale.test_odd_logs import odd_log

N = 60
STRATA, ONE = np.arange(N) % 7, np.zeros(1, np.int64)


def drawn(seed, swing=0.1):
    """One measure, and a window."""
    rng = np.random.default_rng(seed)
    trials = rng.integers(0, 40, (1, N)).astype(np.int32)
    shares = np.clip(0.3 + rng.normal(0, swing, N) + 0.3 * (np.arange(N) >= 45), 0, 1)
    window = np.array([[rng.integers(0, 10), rng.integers(44, 50), rng.integers(52, N + 1)]])
    return rng.binomial(trials, shares).astype(np.int32), trials, window


@pytest.mark.parametrize("seed", range(20))
def test_steps_are_the_events_with_what_came_next(seed):
    log = odd_log(np.random.default_rng(seed))
    periods = Periods.of(log, int(log.start_times.min()), int(log.end_times.max()))
    rows = []
    for case, trace in enumerate(log.traces()):
        codes, times, met = (
            [EDGE, *map(log.activities.index, trace)],
            [log.start_times[case], *log.event_times[case]],
            set(),
        )
        for code, time, following, then in zip(
            codes, times, [*codes[1:], EDGE], [*times[1:], periods.last_time], strict=True
        ):
            visit = code, periods.index(time)
            rows.append(
                (case, code, time, following, then - time, time >= periods.start and visit not in met)
            )
            met.add(visit)
    steps = Steps.of(log, periods)
    assert (
        list(
            zip(
                steps.case, steps.activity, steps.time, steps.following, steps.wait, steps.counts, strict=True
            )
        )
        == rows
    )


@pytest.mark.parametrize("seed", range(10))
def test_sums_and_dispersions(seed):
    hits, trials, window = drawn(seed)
    sides = [np.arange(*window[0, side : side + 2]) for side in (0, 1)]
    for sums, periods in zip(
        side_sums(Counts(ONE, hits.T, trials.T), STRATA, ONE == 0, ONE, window), sides, strict=True
    ):
        assert sums.hits[:, 0].tolist() == np.bincount(STRATA[periods], hits[0, periods], 7).tolist()
    variance = independent = 0
    for periods in sides:
        of_trial = np.repeat(periods, trials[0, periods])
        covariance = 0.05 * 0.6 ** np.abs(of_trial[:, None] - of_trial)
        np.fill_diagonal(covariance, 1)
        variance, independent = variance + covariance.mean(), independent + 1 / len(of_trial)
    assert dispersions(trials, ONE, window, np.array([0.05]), np.array([0.6]))[0] == pytest.approx(
        variance / independent
    )


@pytest.mark.parametrize("swing", [0, 0.15])
def test_swings_recover_the_correlation_beside_a_change(swing):
    found = [
        Swings.around(Counts(ONE, hits.T, trials.T), STRATA, 7, ONE, np.array([[0, 45, N]])).correlation[0]
        for hits, trials, _ in (drawn(seed, swing) for seed in range(100))
    ]
    assert np.mean(found) == pytest.approx(swing**2 / 0.21, abs=0.015)


@pytest.mark.parametrize("seed", range(10))
def test_precedents(seed):
    hits, trials, _ = drawn(seed)
    start, split, end = window = (2, 48, 55)
    excess = hits[0] - trials[0] * hits[0, start:split].sum() / trials[0, start:split].sum()
    z = [
        excess[a : a + 7].sum() / np.sqrt(trials[0, a : a + 7].sum())
        for a in (*range(start, split - 8), end - 7)
    ]
    assert precedents(hits, trials, STRATA, ONE != 0, ONE, np.array([window]))[0] == pytest.approx(
        max(z[:-1]) / z[-1]
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_screen_keeps_the_strongest_window_that_reaches_the_end(seed):
    hits, trials, _ = drawn(seed, 0)
    trials = trials + 1
    totals = np.pad(np.cumsum([hits, trials], axis=2, dtype=float), ((0, 0), (0, 0), (1, 0)))
    rows = _promising(totals, np.array([[0, 0, N]]), _lengths(N), (5.0, 0.0, 1.0, 1, False))

    def pearson(start, split, end):
        (k, m), (j, n) = (totals[:, 0, b] - totals[:, 0, a] for a, b in ((start, split), (split, end)))
        return (j * m - k * n) ** 2 * (m + n) / (m * n * (k + j) * (m + n - k - j))

    best = max(pearson(0, split, end) for split, end in product(range(2, 56), [N]))
    assert min(pearson(*row[2:]) for row in rows) > 5
    assert max(pearson(*row[2:]) for row in rows) > 0.7 * best

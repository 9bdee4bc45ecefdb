"""The compiled loops of calendar time against plain twins."""

from collections import Counter

import numpy as np
import pytest

import drift_tasks as dt
from drift_tasks import tuning
from drift_tasks.detection import candidates
from drift_tasks.explanation.curves import _histogram
from drift_tasks.explanation.passages import _chances
from drift_tasks.log.arrays import DAY
from drift_tasks.measures.flow import Routes
from drift_tasks.measures.kinds import MISS
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.measures.quantiles import quantiles, quantiles_by
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.waits import Waits
from drift_tasks.simulation import Strike, office
from drift_tasks.statistics import swings
from drift_tasks.statistics.comparison import Floor, compare, compare_periods
from drift_tasks.statistics.counts import PeriodCounts, Sums
from drift_tasks.statistics.series import Series
from drift_tasks.statistics.trials import Trials
from tests.calendar import naive
from tests.multiscale.test_odd_logs import odd_log

N = 60
STRATA = np.arange(N) % 7
seeded = pytest.mark.parametrize("seed", range(10))


def drawn(seed, swing=0.1):
    """Two measures that rise, of which the first has a rhythm."""
    rng = np.random.default_rng(seed)
    trials = rng.integers(0, 40, (2, N)).astype(np.int32)
    shares = np.clip(0.3 + rng.normal(0, swing, N) + 0.3 * (np.arange(N) >= 45), 0, 1)
    return PeriodCounts(rng.binomial(trials, shares).astype(np.int32), trials, np.array([True, False]))


def steps_of(log):
    return Steps.of(log, Periods.of(log, int(log.start_times.min()), int(log.end_times.max())))


@pytest.fixture(scope="module")
def steps():
    """Of an office whose waits and routes change."""
    events = office(70, [Strike("wait", 40), Strike("branch", 50)], seed=1, per_day=20, load=0.9)
    return steps_of(dt.read_log(events))


@pytest.mark.parametrize("seed", range(20))
def test_steps_are_the_events_with_what_came_next(seed):
    log = odd_log(np.random.default_rng(seed))
    steps, rows = steps_of(log), []
    periods = steps.periods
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
    columns = steps.case, steps.activity, steps.time, steps.following, steps.wait, steps.counts
    assert list(zip(*columns, strict=True)) == rows


@seeded
def test_waits_are_tried_at_each_horizon_that_they_are_old_enough_for(seed):
    steps = steps_of(odd_log(np.random.default_rng(seed)))
    kind, periods = Waits.fit(steps), steps.periods
    assert list(zip(*kind.observe(steps), strict=True)) == [
        (
            step,
            4 * steps.activity[step] + column,
            steps.following[step] if steps.wait[step] <= horizon else MISS,
        )
        for step in np.flatnonzero(steps.is_counted_event)
        for column, horizon in enumerate(kind.horizons[steps.activity[step]])
        if horizon >= 0 and steps.time[step] < periods.whole_until(periods.last_time - horizon)
    ]


@seeded
def test_trials_are_counted_per_measure_and_period(seed):
    rng = np.random.default_rng(seed)
    steps = steps_of(odd_log(rng))
    seen, cases = Routes(0).observe(steps), rng.random(len(steps.log)) < 0.7
    trials, totals = Trials.of(Routes(0), steps, seen), Counter(zip(seen.group, seen.outcome, strict=True))
    common = sorted(key for key, n in totals.items() if key[1] != MISS and n >= tuning.FEWEST_SHOWING)
    assert trials.measures.tolist() == [[*key, totals[key]] for key in common]
    tally = trials.among(cases)
    for measure, (group, outcome) in enumerate(common):
        is_trial = (seen.group == group) & cases[steps.case[seen.step]]
        for counted, wanted in ((tally.trials, is_trial), (tally.hits, is_trial & (seen.outcome == outcome))):
            periods = steps.period[seen.step[wanted]]
            assert counted[measure].tolist() == np.bincount(periods, minlength=steps.periods.n).tolist()


def test_a_measure_has_a_rhythm_if_its_weekdays_differ_more_than_its_days(steps):
    kind = Waits.fit(steps)
    tally = Trials.of(kind, steps, kind.observe(steps)).whole
    expected = [naive.has_rhythm(k, n, steps.periods.strata) for k, n in zip(*tally[:2], strict=True)]
    assert tally.has_rhythm.tolist() == expected
    assert set(expected) == {True, False}


@seeded
@pytest.mark.parametrize("n_edges", [3, 4])
def test_periods_are_compared_as_their_sums_would_be(seed, n_edges):
    rng, tally, floor = np.random.default_rng(seed), drawn(seed), Floor(0.05)
    measures, windows = rng.integers(0, 2, 12), np.sort(rng.integers(0, N + 1, (12, n_edges)))
    found = compare_periods(tally, STRATA, measures, windows, floor.plain)
    for row, (measure, edges) in enumerate(zip(measures, windows, strict=True)):
        strata = STRATA * tally.has_rhythm[measure]
        before, after = (
            Sums(*(np.bincount(strata[side], v[measure, side], 7)[:, None] * 1.0 for v in tally[:2]))
            for side in (slice(*edges[:2]), slice(*edges[-2:]))
        )
        assert found[:, row] == pytest.approx(np.ravel(compare(before, after, floor)))


@seeded
def test_the_dispersion_is_that_of_correlated_trials(seed):
    trials, variance, independent = drawn(seed).trials[0], 0, 0
    for periods in (np.arange(seed, 45), np.arange(45, N - seed)):
        of_trial = np.repeat(periods, trials[periods])
        covariance = 0.05 * 0.6 ** np.abs(of_trial[:, None] - of_trial)
        np.fill_diagonal(covariance, 1)
        variance, independent = variance + covariance.mean(), independent + 1 / len(of_trial)
    assert swings._dispersion(trials, (seed, 45, N - seed), 0.05, 0.6) == pytest.approx(
        variance / independent
    )


@pytest.mark.parametrize("swing", [0, 0.15])
def test_swings_recover_the_correlation_beside_a_change(swing):
    caution = swings.Caution(*[0.9] * len(swings.Caution._fields))
    found = [
        swings._swing(hits[0], trials[0], STRATA, 7, 56, (0, 45, N), caution).correlation
        for hits, trials, _ in (drawn(seed, swing) for seed in range(100))
    ]
    assert np.mean(found) == pytest.approx(swing**2 / 0.21, abs=0.015)


@seeded
def test_a_precedent_is_the_most_extreme_earlier_stretch(seed):
    tally, (start, split, end) = drawn(seed), (2, 48, 55)
    hits, trials = tally.hits[1], tally.trials[1]
    excess = hits - trials * hits[start:split].sum() / trials[start:split].sum()
    z = [
        excess[a : a + 7].sum() / np.sqrt(trials[a : a + 7].sum()) for a in (*range(start, split - 8), split)
    ]
    assert swings._precedent(tally, 1, STRATA, (start, split, end)) == pytest.approx(max(z[:-1]) / z[-1])


@pytest.mark.parametrize("kind_of", [Routes, Waits])
@pytest.mark.parametrize("is_segment", [False, True])
def test_dropping_windows_early_loses_no_winner(steps, kind_of, is_segment):
    kind, cases = kind_of.fit(steps), np.arange(len(steps.log)) % 3 > 0
    series = Series(Trials.of(kind, steps, kind.observe(steps), 1.1), cases if is_segment else None)
    stretches = np.array([(m, 0, steps.periods.n) for m in range(len(series.source.measures))])
    rows = candidates.candidates(series, stretches, 3.0)[:300]
    measures, windows = rows[:, 0].copy(), rows[:, 1:].copy()
    found = [series.compare(m, Window(*window)) for m, window in zip(measures, windows.tolist(), strict=True)]
    expected = [naive.evidence(series, m, tuple(w)) for m, w in zip(measures, windows.tolist(), strict=True)]
    assert [one.evidence for one in found] == pytest.approx(expected)

    needed = np.random.default_rng(0).uniform(1, 3, len(rows))
    margins = np.array([one.evidence * (one.rose or not kind.only_rises) for one in found]) - needed
    best = {int(np.where(measures == m, margins, 0).argmax()) for m in measures[margins > 0]}
    winners = series.winners(measures, windows, needed, measures)
    assert best
    assert best <= set(winners)
    assert all(one == found[row] and margins[row] > 0 for row, one in winners.items())


@seeded
def test_the_screen_keeps_the_best_of_the_windows_that_overlap(seed):
    tally, lengths = drawn(seed), candidates._lengths(N)
    tally.hits[:, seed::9] = tally.trials[:, seed::9] = 0
    least = candidates._Least(4.0, 0.05, 1.2, 1 + seed % 3, 4, seed % 2 == 1)
    stretches = [(0, 0, N), (1, 0, N), (1, 10 + seed, N - seed)]
    expected = [
        [index, *window]
        for index, (measure, *ends) in enumerate(stretches)
        for window in naive.candidates(tally.hits[measure], tally.trials[measure], *ends, lengths, least)
    ]
    assert expected
    assert candidates._promising(tally, np.array(stretches), lengths, least).tolist() == expected


@seeded
def test_chances_are_the_visits_after_a_drawn_wait(seed):
    rng, last_time = np.random.default_rng(seed), 30 * DAY
    visits, waits, draws = rng.integers(0, last_time, 20), rng.integers(0, 9 * DAY, 7), rng.random(60)
    wraps, is_idle, expected = seed % 2 == 0, np.isin(np.arange(7), rng.integers(0, 7, seed % 3)), []
    for reached, draw in zip(np.repeat(visits, 3), draws, strict=True):
        done = reached + waits[int(7 * draw)]
        back = last_time + 1 if wraps and done > last_time else 0
        done = next(t for t in done - back + DAY * np.arange(7) if not is_idle[t // DAY % 7])
        expected += [[reached - back, done]] * int(done <= last_time)
    assert _chances(visits, waits, draws, (0, last_time), wraps, is_idle).T.tolist() == expected


@seeded
def test_quantiles_and_histograms_are_those_of_numpy(seed):
    rng, shares = np.random.default_rng(seed), [0, 0.1, 0.5, 0.99, 1]
    values, groups, edges = (
        rng.integers(0, 30, 1 + 5 * seed),
        rng.integers(0, 4, 1 + 5 * seed),
        np.arange(3, 28, 4),
    )
    assert quantiles(values, shares) == np.quantile(values, shares).tolist()
    assert _histogram(values, edges).tolist() == np.histogram(values, edges)[0].tolist()
    for group, found in enumerate(quantiles_by(groups, values, 5, shares)):
        own = values[groups == group]
        np.testing.assert_equal(found, np.quantile(own, shares, method="lower") if len(own) else np.nan)

"""Each compiled loop against the plain way to get its answer."""

import math
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from drift_tasks.detection import blocks, shape
from drift_tasks.detection.fitness import conformance_of
from drift_tasks.detection.runs import _openings
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints
from drift_tasks.statistics.comparison import Floor, compare
from drift_tasks.statistics.counts import Counts, Sums
from drift_tasks.statistics.evidence import Evidence, _running_totals

seeds = st.integers(0, 10_000)


@given(st.lists(st.text("abcd", max_size=5), min_size=1, max_size=40), st.sampled_from([5, 4096]))
def test_blocks_count_the_cases_that_show_each_relation(traces, limit):
    log = EventLog.from_traces(traces)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_TASK_CASES", 8)
        patch.setattr(blocks, "_MAX_RELATIONS", limit)
        counted = blocks.count_blocks(log, None)
    coded = [[log.activities.index(name) for name in trace] for trace in traces]
    shown = [{*pairwise([EDGE, *codes, EDGE]), *((code, PRESENT) for code in codes)} for codes in coded]
    relations = list(zip(*endpoints(counted.counts.keys), strict=True))
    assert len(relations) == min(limit, len(set().union(*shown)))
    assert counted.counts.hits.tolist() == [
        [sum(relation in case for case in shown[start:end]) for relation in relations]
        for start, end in pairwise(counted.edges)
    ]


def naive_comparison(before, after, floor):
    """Of one measure, from (hits, trials) per stratum."""
    pairs = [(k, m, j, n, m * n / (m + n)) for (k, m), (j, n) in zip(before, after, strict=True) if m and n]
    if not pairs:
        return 0, 0, 0
    k, m, j, n, weights = np.array(pairs).T
    weights /= weights.sum()
    p, q = np.minimum([weights @ (k / m), weights @ (j / n)], 1)
    m, n = 1 / (weights**2 / m).sum(), 1 / (weights**2 / n).sum()
    if abs(p - q) < floor.share - 1e-12 or 2 * abs(math.asin(p**0.5) - math.asin(q**0.5)) < floor.cohens_h:
        return p, q, 0
    both = min((p * m + q * n) / (m + n), 1)
    return p, q, m * entropy([p, 1 - p], [both, 1 - both]) + n * entropy([q, 1 - q], [both, 1 - both])


@given(seeds, st.sampled_from([Floor(), Floor(0.2), Floor(0, 0.5)]), st.integers(1, 3), st.booleans())
def test_a_comparison_is_the_likelihood_ratio_of_like_weighted_sides(seed, floor, n_strata, shared):
    rng = np.random.default_rng(seed)
    trials = rng.integers(0, 12, (2, n_strata, 1 if shared else 4))
    hits = rng.binomial(trials, rng.random((2, n_strata, 4)))
    found = compare(*(Sums(k * 1.0, m * 1.0) for k, m in zip(hits, trials, strict=True)), floor, 2.0)
    pairs = np.stack(np.broadcast_arrays(hits, trials), axis=-1)
    expected = np.array([naive_comparison(*pairs[:, :, measure], floor) for measure in range(4)])
    assert pytest.approx(expected / [1, 1, 2], abs=1e-9) == np.array(found).T


@given(seeds, st.integers(1, 3))
def test_scanning_windows_gives_what_comparing_each_would(seed, n_strata):
    rng = np.random.default_rng(seed)
    hits = rng.binomial(40, rng.random((10, 4)) ** 3).astype(np.int32)
    counts = Counts(np.arange(4), hits, np.full(10, 40))
    evidence = Evidence.of(counts, rng.integers(-1, n_strata, 10), Floor(0.001, 0.06))
    evidence = evidence.dispersed(rng.uniform(1, 3, 4))
    windows = np.sort(rng.integers(0, 11, (20, 3)))
    expected = [
        evidence.excess(evidence.sums(a, b), evidence.sums(b, c)).max(initial=-3) for a, b, c in windows
    ]
    assert evidence.margins(windows, -3) == pytest.approx(expected)


@given(seeds)
def test_a_transition_has_the_likelihood_of_its_cases(seed):
    rng = np.random.default_rng(seed)
    odds = shape.Odds(rng.integers(0, 4, 60), rng.lognormal(0, 1, 4), 1.0, 0.0)
    start, end = 20, 42  # So narrow that each case is a cell of its own.
    ratios, progress = odds.ratios[odds.kinds], (np.arange(end - start) + 0.5) / (end - start)
    shares = shape._LEVELS[shape._CURVE_LEVELS[:, (progress * shape._CURVE_LEVELS.shape[1]).astype(int)]]
    expected = shape._PRIORS @ (1 - shares + shares * ratios[start:end]).prod(axis=1) * ratios[end:].prod()
    assert odds.transitions(np.array([start]), np.array([end]))[0, 0] == pytest.approx(np.log(expected))


@given(seeds)
def test_runs_sum_over_every_path(seed):
    ratios, switching, settling = np.random.default_rng(seed).lognormal(0, 1, 6), 0.2, 0.1
    total = 0.0
    for length in range(2, 7):
        for inner in product([False, True], repeat=length - 2):
            path = [True, *inner, False]
            moves = math.prod(switching if a != b else 1 - switching for a, b in pairwise(path))
            total += moves * settling * ratios[:length][path].prod() * ratios[length:].prod()
    assert _openings(ratios, switching, settling)[0] == pytest.approx(np.log(total))


@given(seeds)
def test_conformance_holds_each_window_against_its_regime(seed):
    rng = np.random.default_rng(seed)
    traces = [*rng.choice(["ab", "acb", ""], 200), *rng.choice(["ab", "ba", "d"], 200, p=[0.9, 0.09, 0.01])]
    counted, settled = blocks.count_blocks(EventLog.from_traces(traces), None), int(rng.integers(80, 101))
    hits, series = counted.counts.hits, conformance_of(counted, Span(0, settled), [Span(200, 200)])
    assert series.positions.tolist() == [4 * end - 1 for end in range(13, settled + 1, 3)]
    for index, end in enumerate((series.positions + 1) // 4):
        seen, model = (
            hits[end - 12 : end].sum(axis=0),
            (hits[50:settled] if end > 74 else hits[:50]).sum(axis=0),
        )
        assert series.fitness[index] == pytest.approx(seen[model > 0].sum() / seen.sum())
        assert series.precision[index] == pytest.approx(model[seen > 0].sum() / model.sum())


@given(seeds, st.integers(1, 30))
def test_blocks_know_the_times_of_their_cases(seed, n_cases):
    starts, durations = np.random.default_rng(seed).integers(0, 100, (2, n_cases))
    expected = [
        [a.min(), a.max(), (a + d).min(), (a + d).max(), d.sum(), (a >= 50).sum()]
        for a, d in ((starts[i : i + 4], durations[i : i + 4]) for i in range(0, n_cases, 4))
    ]
    assert blocks._block_times(starts, starts + durations, starts >= 50, 4).T.tolist() == expected


@given(seeds)
def test_running_totals_add_up_the_included_blocks(seed):
    random = np.random.default_rng(seed)
    counts, included = random.integers(0, 9, (7, 5), np.int32), random.random(7) < 0.5
    totals = _running_totals(counts, included)
    assert totals.tolist() == [counts[:edge][included[:edge]].sum(axis=0).tolist() for edge in range(8)]

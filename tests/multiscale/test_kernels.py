"""Each compiled loop against the plain way to get its answer."""

import math
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from drift_tasks.detection import blocks, shape
from drift_tasks.detection.evidence import Evidence, Floor
from drift_tasks.detection.fitness import conformance_of
from drift_tasks.detection.runs import _openings
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints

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
    relations = list(zip(*endpoints(counted.keys), strict=True))
    assert len(relations) == min(limit, len(set().union(*shown)))
    assert counted.counts.tolist() == [
        [sum(relation in case for case in shown[start:end]) for relation in relations]
        for start, end in pairwise(counted.edges)
    ]


def naive_ratio(k, m, j, n, floor):
    if not m or not n or abs(k / m - j / n) < floor.share:
        return 0.0
    if abs(2 * math.asin(math.sqrt(k / m)) - 2 * math.asin(math.sqrt(j / n))) < floor.cohens_h:
        return 0.0
    apart = binom.logpmf([k, j], [m, n], [k / m, j / n]).sum()
    return apart - binom.logpmf([k, j], [m, n], (k + j) / (m + n)).sum()


@given(seeds, st.sampled_from([None, 0.2]), st.integers(1, 3))
def test_evidence_is_the_likelihood_ratio_summed_over_strata(seed, min_share, n_strata):
    rng, floor = np.random.default_rng(seed), Floor.of(min_share)
    counts, strata = rng.integers(0, 11, (12, 3), np.int32), rng.integers(-1, n_strata, 12)
    evidence = Evidence.of(counts, np.full(12, 10), strata, floor)
    expected = np.zeros(3)
    for stratum, relation in product(range(n_strata), range(3)):
        left, right = (counts[side, relation][strata[side] == stratum] for side in (slice(5), slice(5, 12)))
        expected[relation] += naive_ratio(left.sum(), 10 * len(left), right.sum(), 10 * len(right), floor)
    assert evidence.between(evidence.sample(0, 5), evidence.sample(5, 12)) == pytest.approx(expected)


@given(seeds, st.booleans())
def test_skipping_logarithms_changes_no_margin(seed, rises_only):
    rng = np.random.default_rng(seed)
    counts = rng.binomial(40, rng.random((10, 4)) ** 3).astype(np.int32)
    evidence = Evidence.of(counts, np.full(10, 40), np.zeros(10, np.int64), Floor.of(None))
    evidence = evidence.dispersed(rng.uniform(1, 3, 4))
    windows, expected = np.sort(rng.integers(0, 11, (20, 4))), []
    for a, b, c, d in windows:
        before, after = evidence.sample(a, b), evidence.sample(c, d)
        counts_here = (after.shares > before.shares) | (not rises_only)
        expected.append(evidence.excess(before, after)[counts_here].max(initial=-3))
    assert evidence.margins(windows, -3, rises_only=rises_only) == pytest.approx(expected)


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


@given(st.lists(st.text("abc", max_size=4), min_size=1, max_size=90))
def test_conformance_holds_each_window_against_the_regime(traces):
    counted = blocks.count_blocks(EventLog.from_traces(traces), None)
    series = conformance_of(counted, Span(0, len(counted)), [])
    shares = counted.counts.sum(axis=0) / len(traces)
    for index, (last, size) in enumerate(zip(series.positions, series.windows, strict=True)):
        first, end = np.searchsorted(counted.edges, [last + 1 - size, last + 1])
        seen = counted.counts[first:end].sum(axis=0)
        assert series.fitness[index] == 1
        assert series.precision[index] == pytest.approx(shares[seen > 0].sum() / shares.sum())


@given(seeds)
def test_running_totals_add_up_the_included_blocks(seed):
    random = np.random.default_rng(seed)
    counts, included = random.integers(0, 9, (7, 5), np.int32), random.random(7) < 0.5
    totals = blocks.running_totals(counts, np.array([4, 1]), included)
    assert totals.tolist() == [
        counts[:edge][included[:edge]].sum(axis=0)[[4, 1]].tolist() for edge in range(8)
    ]

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pm4py.objects.conversion.process_tree.variants import to_petri_net
from pm4py.objects.process_tree.utils.generic import parse

from drift_tasks.detection.thesis.budget import Budget
from drift_tasks.detection.thesis.conformance import Chart, trend_of
from drift_tasks.detection.thesis.discovery import inductive_tree
from drift_tasks.detection.thesis.model import Model
from drift_tasks.detection.thesis.nets import Net, NetRuns, one_length_paths
from drift_tasks.detection.thesis.pinpoint import _best_rise
from drift_tasks.detection.thesis.reference import UNFIT, Reference
from drift_tasks.detection.thesis.regression import regress
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.tree_runs import TreeRuns
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.measures.relations import EDGE
from drift_tasks.settings import DetectSettings
from tests.thesis import naive

C2D2 = DetectSettings(method="c2d2")
traces = st.lists(st.integers(0, 4), max_size=6).map(tuple)
logs = st.lists(traces, min_size=1, max_size=5).map(Counter)


def metrics(cases, window):
    chart = Chart(len(cases))
    chart.add(Reference(Subject(EventLog.from_traces(cases), C2D2), window), len(cases))
    return chart.conformance()


def test_figure_3_4():
    model = ["ABCDEG", "ACBDEG", "ABCDFG", "ACBDFG"] * 2 + ["ABCDEG"]
    log = ["ABCDEG", "ACBDEG", "ABCDEG", "ACBDEG", "ACBDEG", "ABCDEG", "ABCDEG", "ACBDEG", "ABCDEG"]
    reference = Reference(Subject(EventLog.from_traces(model), C2D2), Span(0, 9))
    paths = {"ABCDEFG"[a] + "ABCDEFG"[b] for a, b in reference.model.paths}
    assert paths == {"AB", "AC", "BD", "CD", "DE", "DF", "EG", "FG"}
    assert metrics(model + log, Span(0, 9)).precision[-1] == 0.75


@pytest.mark.parametrize(
    ("window", "fitness", "precision"),
    [
        (Span(0, 4), [1] * 5 + [0.75, 0.75, 0.5, 0.5], [1] * 9),
        (Span(8, 12), [1] * 12, [1] * 8 + [2 / 3] * 4),
        (Span(19, 23), [1] * 5, [1] * 5),
    ],
)
def test_figure_4_1(window, fitness, precision):
    found = metrics(["ABCD"] * 8 + ["ABDC", "ABCD"] * 4 + ["ABDC"] * 11, window)
    assert found.fitness[: len(fitness)].tolist() == fitness
    assert found.precision[: len(precision)].tolist() == precision


@given(logs, st.lists(traces, max_size=4))
def test_replay_and_alignments_agree_with_pm4py(log, others):
    tree = inductive_tree(log, 0.0, Budget())
    net = Net(*to_petri_net.apply(tree))
    shortest = naive.deviations((), net)
    for runs in (TreeRuns(tree), NetRuns(net, Budget())):
        model = Model(runs, frozenset(), list(range(5)), Budget())
        assert all(model.replays(trace) for trace in log)
        assert all(model.replays(trace[: len(trace) // 2], finished=False) for trace in log)
        for trace in others:
            cost = naive.deviations(map(str, trace), net)
            assert model.replays(trace) == (cost == 0)
            assert model.alignment_fitness(trace) == (1 - cost / (len(trace) + shortest) if cost else 1)


@given(logs)
def test_one_length_paths_agree_with_a_graph_search(log):
    net = Net(*to_petri_net.apply(inductive_tree(log, 0.0, Budget())))
    code = {naive.START: EDGE, naive.END: EDGE}
    expected = {tuple(int(code.get(name, name)) for name in path) for path in naive.one_length_paths(*net)}
    assert one_length_paths(net) == expected


def test_optional_parallel_branches_do_not_multiply_states():
    tree = parse("+( " + ", ".join(f"X( tau, '{code}' )" for code in range(60)) + " )")
    model = Model(TreeRuns(tree), frozenset(), list(range(60)), Budget())
    assert model.replays(tuple(range(59, 0, -2)))
    assert not model.replays((1, 2, 1))


@given(st.lists(st.tuples(st.text("abc", max_size=4), st.booleans()), min_size=4, max_size=30))
def test_sliding_metrics_agree_with_counting_each_window(cases):
    n, (texts, pending) = 4, zip(*cases, strict=True)
    log = replace(EventLog.from_traces(texts), start_times=np.array(pending, np.int64))
    reference = Reference(Subject(log, C2D2, pending_since=1), Span(0, n))
    trend = trend_of(reference, len(log), reference.is_path)
    coded = [tuple(log.variants[variant].tolist()) for variant in log.case_variants]
    for at, end in enumerate(trend.ends):
        fits = [reference.model.replays(coded[case], not pending[case]) for case in range(end - n, end)]
        finished = [(EDGE, *coded[case], EDGE) for case in range(end) if not pending[case]][-n:]
        shown = {trace[i : i + 2] for trace in finished for i in range(len(trace))}
        assert (trend.fit[at], trend.present[at]) == (UNFIT * sum(fits), len(shown & reference.model.paths))


@given(st.lists(st.integers(0, 5), min_size=1, max_size=25), st.integers(3, 12))
def test_regressions_agree_with_scipy(values, n):
    slopes, significant = regress(np.array(values), n)
    expected = [naive.regress(values[: end + 1], n) for end in range(len(values))]
    assert (6 * slopes / (n * (n * n - 1))).tolist() == pytest.approx(
        [slope for slope, _ in expected], abs=1e-8
    )
    assert significant.tolist() == [verdict for _, verdict in expected]


@given(st.lists(st.booleans(), max_size=40))
def test_the_best_rise_agrees_with_trying_each_split(values):
    assert _best_rise(np.array(values, float))[1] == pytest.approx(naive.best_rise(values)[0])

"""Process discovery by pm4py, within a budget."""

from collections import Counter
from typing import Any

from pm4py.algo.discovery.heuristics.variants import classic as heuristics
from pm4py.algo.discovery.inductive.dtypes.im_ds import IMDataStructureUVCL
from pm4py.algo.discovery.inductive.variants.imf import IMFUVCL
from pm4py.objects.conversion.process_tree.variants import to_petri_net
from pm4py.objects.log.obj import Event, EventLog
from pm4py.objects.log.obj import Trace as LoggedTrace
from pm4py.objects.process_tree.obj import ProcessTree
from pm4py.objects.process_tree.utils.generic import fold, get_leaves

from drift_tasks.detection.thesis.budget import Budget
from drift_tasks.detection.thesis.model import Model, Trace
from drift_tasks.detection.thesis.nets import Net, NetRuns, one_length_paths
from drift_tasks.detection.thesis.tree_runs import TreeRuns

# pm4py's default AND threshold, 0.65, splits long parallel branches but does not join them again.
_HEURISTICS = {"dependency_thresh": 0.7, "and_measure_thresh": 0.1}


def inductive_miner(traces: Counter[Trace], noise_threshold: float, budget: Budget) -> Model:
    tree = inductive_tree(traces, noise_threshold, budget)
    runs = TreeRuns(tree)
    return Model(runs, one_length_paths(Net(*to_petri_net.apply(tree))), _activities(traces), budget)


def inductive_tree(traces: Counter[Trace], noise_threshold: float, budget: Budget) -> ProcessTree:
    """Inductive Miner infrequent, which is the plain one at a threshold of 0. Labels are codes, as text."""
    parameters = {"noise_threshold": noise_threshold, "multiprocessing": False}
    budget.spend(_steps_to_read(traces), _too_varied(traces, len(_activities(traces))))
    # pm4py iterates over sets of activities. Sets of integers have the same order in every process.
    tree = _MeteredMiner(parameters, budget).apply(IMDataStructureUVCL(traces), parameters)
    for leaf in get_leaves(tree):
        leaf.label = None if leaf.label is None else str(leaf.label)
    return fold(tree)


def heuristics_miner(traces: Counter[Trace], budget: Budget) -> Model:
    activities = _activities(traces)
    if not activities:  # pm4py's net would not even accept a case without events.
        return inductive_miner(traces, 0.0, budget)
    n_events = sum(len(trace) * count for trace, count in traces.items())
    budget.spend(10 * n_events + len(activities) ** 3 // 10, _too_varied(traces, len(activities)))
    log = EventLog(
        LoggedTrace(Event({"concept:name": str(code)}) for code in trace) for trace in traces.elements()
    )
    net = Net(*heuristics.apply(log, dict(_HEURISTICS)))
    return Model(NetRuns(net, budget), one_length_paths(net), activities, budget)


class _MeteredMiner(IMFUVCL):  # type: ignore[misc]  # pm4py is untyped.
    """Pays for each search for a cut before pm4py starts it."""

    def __init__(self, parameters: dict[str, Any], budget: Budget) -> None:
        super().__init__(parameters)
        self._budget = budget

    def find_cut(self, obj: IMDataStructureUVCL, parameters: dict[str, Any] | None = None) -> Any:
        self._pay(obj, n_searches=1)
        return super().find_cut(obj, parameters)

    def fall_through(self, obj: IMDataStructureUVCL, parameters: dict[str, Any] | None = None) -> Any:
        # At worst it leaves out each activity in turn, and searches again.
        self._pay(obj, n_searches=len(_activities(obj.data_structure)))
        return super().fall_through(obj, parameters)

    def _pay(self, sublog: IMDataStructureUVCL, n_searches: int) -> None:
        traces = sublog.data_structure
        n_activities, n_pairs = len(_activities(traces)), len(sublog.dfg.graph)
        on_graph = 200 + 10 * n_pairs + n_activities * n_pairs // 2 + n_activities**3 // 20
        self._budget.spend(
            n_searches * (_steps_to_read(traces) + on_graph), _too_varied(traces, n_activities)
        )


def _steps_to_read(traces: Counter[Trace]) -> int:
    """pm4py hashes and copies a whole trace for each of its events."""
    return sum(len(trace) + len(trace) ** 2 // 200 for trace in traces)


def _activities(traces: Counter[Trace]) -> list[int]:
    return sorted(set().union(*traces))


def _too_varied(traces: Counter[Trace], n_activities: int) -> str:
    return (
        f"discovery takes too long, and was stopped at {len(traces):,} different orders of {n_activities:,} "
        f"activities, up to {max(map(len, traces), default=0):,} events long"
    )

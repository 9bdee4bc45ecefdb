"""A log's process model, in the formats that modelling tools open."""

from collections import Counter

import networkx as nx
import numpy as np
from pm4py.objects.bpmn.exporter.variants import etree as bpmn_exporter
from pm4py.objects.bpmn.obj import BPMN
from pm4py.objects.conversion.process_tree.variants import to_bpmn, to_petri_net
from pm4py.objects.petri_net.exporter.variants import pnml
from pm4py.objects.process_tree.utils.generic import get_leaves

from drift_tasks.detection.thesis.discovery import inductive_tree
from drift_tasks.detection.thesis.subject import Selection, Subject, spread
from drift_tasks.log.eventlog import EventLog
from drift_tasks.settings import DetectSettings

_MOST_CASES = 2000
_COLUMN, _ROW = 170, 100
_TASK, _NODE = (120, 70), (40, 40)
# XML 1.0 cannot hold these characters, even escaped.
_NOT_XML = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {9, 10, 13}, "\N{REPLACEMENT CHARACTER}")


def model_files(log: EventLog) -> dict[str, bytes]:
    """R-CRIER's noise-tolerant model of evenly spaced cases, by file suffix. The log must have a case."""
    spaced = log.take(spread(np.arange(len(log)), _MOST_CASES))
    stream = Subject(spaced, DetectSettings(method="r-crier"))
    traces = Selection(stream, np.arange(len(stream))).clean_traces()
    tree = inductive_tree(traces, stream.imf_threshold, stream.budget)
    for leaf in get_leaves(tree):
        if leaf.label is not None:
            leaf.label = stream.log.activities[int(leaf.label)].translate(_NOT_XML)
    diagram = to_bpmn.apply(tree)
    _lay_out(diagram)
    return {
        ".pnml": pnml.export_petri_as_string(*to_petri_net.apply(tree)),
        ".bpmn": bpmn_exporter.get_xml_string(diagram),
    }


def _lay_out(diagram: BPMN) -> None:
    """Left to right. pm4py's own layout needs Graphviz, and without any a viewer stacks the shapes."""
    graph = nx.DiGraph((flow.source, flow.target) for flow in diagram.get_flows())
    start = next(node for node in graph if isinstance(node, BPMN.StartEvent))
    order = list(nx.dfs_postorder_nodes(graph, start))[::-1]
    columns: dict[BPMN.BPMNNode, int] = {}
    filled: Counter[int] = Counter()
    centres = {}
    for node in order:  # Only the flows that close a loop come from a node that is not placed yet.
        columns[node] = column = max((columns.get(source, -1) for source in graph.pred[node]), default=-1) + 1
        filled[column] += 1
        centres[node] = x, y = (column + 1) * _COLUMN, filled[column] * _ROW
        width, height = _TASK if isinstance(node, BPMN.Task) else _NODE
        node.set_x(x - width // 2)
        node.set_y(y - height // 2)
        node.set_width(width)
        node.set_height(height)
    for flow in diagram.get_flows():
        (x1, y1), (x2, y2) = centres[flow.source], centres[flow.target]
        leave, enter = x1 + flow.source.get_width() // 2, x2 - flow.target.get_width() // 2
        lane = y2 - _ROW // 2  # A flow that passes other columns runs between the rows.
        detour = [] if x2 - x1 == _COLUMN else [(leave + 15, lane), (enter - 15, lane)]
        flow.del_waypoints()
        for point in [(leave, y1), *detour, (enter, y2)]:
            flow.add_waypoint(point)

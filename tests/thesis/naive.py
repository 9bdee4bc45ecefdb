"""The detectors at a fixed window, written window by window with pm4py and SciPy."""

from collections import Counter
from functools import cache
from itertools import pairwise
from math import log, sqrt

import networkx as nx
import pm4py
from pm4py.algo.conformance.alignments.petri_net.variants import dijkstra_no_heuristics
from pm4py.objects.log.obj import Event, EventLog, Trace
from scipy.special import xlogy
from scipy.stats import linregress

START, END, OCCURS = "<start>", "<end>", "<occurs>"


def as_pm4py(trace):
    return Trace(Event({"concept:name": name}) for name in trace)


def deviations(trace, net):
    """pm4py's optimal alignment charges 10,000 for each event that it drops or adds."""
    return dijkstra_no_heuristics.apply(as_pm4py(trace), *net)["cost"] // 10_000


def relations(trace):
    return set(pairwise((START, *trace, END))) | {(name, OCCURS) for name in trace}


def count_relations(traces):
    return Counter(relation for trace in traces for relation in relations(trace))


def likely_at_most(mean):
    return mean + 2.5 * sqrt(mean)


def one_length_paths(net, initial, final):
    graph = nx.DiGraph((arc.source, arc.target) for arc in net.arcs)
    graph.add_edges_from([(START, place) for place in initial] + [(place, END) for place in final])
    names = {START: START, END: END} | {t: t.label for t in net.transitions if t.label}
    paths = set()
    for source, name in names.items():
        silent = nx.DiGraph((a, b) for a, b in graph.edges if a is source or a not in names)
        if source in silent:
            reached = {b for a in nx.descendants(silent, source) | {source} for b in silent[a]}
            paths |= {(name, names[target]) for target in reached if target in names}
    inner = {(a, b) for a, b in paths if a != START and b != END}
    sources, targets = {a for a, _ in inner}, {b for _, b in inner}
    return inner | {(a, b) for a, b in paths if (a == START and b in targets) or (b == END and a in sources)}


class Model:
    def __init__(self, traces, noise):
        self.size, self.noise, self.counts = len(traces), noise, count_relations(traces)
        self.present = {relation for relation, count in self.counts.items() if count >= self.needed(relation)}
        clean = [trace for trace in traces if relations(trace) <= self.present] or traces
        net = pm4py.discover_petri_net_inductive(
            EventLog(map(as_pm4py, clean)), noise_threshold=0.1 if noise else 0.0
        )
        self.watched = one_length_paths(*net) & self.present
        self.fits = cache(lambda trace: deviations(trace, net) == 0)

    def needed(self, relation):
        if not self.noise:
            return 1
        places = sum(count for (_, b), count in self.counts.items() if b == OCCURS) / self.size
        holding = min(self.size if x in (START, END, OCCURS) else self.counts[x, OCCURS] for x in relation)
        return int(likely_at_most(holding * self.noise / max(places, 1))) + 2

    def absent(self, traces):
        counts = count_relations(traces)
        return {path for path in self.watched if counts[path] < self.needed(path)}


def regress(values, n):
    """The slope of the last n values, and whether it differs from zero."""
    tail = ([values[0]] * n + values)[-n:]
    line = linregress(range(n), tail)
    return round(line.slope, 9), bool(len(set(tail)) > 1 and line.pvalue < 0.05)


class Metric:
    def __init__(self, n, robust):
        self.n, self.robust = n, robust
        self.values, self.slopes, self.marks, self.confirmed = [], [0.0], [], []

    def append(self, value):
        self.values.append(value)
        slope, significant = regress(self.values, self.n)
        if self.robust:
            self.marks.append(significant and slope < 0 and slope <= self.slopes[-1])
        else:
            self.marks.append(significant or any(self.marks[-1:]))
        self.slopes.append(slope)
        run = self.n // 2 - 1 if self.robust else self.n
        self.confirmed.append(len(self.marks) >= run and all(self.marks[-run:]))

    def is_confirmed(self):
        return any(self.confirmed[-2 * self.n - 1 :])


def best_rise(values):
    def likelihood(part):
        share = sum(part) / len(part)
        return len(part) * (xlogy(share, share) + xlogy(1 - share, 1 - share))

    rises = [
        (likelihood(values[:k]) + likelihood(values[k:]) - likelihood(values), -k)
        for k in range(1, len(values))
        if values[k] > values[k - 1] and sum(values[:k]) * len(values) < sum(values) * k
    ]
    ratio, split = max(rises, default=(0.0, 0))
    return ratio, -split


def tail(lacks, noise):
    ratio, split = best_rise(lacks)
    return split + tail(lacks[split:], noise) if ratio > (5.0 if noise else 2.5) else 0


def appearance(traces, model, start, end, threshold):
    n = model.size
    first = max(start, end - 8 * n)
    unfit = [not model.fits(trace) for trace in traces[first:end]]
    recent = count_relations(traces[end - n : end])
    excess = {r: count - model.needed(r) for r, count in recent.items() if r not in model.present}
    new = sorted((r for r in excess if excess[r] >= 0), key=lambda r: (-excess[r], sort_key(r)))
    new = set(new[:1] if model.noise else new)
    novel = [
        bad and bool(new & relations(trace)) for bad, trace in zip(unfit, traces[first:end], strict=True)
    ]
    n_rivals = max(sum(recent[r] > 1 for r in excess), 1) if model.noise else 1
    ratio, split = best_rise(novel)
    ratio, split = max((ratio - log(n_rivals), split), best_rise(unfit), key=lambda rise: rise[0])
    if any(unfit[-n:]) and ratio > threshold and len(unfit) - split >= n:
        return first + split - tail([not x for x in novel[:split][::-1]], model.noise), first + split
    return None


def sort_key(relation):
    return [{OCCURS: "\0", START: "\1", END: "\1"}.get(name, name) for name in relation]


def vanishing(traces, model, start, end, threshold):
    n = model.size
    first = max(0, start - n, end - 8 * n)
    absent = model.absent(traces[end - n : end])
    lacks = [not absent & relations(trace) for trace in traces[first:end]]
    ratio, split = best_rise(lacks)
    position = first + split + tail(lacks[split:], model.noise)
    if position <= start:
        position = 1 + max([position, *(p for p in range(first, start + n) if not lacks[p - first])])
    if ratio > threshold and end - position >= 3 * n // 2:
        return max(position, start + 1), end - n
    return None


def next_change(traces, model, start, robust):
    n = model.size
    fitness, precision = Metric(n, robust), Metric(n, robust)
    for end in range(start + n, len(traces) + 1):
        window = traces[end - n : end]
        fitness.append(sum(map(model.fits, window)))
        precision.append(len(model.watched) - len(model.absent(window)))
        if end > start + n and ((end - start - n) % -(-n // 4) == 0 or end == len(traces)):
            threshold = log((end - start) / n / 0.002)
            for metric, pinpoint in ((fitness, appearance), (precision, vanishing)):
                if metric.is_confirmed() and (change := pinpoint(traces, model, start, end, threshold)):
                    return change
    return None


def is_mixture(traces, old, new, r):
    vanished, edge = old.watched - new.present, len(traces) // 4 if len(traces) > old.size else 0
    middle = traces[edge : len(traces) - edge]
    n_old = sum(old.fits(t) and (not new.fits(t) or bool(vanished & relations(t))) for t in middle)
    n_new = sum(new.fits(t) and not old.fits(t) for t in middle)
    n_neither = sum(not old.fits(t) and not new.fits(t) for t in traces)
    mimics = likely_at_most(0.1 * old.noise * len(middle))
    return min(n_old, n_new) > mimics and n_neither <= likely_at_most(r * len(traces))


def classify(traces, points, starts, n, noise):
    spans = list(pairwise([*points, len(traces)]))
    sublogs = [traces[a:b] for a, b in spans]
    centres = [max(start, a + (b - a - n) // 2) for start, (a, b) in zip(starts, spans, strict=True)]
    models = [Model(traces[start : start + n], noise) for start in centres]
    unfit = [1 - sum(map(m.fits, sublog)) / len(sublog) for m, sublog in zip(models, sublogs, strict=True)]
    first = 1
    while first < len(points):
        old, last = models[first - 1], first
        for after in range(first + 1, min(first + 7, len(points))):
            r = max(old.noise, unfit[first - 1], unfit[after])
            if all(is_mixture(sublog, old, models[after], r) for sublog in sublogs[first:after]):
                last = after
        yield points[first], points[last]
        first = last + 1


def detect(traces, method, n, noise=0.0):
    points, starts, change = [], [], (0, 0)
    while change:
        position, start = change
        points.append(position)
        starts.append(start)
        change = next_change(traces, Model(traces[start : start + n], noise), start, method == "r-crier")
    spans = [(p, p) for p in points[1:]] if method == "c2d2" else classify(traces, points, starts, n, noise)
    drifts = []
    for start, end in spans:
        if not drifts or start - drifts[-1][1] >= n:
            drifts.append((start, end))
    return drifts

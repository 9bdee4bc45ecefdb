"""A layered drawing of a small directed graph, top to bottom, by the method of Sugiyama, Tagawa and Toda."""

from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

NODE_HEIGHT = 32
_LAYER_GAP = 38
_SPACING = 14
_MARGIN = 12
_SWEEPS = 6

type Point = tuple[float, float]


class Arc(NamedTuple):
    source: int
    target: int
    weight: float
    width: float
    """The room that it needs where it passes a layer."""


class Layout(NamedTuple):
    centres: list[Point]
    routes: list[list[Point]]
    """Per arc, from its source's border to its target's. Every other step passes straight through a layer."""
    width: float
    height: float


def lay_out(widths: Sequence[float], padding: Sequence[float], arcs: Sequence[Arc]) -> Layout:
    """Place nodes with room on both sides. The flow runs from the first to the last, and has no self-loop."""
    downward = _break_cycles(len(widths), arcs)
    ranks = _rank(len(widths), downward)
    room = [width + 2 * free for width, free in zip(widths, padding, strict=True)]
    chains = []
    for arc, (upper, lower) in zip(arcs, downward, strict=True):
        passed = range(ranks[upper] + 1, ranks[lower])
        chains.append([upper, *range(len(ranks), len(ranks) + len(passed)), lower])
        ranks += passed
        room += [arc.width] * len(passed)
    links = [(*step, arc.weight) for arc, chain in zip(arcs, chains, strict=True) for step in pairwise(chain)]
    xs = _place(_order(ranks, links), room, links, n_real=len(widths))
    ys = [_MARGIN + NODE_HEIGHT / 2 + rank * (NODE_HEIGHT + _LAYER_GAP) for rank in ranks]
    routes = _route(chains, xs, ys, widths)
    return Layout(
        list(zip(xs, ys, strict=True))[: len(widths)],
        [r if a.source == c[0] else r[::-1] for a, c, r in zip(arcs, chains, routes, strict=True)],
        max(x + width / 2 for x, width in zip(xs, room, strict=True)) + _MARGIN,
        max(ys) + NODE_HEIGHT / 2 + _MARGIN,
    )


def _break_cycles(n: int, arcs: Sequence[Arc]) -> list[tuple[int, int]]:
    """Point the arcs down: first the heaviest way into each node, then all others that close no cycle."""
    waiting = sorted(range(len(arcs)), key=lambda index: -arcs[index].weight)
    below = [{node} for node in range(n)]
    downward = {}
    while waiting:
        entries = (i for i in waiting if arcs[i].source in below[0] and arcs[i].target not in below[0])
        waiting.remove(index := next(entries, waiting[0]))
        upper, lower = arcs[index][:2]
        if upper in below[lower]:
            upper, lower = lower, upper
        downward[index] = (upper, lower)
        for reach in below:
            if upper in reach:
                reach |= below[lower]
    return [downward[index] for index in range(len(arcs))]


def _rank(n: int, downward: Sequence[tuple[int, int]]) -> list[int]:
    """Layer by the longest path, then lower each node for which that shortens its arcs in sum."""
    ranks = [0] * n
    while late := [(upper, lower) for upper, lower in downward if ranks[lower] <= ranks[upper]]:
        for upper, lower in late:
            ranks[lower] = max(ranks[lower], ranks[upper] + 1)
    if ranks[-1]:
        ranks[-1] = max(ranks[:-1]) + 1
    for node in sorted(range(n), key=lambda node: -ranks[node]):
        next_ranks = [ranks[lower] for upper, lower in downward if upper == node]
        if len(next_ranks) > sum(lower == node for _, lower in downward):
            ranks[node] = min(next_ranks) - 1
    return ranks


def _order(ranks: Sequence[int], links: Sequence[tuple[int, int, float]]) -> list[list[int]]:
    """Sort each layer by its neighbours' mean place, down and up in turn, and keep the least tangled."""
    layers: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    between: list[list[tuple[int, int]]] = [[] for _ in layers]
    above: list[list[int]] = [[] for _ in ranks]
    below: list[list[int]] = [[] for _ in ranks]
    for node, rank in enumerate(ranks):
        layers[rank].append(node)
    for upper, lower, _ in links:
        between[ranks[upper]].append((upper, lower))
        above[lower].append(upper)
        below[upper].append(lower)
    place = {node: index for layer in layers for index, node in enumerate(layer)}
    attempts = []
    for sweep in range(_SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            pulls = {node: (below if sweep % 2 else above)[node] or [node] for node in layer}
            layer.sort(key={n: sum(map(place.__getitem__, p)) / len(p) for n, p in pulls.items()}.__getitem__)
            place.update((node, index) for index, node in enumerate(layer))
        pairs = (pair for steps in between for pair in combinations(steps, 2))
        crossings = sum((place[a] - place[c]) * (place[b] - place[d]) < 0 for (a, b), (c, d) in pairs)
        attempts.append((crossings, [list(layer) for layer in layers]))
    return min(attempts)[1]


def _place(
    layers: Sequence[list[int]], room: Sequence[float], links: Sequence[tuple[int, int, float]], n_real: int
) -> list[float]:
    """Draw each node towards its neighbours. Heavy arcs and long ones pull harder, and so run straight."""
    pulls: list[list[tuple[int, float]]] = [[(node, 0.01)] for node in range(len(room))]
    for upper, lower, weight in links:
        force = 5.0 if min(upper, lower) >= n_real else 0.3 + weight
        pulls[upper].append((lower, force))
        pulls[lower].append((upper, force))
    forces = [sum(force for _, force in own) for own in pulls]
    xs = [0.0] * len(room)
    for layer in [*layers, *reversed(layers)] * _SWEEPS:
        gaps = [0.0, *accumulate((room[a] + room[b]) / 2 + _SPACING for a, b in pairwise(layer))]
        wishes = [sum(xs[other] * force for other, force in pulls[node]) / forces[node] for node in layer]
        fitted = _isotonic([w - g for w, g in zip(wishes, gaps, strict=False)], [forces[n] for n in layer])
        for node, x, gap in zip(layer, fitted, gaps, strict=False):
            xs[node] = x + gap
    left = min(x - width / 2 for x, width in zip(xs, room, strict=True))
    return [x - left + _MARGIN for x in xs]


def _isotonic(values: Sequence[float], weights: Sequence[float]) -> list[float]:
    """The closest rising sequence, by pooling adjacent violators."""
    pools: list[tuple[float, float, int]] = []
    for value, weight in zip(values, weights, strict=True):
        mean, total, size = value, weight, 1
        while pools and pools[-1][0] > mean:
            other, other_total, other_size = pools.pop()
            mean = (mean * total + other * other_total) / (total + other_total)
            total, size = total + other_total, size + other_size
        pools.append((mean, total, size))
    return [mean for mean, _, size in pools for _ in range(size)]


def _route(
    chains: Sequence[list[int]], xs: Sequence[float], ys: Sequence[float], widths: Sequence[float]
) -> list[list[Point]]:
    """Arcs fan out along a node's border in the order in which they leave, so they never overlap."""

    def port(chain: list[int], end: int, neighbour: int) -> float:
        node = chain[end]
        fan = sorted(
            (other for other in chains if other[end] == node), key=lambda other: xs[other[neighbour]]
        )
        index = next(index for index, other in enumerate(fan) if other is chain)
        return xs[node] + (index - (len(fan) - 1) / 2) * min(22, 0.8 * widths[node] / len(fan))

    half = NODE_HEIGHT / 2
    return [
        [
            (port(chain, 0, 1), ys[chain[0]] + half),
            *((xs[node], ys[node] + side) for node in chain[1:-1] for side in (-half, half)),
            (port(chain, -1, -2), ys[chain[-1]] - half),
        ]
        for chain in chains
    ]

"""The runs and the one-length paths of a Petri net whose labels are activity codes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pm4py.objects.petri_net.obj import Marking, PetriNet

from drift_tasks.detection.thesis.budget import Budget
from drift_tasks.measures.relations import EDGE

type Path = tuple[int, int]
type Tokens = tuple[str, ...]
"""The places that hold a token, sorted."""

_STEPS_PER_MARKING = 15


class Net(NamedTuple):
    graph: PetriNet
    initial: Marking
    final: Marking


def one_length_paths(net: Net) -> frozenset[Path]:
    """Section 3.2.3: the pairs of activities that arcs and silent transitions connect."""
    paths = {(EDGE, target) for target in _next_activities(net.initial, net.final)}
    for transition in net.graph.transitions:
        if transition.label is not None:
            places = (arc.target for arc in transition.out_arcs)
            paths |= {(int(transition.label), target) for target in _next_activities(places, net.final)}
    inner = {path for path in paths if EDGE not in path}
    sources, targets = {source for source, _ in inner}, {target for _, target in inner}
    # Skipping the first or last activity leaves no pair to miss, so there the case's edge stands in.
    skips = {(a, b) for a, b in paths if (a == EDGE and b in targets) or (b == EDGE and a in sources)}
    return frozenset(inner | skips)


def _next_activities(places: Iterable[PetriNet.Place], final: Marking) -> Iterator[int]:
    waiting = list(places)
    seen = set(waiting)
    while waiting:
        place = waiting.pop()
        if place in final:
            yield EDGE
        for transition in (arc.target for arc in place.out_arcs):
            if transition.label is not None:
                yield int(transition.label)
            else:
                unseen = {arc.target for arc in transition.out_arcs} - seen
                seen |= unseen
                waiting += unseen


class NetRuns:
    """A state is a marking. Each step also gives all that silent transitions can reach from it."""

    def __init__(self, net: Net, budget: Budget) -> None:
        self._budget = budget
        self._final = _tokens(net.final.elements())
        self._firings: dict[int | None, list[tuple[Counter[str], Counter[str]]]] = defaultdict(list)
        for transition in net.graph.transitions:
            taken = Counter(arc.source.name for arc in transition.in_arcs)
            given = Counter(arc.target.name for arc in transition.out_arcs)
            self._firings[None if transition.label is None else int(transition.label)].append((taken, given))
        self.start = frozenset(self._closure({_tokens(net.initial.elements())}))

    def after(self, state: Tokens, activity: int) -> set[Tokens]:
        return self._closure(self._fire(state, activity))

    def is_final(self, state: Tokens) -> bool:
        return state == self._final

    def _fire(self, state: Tokens, activity: int | None) -> set[Tokens]:
        held = Counter(state)
        return {
            tuple(sorted((held - taken + given).elements()))
            for taken, given in self._firings[activity]
            if all(held[place] >= count for place, count in taken.items())
        }

    def _closure(self, states: set[Tokens]) -> set[Tokens]:
        fresh = set(states)
        while fresh:
            steps = sum(_STEPS_PER_MARKING + len(self._firings[None]) + 2 * len(state) for state in fresh)
            self._budget.spend(steps, "its Petri net can be in too many states at once")
            fresh = {reached for state in fresh for reached in self._fire(state, None)} - states
            states |= fresh
        return states


def _tokens(places: Iterable[PetriNet.Place]) -> Tokens:
    return tuple(sorted(place.name for place in places))

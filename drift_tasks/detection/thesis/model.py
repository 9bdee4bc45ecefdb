"""A process model as an automaton, built only as far as the cases lead it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Protocol

from drift_tasks.detection.thesis.budget import Budget, too_unstructured
from drift_tasks.detection.thesis.nets import Path

type Trace = tuple[int, ...]

_DEAD, _START = 0, 1
_MAX_STATES = 200_000
_STEPS_PER_ACTIVITY = 3
"""At worst, a move looks at every activity of the model."""
_TOO_MANY_STATES = "its model allows so many orders of activities that replaying the cases takes too long"


class Runs(Protocol):
    """A nondeterministic automaton without silent moves."""

    @property
    def start(self) -> frozenset[Any]: ...

    def after(self, state: Any, activity: int) -> Iterable[Any]: ...

    def is_final(self, state: Any) -> bool: ...


class Model:
    def __init__(self, runs: Runs, paths: frozenset[Path], activities: list[int], budget: Budget) -> None:
        self.paths = paths
        self._runs, self._activities, self._budget = runs, activities, budget
        self._numbers: dict[frozenset[Any], int] = {}
        self._subsets: list[frozenset[Any]] = []
        self._moves: list[dict[int, int]] = []
        self._is_final: list[bool] = []
        self._successors: dict[int, set[int]] = {}
        self._number(frozenset())
        self._number(runs.start)

    def replays(self, trace: Trace, finished: bool = True) -> bool:
        """Whether the trace is a run of the model or, if the case is unfinished, the beginning of one."""
        state, moves = _START, self._moves
        for activity in trace:
            state = moves[state].get(activity) or self._move(state, activity)
            if state == _DEAD:
                return False
        return self._is_final[state] or not finished

    def alignment_fitness(self, trace: Trace, finished: bool = True) -> float:
        """One less the cost of the best alignment, as a share of the cost of the worst."""
        if self.replays(trace, finished):
            return 1.0
        if self._shortest_run is None:
            return 0.0
        return 1 - (self._deviations(trace, finished) or 0) / (len(trace) + self._shortest_run)

    @cached_property
    def _shortest_run(self) -> int | None:
        return self._deviations((), finished=True)

    def _deviations(self, trace: Trace, finished: bool) -> int | None:
        """The fewest events to drop or add so that the trace replays. `None` if the model cannot finish."""
        cost, level = 0, {(0, _START)}
        seen = set(level)
        while level:
            waiting = list(level)
            while waiting:  # Moves that the trace and the model make together cost nothing.
                done, state = waiting.pop()
                if done < len(trace):
                    node = (done + 1, self._move(state, trace[done]))
                    if node[1] != _DEAD and node not in seen:
                        seen.add(node)
                        level.add(node)
                        waiting.append(node)
            if any(done == len(trace) and (self._is_final[state] or not finished) for done, state in level):
                return cost
            dropped = {(done + 1, state) for done, state in level if done < len(trace)}
            added = {(done, after) for done, state in level for after in self._after_any(state)}
            self._budget.spend(sum(2 + len(self._after_any(state)) for _, state in level), _TOO_MANY_STATES)
            cost, level = cost + 1, (dropped | added) - seen
            seen |= level
        return None

    def _after_any(self, state: int) -> set[int]:
        if state not in self._successors:
            self._successors[state] = {self._move(state, activity) for activity in self._activities} - {_DEAD}
        return self._successors[state]

    def _move(self, state: int, activity: int) -> int:
        moves = self._moves[state]
        if activity not in moves:
            subset = self._subsets[state]
            self._budget.spend(_STEPS_PER_ACTIVITY * len(self._activities) * len(subset), _TOO_MANY_STATES)
            reached = frozenset(after for member in subset for after in self._runs.after(member, activity))
            moves[activity] = self._number(reached)
        return moves[activity]

    def _number(self, subset: frozenset[Any]) -> int:
        if subset not in self._numbers:
            if len(self._subsets) == _MAX_STATES:
                raise too_unstructured(_TOO_MANY_STATES)
            self._numbers[subset] = len(self._subsets)
            self._subsets.append(subset)
            self._moves.append({})
            self._is_final.append(any(map(self._runs.is_final, subset)))
        return self._numbers[subset]

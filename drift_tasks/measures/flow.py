"""Where cases go next, and which steps happen at all. What moves here is a drift, and is told as one."""

from dataclasses import dataclass
from typing import ClassVar, Self

from drift_tasks import tuning
from drift_tasks.measures.kinds import Key, Measures, Observations, Perspective
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps


@dataclass(frozen=True)
class Routes(Measures):
    """Of the cases that reached a step, those that have gone on to another."""

    perspective: ClassVar[Perspective] = "flow"
    demand: ClassVar = tuning.ROUTES
    only_rises: ClassVar[bool] = True
    true_starts_from: int

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        return cls(steps.true_starts_from)

    def observe(self, steps: Steps) -> Observations:
        is_trial = steps.counts & (~steps.is_start | (steps.time >= self.true_starts_from))
        return Observations.of(is_trial, steps.activity - EDGE, steps.following)

    def label(self, key: Key, steps: Steps) -> str:
        a, b = steps.name(key.group + EDGE), steps.name(key.outcome)
        return f"Cases that start with “{b}”" if a is None else f"Cases at “{a}” that went on to “{b}”"

    def activities(self, key: Key) -> tuple[int, ...]:
        return key.group + EDGE, key.outcome


@dataclass(frozen=True)
class Occurrences(Measures):
    """An activity's share of all events. A step that stops shows here at once, however long its wait was."""

    perspective: ClassVar[Perspective] = "flow"
    demand: ClassVar = tuning.OCCURRENCES

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        return cls()

    def observe(self, steps: Steps) -> Observations:
        return Observations.of(steps.is_counted_event, 0, steps.activity)

    def label(self, key: Key, steps: Steps) -> str:
        return f"Events that are “{steps.name(key.outcome)}”"

    def activities(self, key: Key) -> tuple[int, ...]:
        return (key.outcome,)

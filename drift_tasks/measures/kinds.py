"""What a kind of measure must provide. The counting, the search and the ledger are the same for all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.periods import Window
from drift_tasks.measures.steps import Steps
from drift_tasks.tuning import Demand

Perspective = Literal["flow", "time", "volume", "resource", "data"]
MISS = -1
"""The outcome of a trial that is a hit for no measure."""


class Key(NamedTuple):
    """A measure: the share of a group's trials that have this outcome."""

    group: int
    outcome: int


class Observations(NamedTuple):
    """Per trial. It belongs to a step, which gives its case and its moment."""

    step: Ints
    group: Ints
    outcome: Ints

    @classmethod
    def of(cls, is_trial: Bools, group: Ints | int, outcome: Ints | int) -> Self:
        """From values per step."""
        steps = is_trial.nonzero()[0]
        groups, outcomes = (
            np.full(len(steps), v) if isinstance(v, int) else v[steps] for v in (group, outcome)
        )
        return cls(steps, groups, outcomes)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([np.empty(0, np.int64), *(p[i] for p in parts)]) for i in range(3)))


class Reading(NamedTuple):
    """A shift in its own units, and as a sentence."""

    measure: str
    before: float
    after: float
    unit: str
    sentence: str
    activity: str | None = None
    attribute: str | None = None
    value: str | None = None
    points: tuple[Ints, Floats] | None = None
    """For a chart of something other than the measure's share: moments, and numbers in `unit`."""


@dataclass(frozen=True, eq=False)
class Moved:
    """A measure that changed, for its kind to describe."""

    key: Key
    window: Window
    """In microseconds."""
    shares: tuple[float, float]
    dispersion: float
    steps: Steps
    """Those of the cases in which it changed."""
    all_steps: Steps
    trial_steps: Ints
    """The indices in `all_steps` of its trials in those cases, at any time."""
    is_given: bool = False
    """Whether the user chose the split, so that it need not be a step."""

    @cached_property
    def trials(self) -> Steps:
        """Those in the window."""
        return self.all_steps.only(
            self.all_steps.during(self.trial_steps, self.window.start, self.window.end)
        )

    def sides(self) -> tuple[Steps, Steps]:
        is_after = self.trials.time >= self.window.split
        return self.trials.only(~is_after), self.trials.only(is_after)


class Measures(ABC):
    perspective: ClassVar[Perspective]
    demand: ClassVar[Demand]
    only_rises: ClassVar[bool] = False
    """Whether recent trials may yet turn into hits, so that a fall proves nothing."""
    by_segment: ClassVar[bool] = True
    """Whether it is also searched within segments."""
    n_thresholds: ClassVar[int] = 1
    """So many groups in a row tell of one thing, as the quartiles of a number do."""
    outcomes_are_kin: ClassVar[bool] = False
    """Whether all outcomes of a group tell of one thing, as the values of a column do."""

    @classmethod
    @abstractmethod
    def fit(cls, steps: Steps) -> Self | None:
        """Choose horizons, bins or common values from a sample. None if the log has nothing of this kind."""

    @abstractmethod
    def observe(self, steps: Steps) -> Observations: ...

    @abstractmethod
    def label(self, key: Key, steps: Steps) -> str:
        """What is counted, for a chart."""

    def describe(self, moved: Moved) -> Reading | None:
        """None if it is no shift, as no change of flow is."""
        return None

    def activities(self, key: Key) -> tuple[int, ...]:
        """Those at which the measure is taken."""
        return ()

    def threshold(self, key: Key) -> str | None:
        """Where the label names a number: what makes it a hit."""
        return None

    def column(self, key: Key) -> str | None:
        """The attribute that is measured, which cannot also be the segment."""
        return None

    def exposure(self) -> Bools | None:
        """For a count rather than a share: the periods that were seen whole."""
        return None

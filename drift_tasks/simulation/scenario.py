"""The plan of a log: its two processes, and which of them each case follows."""

from dataclasses import dataclass
from math import log
from statistics import NormalDist

import numpy as np

from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.simulation.parameters import SimulationSettings, Transition
from drift_tasks.simulation.patterns import Rewrite, apply_pattern
from drift_tasks.simulation.trees import LOAN, Tree, activities_of, random_tree

_FINAL_SHARE = 0.999
"""A curve that never reaches 1 ends at this share of new cases."""


@dataclass(frozen=True, eq=False)
class Truth:
    drifts: tuple[Span, ...]
    changed_activities: tuple[str, ...]
    """The activities that each drift adds, removes or moves."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """The log starts with the original process, and each drift switches to the other one."""

    settings: SimulationSettings
    original: Tree
    changed: Tree
    truth: Truth

    @classmethod
    def of(cls, settings: SimulationSettings) -> Scenario:
        original, change = _processes(settings)
        if not settings.drifts:
            return cls(settings, original, original, Truth((), ()))
        return cls(
            settings, original, change.tree, Truth(_drifts(settings), tuple(sorted(change.activities)))
        )

    @property
    def activities(self) -> tuple[str, ...]:
        return tuple(sorted(activities_of(self.original, self.changed)))

    def chance_of_changed(self, positions: Ints) -> Floats:
        """The probability that the case at each position follows the changed process."""
        starts = np.array([-self.settings.drift_width, *(drift.start for drift in self.truth.drifts)])
        n_begun = np.searchsorted(starts, positions, side="right") - 1
        rise = np.append(_rise(self.settings.transition, self.settings.drift_width), 1.0)
        new = rise[np.minimum(positions - starts[n_begun], len(rise) - 1)]
        chances: Floats = np.where(n_begun % 2, new, 1 - new)
        return chances


def _processes(settings: SimulationSettings) -> tuple[Tree, Rewrite]:
    rng = np.random.default_rng(settings.seed)
    while True:  # Every pattern suits the loan process, and a fair share of the random ones.
        original = LOAN if settings.process == "loan" else random_tree(settings.activities, rng)
        if change := apply_pattern(original, settings.pattern, rng):
            return original, change


def _drifts(settings: SimulationSettings) -> tuple[Span, ...]:
    width = settings.drift_width
    steady = settings.cases - settings.drifts * width
    starts = (steady * (done + 1) // (settings.drifts + 1) + done * width for done in range(settings.drifts))
    return tuple(Span(start, start + width) for start in starts)


def _rise(transition: Transition, width: int) -> Floats:
    """The share of new cases at each position of a drift."""
    progress = np.linspace(0, 1, width + 1)[1:]
    if transition == "constant":
        return np.full(width, 0.5)
    if transition == "exponential":
        return 1 - np.exp(log(1 - _FINAL_SHARE) * progress)
    if transition == "gaussian":  # Five standard deviations long, as the thesis's two curves nearly are.
        normal = NormalDist()
        return np.array([normal.cdf(normal.inv_cdf(_FINAL_SHARE) - 5 * (1 - done)) for done in progress])
    return progress

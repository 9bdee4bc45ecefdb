"""Which activities and relations moved between two sides, beyond chance and noise."""

from functools import cached_property

import numpy as np

from drift_tasks.explanation.sides import Sides
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of

MINOR = 0.1
"""A shift with less than this part of the strongest one's evidence is a side effect."""
_LARGE = 0.1
_RARE = 0.03
_ABSENT = 0.1
"""Behaviour can count as absent only at this part of its share on the other side, or less."""
_MAX_NOISE_FLOOR = 0.05


class Features:
    """The activities and relations of two sides, by their index in `relations.keys`."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.relations = relations_of(sides.log)
        self.sources, self.targets = endpoints(self.relations.keys)
        self.is_activity: Bools = self.targets == PRESENT
        self.shifts = sides.shifts(self.relations.count, lasting=self.targets != EDGE)

    def variants_with(self, features: Bools | Ints | int) -> Bools:
        """Which variants show any of these features."""
        chosen = np.zeros(len(self.sources), np.bool_)
        chosen[features] = True
        return self.relations.variants_with(chosen)

    def touching(self, activity: int) -> Bools:
        return np.asarray((self.sources == activity) | (self.targets == activity))

    @cached_property
    def noise(self) -> float:
        """The share of cases that take a step which is rare on both sides."""
        odd = self.variants_with((self.shifts.high < _RARE) & ~self.shifts.significant)
        return float(odd[self.sides.log.case_variants].mean())

    def without_noise(self, cases: Bools) -> Bools:
        """Those of the cases that take only steps which are common among them, if most do."""
        counts = self.relations.count(self.sides.weights(cases))
        rare = counts < max(_RARE, 1.5 * self.noise_floor) * cases.sum()
        plain = cases & ~self.variants_with(rare)[self.sides.log.case_variants]
        return plain if 2 * plain.sum() >= cases.sum() else cases

    @cached_property
    def noise_floor(self) -> float:
        """The share that noise alone can give one feature."""
        return min(self.noise / 4, _MAX_NOISE_FLOOR)

    @cached_property
    def structural(self) -> Bools:
        """Which features appeared or vanished: on one side, only noise or stragglers show them."""
        low = np.where(self.shifts.rose, *self.sides.settled_shares(self.relations.count))
        return self.is_absent(low, self.shifts.high)

    def is_absent(self, low: Floats, high: Floats) -> Bools:
        """Whether the lower of two shares is as good as none."""
        return np.asarray(low <= np.clip(self.noise_floor, _ABSENT**2 * high, _ABSENT * high))

    @cached_property
    def moved(self) -> Bools:
        shifts = self.shifts
        major = shifts.strength >= MINOR * shifts.strength.max()
        major |= self.is_activity & (shifts.size >= _LARGE)
        above_noise = self.structural & (shifts.high > 2 * self.noise_floor)
        return np.asarray(shifts.significant & (major | above_noise))

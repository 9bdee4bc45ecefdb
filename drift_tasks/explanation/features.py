"""Which activities and relations moved between two sides, beyond chance and noise."""

from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.explanation.sides import Sides, significant
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.relations import PRESENT, endpoints, relations_of

_LARGE = 0.1


class Features:
    """The activities and relations of two sides, by their index in `relations.keys`."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.relations = relations_of(sides.log)
        self.sources, self.targets = endpoints(self.relations.keys)
        self.is_activity: Bools = self.targets == PRESENT
        self.dispersion = sides.calibration.dispersion_of(self.relations.keys)
        self.moves = sides.compare(self.relations.count, self.dispersion)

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
        odd = self.variants_with((self.moves.high < tuning.RARE_STEP) & ~significant(self.moves))
        return float(odd[self.sides.log.case_variants].mean())

    def without_noise(self, cases: Bools) -> Bools:
        """Those of the cases that take only steps which are common among them, if most do."""
        counts = self.relations.count(self.sides.weights(cases))
        rare = counts < max(tuning.RARE_STEP, 1.5 * self.noise_floor) * cases.sum()
        plain = cases & ~self.variants_with(rare)[self.sides.log.case_variants]
        return plain if 2 * plain.sum() >= cases.sum() else cases

    @cached_property
    def noise_floor(self) -> float:
        """The share that noise alone can give one feature."""
        return min(self.noise / 4, tuning.MOST_NOISE)

    @cached_property
    def structural(self) -> Bools:
        """Which features appeared or vanished: on one side, only noise or stragglers show them."""
        low = np.where(self.moves.rose, *self.sides.settled_shares(self.relations.count))
        return self.is_absent(low, self.moves.high)

    def is_absent(self, low: Floats, high: Floats) -> Bools:
        """Whether the lower of two shares is as good as none."""
        return np.asarray(low <= np.clip(self.noise_floor, tuning.ABSENT**2 * high, tuning.ABSENT * high))

    @cached_property
    def moved(self) -> Bools:
        moves = self.moves
        major = moves.evidence >= tuning.SIDE_EFFECT * moves.evidence.max()
        major |= self.is_activity & (moves.size >= _LARGE)
        above_noise = self.structural & (moves.high > 2 * self.noise_floor)
        return np.asarray(significant(moves) & (major | above_noise))

"""Hits among trials, per block of cases or period of time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts per block of cases, each of which is a trial of every measure."""

    keys: Ints
    """One number per measure, sorted."""
    hits: Codes
    """Blocks by measures."""
    sizes: Ints

    def __len__(self) -> int:
        return len(self.hits)

    def only(self, measures: Ints) -> Counts:
        return Counts(self.keys[measures], self.hits.take(measures, axis=1), self.sizes)


class PeriodCounts(NamedTuple):
    """Counts per period."""

    hits: Codes
    """Measures by periods."""
    trials: Codes
    has_rhythm: Bools
    """Per measure, whether its periods are compared by strata."""


class Sums(NamedTuple):
    """One side of a comparison. A stratum holds trials that are alike, such as those of weekends."""

    hits: Floats
    """Strata by measures."""
    trials: Floats
    """The same, or a single column."""

    @property
    def size(self) -> float:
        return float(self.trials.sum(axis=0).max())

    @property
    def pooled(self) -> Sums:
        """As one stratum."""
        return Sums(self.hits.sum(axis=0, keepdims=True), self.trials.sum(axis=0, keepdims=True))

    @property
    def shares(self) -> Floats:
        shares: Floats = self.hits.sum(axis=0) / np.maximum(self.trials.sum(axis=0), 1)
        return shares


def columns_of(keys: Ints, wanted: Ints) -> Ints:
    """The index of each key among the sorted `wanted`, or one past the last for the others."""
    columns = np.searchsorted(wanted, keys)
    return np.where(np.append(wanted, -1)[columns] == keys, columns, len(wanted))

"""Plays a process tree for many cases at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Codes, Ints, offsets_of
from drift_tasks.simulation.trees import REDO_CHANCE, Operator, Tree

_MEAN_TICKS = 1 << 12
"""Activities take exponentially distributed times, so parallel branches interleave at random."""

# An event is packed into one integer, so that a plain sort orders events by case and time.
_ACTIVITY_BITS = 12
_TICK_BITS = 32


class Events(NamedTuple):
    """Ordered by case and time. Every case has an event."""

    cases: Ints
    ticks: Ints
    activities: Codes

    @property
    def offsets(self) -> Ints:
        return offsets_of(np.bincount(self.cases))


class Player:
    def __init__(self, activities: Sequence[str], rng: np.random.Generator) -> None:
        self._code_of = {name: code for code, name in enumerate(activities)}
        self._rng = rng
        self._packed: list[Ints] = []

    def play(self, tree: Tree, cases: Ints, ticks: Ints) -> Ints:
        """Run the tree in each case from its tick, and return the ticks at which it ends."""
        if not len(cases):
            return ticks
        if isinstance(tree, str):
            ticks = ticks + 1 + self._rng.exponential(_MEAN_TICKS, len(cases)).astype(np.int64)
            self._packed.append((cases << _TICK_BITS | ticks) << _ACTIVITY_BITS | self._code_of[tree])
            return ticks
        match tree.operator:
            case Operator.SEQUENCE:
                for child in tree.children:
                    ticks = self.play(child, cases, ticks)
            case Operator.PARALLEL:
                ticks = np.stack([self.play(child, cases, ticks) for child in tree.children]).max(axis=0)
            case Operator.CHOICE:
                ticks, taken = ticks.copy(), self._rng.integers(len(tree.children), size=len(cases))
                for index, child in enumerate(tree.children):
                    some = np.flatnonzero(taken == index)
                    ticks[some] = self.play(child, cases[some], ticks[some])
            case Operator.LOOP:
                body, redo = tree.children
                ticks = self.play(body, cases, ticks).copy()
                some = np.flatnonzero(self._rng.random(len(cases)) < REDO_CHANCE)
                ticks[some] = self.play(tree, cases[some], self.play(redo, cases[some], ticks[some]))
        return ticks

    def events(self) -> Events:
        packed = np.sort(np.concatenate(self._packed))
        return Events(
            packed >> _TICK_BITS + _ACTIVITY_BITS,
            packed >> _ACTIVITY_BITS & (1 << _TICK_BITS) - 1,
            (packed & (1 << _ACTIVITY_BITS) - 1).astype(np.int32),
        )


def add_noise(events: Events, share: float, n_activities: int, rng: np.random.Generator) -> Events:
    """In a share of the cases, add a random activity, drop an event, or swap two neighbours."""
    offsets = events.offsets
    noisy = np.flatnonzero(rng.random(len(offsets) - 1) < share)
    lengths = offsets[noisy + 1] - offsets[noisy]
    add, drop, swap = range(3)
    faults = np.where(lengths > 1, rng.integers(3, size=len(noisy)), add)
    places = offsets[noisy] + rng.integers(lengths - (faults == swap))

    activities, left = events.activities.copy(), places[faults == swap]
    activities[left], activities[left + 1] = activities[left + 1], activities[left]
    copies = np.ones(len(activities), np.int64)
    copies[places[faults == drop]] = 0
    added = places[faults == add]
    copies[added] = 2
    activities = np.repeat(activities, copies)
    either_copy = offsets_of(copies)[added] + rng.integers(2, size=len(added))
    activities[either_copy] = rng.integers(n_activities, size=len(added))
    return Events(np.repeat(events.cases, copies), np.repeat(events.ticks, copies), activities)

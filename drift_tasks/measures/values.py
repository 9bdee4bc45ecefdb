"""Who does each activity, and which values the cases come with."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.attributes import BLANK
from drift_tasks.measures.formats import percent
from drift_tasks.measures.kinds import MISS, Key, Measures, Moved, Observations, Perspective, Reading
from drift_tasks.measures.steps import Steps

_BLANK_OUTCOME = 0


@dataclass(frozen=True)
class Resources(Measures):
    """Of an activity's events, those done by one resource."""

    perspective: ClassVar[Perspective] = "resource"
    demand: ClassVar = tuning.RESOURCES
    outcomes_are_kin: ClassVar[bool] = True
    resource: str

    @classmethod
    def fit(cls, steps: Steps) -> Self | None:
        column = steps.log.resource
        return cls(column) if column and steps.log.attribute_names[column] else None

    def observe(self, steps: Steps) -> Observations:
        return Observations.of(steps.is_counted_event, steps.activity, _outcomes(steps, self.resource))

    def label(self, key: Key, steps: Steps) -> str:
        who = _value(key, steps, self.resource)
        return f"Events of “{steps.name(key.group)}” " + (f"done by “{who}”" if who else "without a resource")

    def activities(self, key: Key) -> tuple[int, ...]:
        return (key.group,)

    def describe(self, moved: Moved) -> Reading:
        activity, who = moved.steps.name(moved.key.group), _value(moved.key, moved.steps, self.resource)
        before, after = map(percent, moved.shares)
        if who is None:
            sentence = f"The resource of “{activity}” is now blank in {after} of its events, from {before}."
        elif moved.shares[0] == 0:
            sentence = f"“{who}” is new to “{activity}”, and does {after} of it."
        else:
            sentence = f"“{who}” now does {after} of “{activity}”, from {before}."
        return Reading(
            "resource" if who else "blank", *moved.shares, "share", sentence, activity, self.resource, who
        )


@dataclass(frozen=True)
class Values(Measures):
    """Of the cases, those with one value in some column, or with none."""

    perspective: ClassVar[Perspective] = "data"
    demand: ClassVar = tuning.VALUES
    outcomes_are_kin: ClassVar[bool] = True
    columns: tuple[str, ...]
    known_at_start: frozenset[str]
    true_starts_from: int

    @classmethod
    def fit(cls, steps: Steps) -> Self | None:
        columns = watched_columns(steps)
        early = frozenset(column for column in columns if is_known_at_start(steps, column))
        return cls(tuple(columns), early, steps.true_starts_from) if columns else None

    def observe(self, steps: Steps) -> Observations:
        starts = steps.is_start & (steps.time >= self.true_starts_from)
        return Observations.joined(
            [
                Observations.of(
                    steps.counts & (starts if column in self.known_at_start else first_values(steps, column)),
                    group,
                    _outcomes(steps, column),
                )
                for group, column in enumerate(self.columns)
            ]
        )

    def label(self, key: Key, steps: Steps) -> str:
        value = _value(key, steps, column := self.columns[key.group])
        return f"Cases with {column} “{value}”" if value else f"Cases with a blank {column}"

    def column(self, key: Key) -> str:
        return self.columns[key.group]

    def describe(self, moved: Moved) -> Reading:
        value = _value(moved.key, moved.steps, column := self.columns[moved.key.group])
        (before, after), subject = moved.shares, self.label(moved.key, moved.steps)
        verb = "appeared, and went" if before == 0 else "rose" if after > before else "fell"
        sentence = f"{subject} {verb} from {percent(before)} to {percent(after)}."
        return Reading("value" if value else "blank", before, after, "share", sentence, None, column, value)


def watched_columns(steps: Steps) -> list[str]:
    return [c for c in steps.log.attribute_names if c != steps.log.resource and _is_filled(steps, c).any()]


def first_values(steps: Steps, column: str) -> Bools:
    """Each case's first step with a value."""
    is_first = np.zeros(len(steps.case), np.bool_)
    is_first[steps.first_per_case(np.flatnonzero(_is_filled(steps, column)))] = True
    return is_first


def is_known_at_start(steps: Steps, column: str) -> bool:
    """What is filled in later is an outcome of the case, and no cause."""
    return bool(steps.is_start[first_values(steps, column)].mean() >= 0.5)


def _is_filled(steps: Steps, column: str) -> Bools:
    values = steps.values(column)
    filled: Bools = ~np.isnan(values) if steps.log.attribute_names[column] is None else values != BLANK
    return filled


def _outcomes(steps: Steps, column: str) -> Ints:
    if steps.log.attribute_names[column] is None:
        return np.where(np.isnan(steps.values(column)), _BLANK_OUTCOME, MISS)
    return np.maximum(steps.values(column).astype(np.int64) - BLANK, MISS)


def _value(key: Key, steps: Steps, column: str) -> str | None:
    names = steps.log.attribute_names[column]
    return names[key.outcome + BLANK] if names and key.outcome != _BLANK_OUTCOME else None

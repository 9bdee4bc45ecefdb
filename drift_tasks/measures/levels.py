"""Numbers: how long the work on an event took, and a case's numeric attributes."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.formats import duration, percent, rounded
from drift_tasks.measures.kinds import MISS, Key, Measures, Moved, Observations, Perspective, Reading
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.quantiles import quantiles_by
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.values import first_values, watched_columns

_CUTS = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class ServiceTimes(Measures):
    """Of an activity's events, those whose work took longer than each of its quartiles."""

    perspective: ClassVar[Perspective] = "time"
    demand: ClassVar = tuning.LEVELS
    n_thresholds: ClassVar[int] = len(_CUTS)
    cuts: Floats

    @classmethod
    def fit(cls, steps: Steps) -> Self | None:
        if not steps.log.has_begins:
            return None
        events = steps.only(~steps.is_start)
        return cls(quantiles_by(events.activity, worked(events), len(steps.log.activities), _CUTS))

    def observe(self, steps: Steps) -> Observations:
        return _above(steps.is_counted_event, steps.activity, worked(steps), self.cuts)

    def label(self, key: Key, steps: Steps) -> str:
        return f"Work on “{steps.name(key.group // len(_CUTS))}”"

    def activities(self, key: Key) -> tuple[int, ...]:
        return (key.group // len(_CUTS),)

    def describe(self, moved: Moved) -> Reading | None:
        name = moved.steps.name(moved.key.group // len(_CUTS))
        before, after = _typical(*map(worked, moved.sides()))
        if max(before, after) <= tuning.LEAST_SERVICE_STRETCH * min(before, after):
            return None
        verb = "rose" if after > before else "fell"
        sentence = f"The work on “{name}” {verb} from {duration(before)} to {duration(after)}."
        points = moved.trials.time, worked(moved.trials)
        return Reading("service", before, after, "seconds", sentence, name, points=points)


@dataclass(frozen=True, eq=False)
class Levels(Measures):
    """Of the cases with a number in some column, those above each of its quartiles."""

    perspective: ClassVar[Perspective] = "data"
    demand: ClassVar = tuning.LEVELS
    n_thresholds: ClassVar[int] = len(_CUTS)
    columns: list[str]
    cuts: Floats

    @classmethod
    def fit(cls, steps: Steps) -> Self | None:
        columns = [column for column in watched_columns(steps) if steps.log.attribute_names[column] is None]
        numbers = [steps.values(column)[first_values(steps, column)] for column in columns]
        return (
            cls(columns, np.array([np.quantile(n, _CUTS, method="lower") for n in numbers]))
            if columns
            else None
        )

    def observe(self, steps: Steps) -> Observations:
        return Observations.joined(
            [
                _above(
                    steps.counts & first_values(steps, name),
                    np.full_like(steps.case, row),
                    steps.values(name),
                    self.cuts,
                )
                for row, name in enumerate(self.columns)
            ]
        )

    def label(self, key: Key, steps: Steps) -> str:
        return f"The {self.column(key)} of cases"

    def threshold(self, key: Key) -> str:
        return f"above “{rounded(self.cuts.flat[key.group], 3)}”"

    def column(self, key: Key) -> str:
        return self.columns[key.group // len(_CUTS)]

    def describe(self, moved: Moved) -> Reading:
        column = self.column(moved.key)
        before, after = _typical(*(side.values(column) for side in moved.sides()))
        if rounded(before, 3) == rounded(after, 3) or (after > before) != (moved.shares[1] > moved.shares[0]):
            old, new = map(percent, moved.shares)
            sentence = f"Cases with {column} {self.threshold(moved.key)} went from {old} to {new}."
            return Reading("level", *moved.shares, "share", sentence, attribute=column)
        verb = "rose" if after > before else "fell"
        sentence = f"The usual {column} {verb} from “{rounded(before, 3)}” to “{rounded(after, 3)}”."
        points = moved.trials.time, moved.trials.values(column)
        return Reading("level", before, after, column, sentence, attribute=column, points=points)


def worked(steps: Steps) -> Floats:
    """In seconds."""
    assert steps.log.event_begins is not None
    seconds: Floats = (steps.time - steps.log.event_begins.values[steps.event]) / SECOND
    return seconds


def _above(is_trial: Bools, rows: Ints, numbers: Floats, cuts: Floats) -> Observations:
    return Observations.joined(
        [
            Observations.of(is_trial, rows * len(_CUTS) + column, np.where(numbers > cut[rows], 0, MISS))
            for column, cut in enumerate(cuts.T)
        ]
    )


def _typical(before: Floats, after: Floats) -> tuple[float, float]:
    """Medians, or means where numbers take so few values that the medians agree."""
    usual = np.mean if np.median(before) == np.median(after) else np.median
    return float(usual(before)), float(usual(after))

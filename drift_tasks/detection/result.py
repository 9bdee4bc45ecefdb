"""What every detector returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Span

if TYPE_CHECKING:
    from drift_tasks.detection.survey import Survey

MAX_CONFORMANCE_POINTS = 1000
"""Detectors thin their series to this many windows, so that results stay small for any stream."""


@dataclass(frozen=True, eq=False)
class Conformance:
    """Fitness and precision of the windows of cases that end at `positions`, inclusive."""

    positions: Ints
    windows: Ints
    fitness: Floats
    precision: Floats


NO_CONFORMANCE = Conformance(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class Detection:
    drifts: tuple[Span, ...]
    """In order and apart. Each runs from the first new case to where the old behaviour is gone."""
    conformance: Conformance = NO_CONFORMANCE
    episodes: tuple[Span, ...] = ()
    enough_cases: bool = True
    """False if the stream is too short for the detector to have found anything."""
    survey: Survey | None = None


def regimes_between(drifts: Sequence[Span], n_cases: int) -> list[Span]:
    """The cases within a gradual drift belong to no regime."""
    starts = [0, *(drift.end for drift in drifts)]
    ends = [*(drift.start for drift in drifts), n_cases]
    return [Span(start, end) for start, end in zip(starts, ends, strict=True)]

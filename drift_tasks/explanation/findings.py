"""Explained drifts, episodes and shifts, as `detect` returns them. Their fields are the tables' columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from drift_tasks.detection.result import NO_CONFORMANCE, Conformance
from drift_tasks.explanation.curves import Curve
from drift_tasks.log.eventlog import Span
from drift_tasks.measures.kinds import Perspective

Kind = Literal["structure", "frequency"]


@dataclass(frozen=True)
class Change:
    """An activity, relation or rule that moved."""

    rank: int
    subject: Literal["activity", "relation", "rule"]
    change: str
    template: str | None
    a: str | None
    b: str | None
    n: int | None
    share_before: float
    share_after: float
    example_case_ids: tuple[str, ...]
    description: str
    among: str | None = None
    """The activity that a case must reach to show it. The description gives the shares among those cases."""
    among_before: float | None = None
    among_after: float | None = None

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True)
class Drift:
    """A lasting change. `start` is the first case with the new behaviour; from `end` the old one is gone."""

    changed_at: datetime | None
    start: int
    end: int
    start_time: datetime | None
    end_time: datetime | None
    start_case_id: str
    shape: Literal["sudden", "gradual"]
    kind: Kind
    affected_share: float
    n_cases: int
    segment: str | None
    summary: str
    changes: tuple[Change, ...] = field(repr=False)


@dataclass(frozen=True)
class Episode:
    """Different behaviour from `start`, until the old one resumes at `end`."""

    changed_at: datetime | None
    start: int
    end: int
    start_time: datetime | None
    end_time: datetime | None
    start_case_id: str
    n_cases: int
    summary: str
    changes: tuple[Change, ...] = field(repr=False)


@dataclass(frozen=True)
class Shift:
    """A change in time, volume, resources or data."""

    changed_at: datetime
    ended_at: datetime | None
    perspective: Perspective
    measure: str
    activity: str | None
    attribute: str | None
    value: str | None
    before: float
    after: float
    unit: str
    segment: str | None
    n_cases: int
    summary: str
    shift_id: str
    cause_id: str | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """All that was found in one stream. Findings go by their kind and index, such as `drift-0`."""

    drifts: tuple[Drift, ...]
    episodes: tuple[Episode, ...]
    regimes: list[Span]
    repeats: list[int | None]
    """Per regime, the first earlier one that it cannot be told from."""
    conformance: Conformance
    n_cases: int
    reason: str | None = None
    """Why the stream cannot be judged, and what to set."""
    detectable_share: float | None = None
    shifts: tuple[Shift, ...] = ()
    curves: Mapping[str, Curve] = field(default_factory=dict)

    @classmethod
    def unjudged(cls, n_cases: int, reason: str) -> Findings:
        return cls((), (), [Span(0, n_cases)], [None], NO_CONFORMANCE, n_cases, reason)

    @property
    def verdict(self) -> Literal["stable", "drifted", "shifted", "too_few_cases"]:
        if self.drifts or self.shifts:
            return "drifted" if self.drifts else "shifted"
        return "too_few_cases" if self.reason else "stable"

"""Explained drifts and episodes, as `detect` returns them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from drift_tasks.detection.result import Conformance
from drift_tasks.log.eventlog import Span

Kind = Literal["structure", "frequency"]


@dataclass(frozen=True)
class Change:
    """An activity, relation or rule that moved. The fields are the columns of the `changes` table."""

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

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True)
class Drift:
    """A lasting change. `start` is the first case with the new behaviour; from `end` the old one is gone."""

    start: int
    end: int
    start_time: datetime | None
    end_time: datetime | None
    start_case_id: str
    shape: Literal["sudden", "gradual"]
    kind: Kind
    affected_share: float
    summary: str
    changes: tuple[Change, ...] = field(repr=False)


@dataclass(frozen=True)
class Episode:
    """Different behaviour from `start`, until the old one resumes at `end`."""

    start: int
    end: int
    start_time: datetime | None
    end_time: datetime | None
    start_case_id: str
    summary: str
    changes: tuple[Change, ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Findings:
    """All that was found in one stream."""

    drifts: tuple[Drift, ...]
    episodes: tuple[Episode, ...]
    regimes: list[Span]
    repeats: list[int | None]
    """Per regime, the first earlier one that it cannot be told from."""
    conformance: Conformance
    n_cases: int
    enough_cases: bool

    @property
    def verdict(self) -> Literal["stable", "drifted", "too_few_cases"]:
        return "drifted" if self.drifts else "stable" if self.enough_cases else "too_few_cases"

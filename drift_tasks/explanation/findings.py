"""Explained drifts and episodes, as `detect` returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, overload

from drift_tasks.detection.result import Conformance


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
    kind: Literal["structure", "frequency"]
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


@dataclass(frozen=True, eq=False, repr=False)
class Drifts(Sequence[Drift]):
    """The drifts of a stream in order, with what else the detector saw."""

    _drifts: tuple[Drift, ...]
    episodes: tuple[Episode, ...]
    conformance: Conformance
    verdict: Literal["stable", "drifted", "too_few_cases"]
    n_cases: int

    @overload
    def __getitem__(self, index: int) -> Drift: ...

    @overload
    def __getitem__(self, index: slice) -> list[Drift]: ...

    def __getitem__(self, index: int | slice) -> Drift | list[Drift]:
        return list(self._drifts[index]) if isinstance(index, slice) else self._drifts[index]

    def __len__(self) -> int:
        return len(self._drifts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Drifts | list | tuple) and self._drifts == tuple(other)

    def __repr__(self) -> str:
        return repr(list(self._drifts))


@dataclass(frozen=True)
class Findings:
    drifts: Drifts

    @property
    def episodes(self) -> tuple[Episode, ...]:
        return self.drifts.episodes

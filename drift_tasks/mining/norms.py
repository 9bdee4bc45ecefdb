"""What a baseline's file holds beside its rules. `screening` learns and applies it."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

type Tail = tuple[tuple[int, PositiveInt], ...]
"""The values that a measure took, rising, each with the number of held-out cases that reached it."""


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Prototype(_Stored):
    """How often each activity occurs in some normal cases."""

    activities: tuple[NonNegativeInt, ...]
    counts: tuple[PositiveInt, ...]
    penalty: NonNegativeInt
    """Added to the distance to it, so that a rare and remote case cannot vouch for its like."""


class Norm(_Stored):
    """The normal cases of one stream, and how far from them other normal cases lie."""

    n_cases: PositiveInt
    false_alarms: Annotated[float, Field(gt=0, lt=1)]
    """The budget."""
    expected_false_alarms: float
    set_aside: tuple[str, ...]
    """The ids of the learned cases that it flags."""
    threshold: float
    novelties: Tail
    distances: Tail
    activities: tuple[str, ...]
    cases_with: tuple[NonNegativeInt, ...]
    """Per activity. The commonest come first."""
    successors: tuple[tuple[NonNegativeInt, ...], ...]
    """What directly followed each of the commonest activities. The last row and code are start and end."""
    prototypes: Annotated[tuple[Prototype, ...], Field(min_length=1)]
    peaks: dict[str, PositiveInt] = {}
    """By activity, the events of its usual busiest minute. Empty for a log without times."""

    @model_validator(mode="after")
    def _codes_are_in_range(self) -> Self:
        """Kernels index by them without checking."""
        n = len(self.activities)
        if (
            len(self.cases_with) != n
            or len(self.successors) > n + 1
            or any(max(row, default=0) >= len(self.successors) for row in self.successors)
            or any(
                len(p.activities) != len(p.counts) or max(p.activities, default=0) >= n
                for p in self.prototypes
            )
        ):
            raise ValueError("its lists do not fit together")
        return self


class Amendments(_Stored):
    """A user's decisions, which outlast each learning of a baseline."""

    accepted: tuple[str, ...] = ()
    """Activities that a baseline ignores, and `OnlyKnown` allows."""
    silenced: tuple[str, ...] = ()
    """Rules as `violations` names them, without a count."""
    confirmed_bad: tuple[str, ...] = ()
    """The ids of cases that are never learned from."""

    def changed(self, undo: bool, **names: Iterable[str]) -> Amendments:
        change = set.difference if undo else set.union
        return Amendments(**{kind: tuple(sorted(change(set(old), names[kind]))) for kind, old in self})

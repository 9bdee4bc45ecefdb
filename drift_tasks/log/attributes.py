"""A watched column's value at each event."""

from __future__ import annotations

from dataclasses import dataclass, replace

from drift_tasks.log.arrays import Ints
from drift_tasks.log.ragged import Ragged

BLANK = -1
RARE = -2
"""The code of a value too rare to be kept by name."""


@dataclass(frozen=True, eq=False)
class Attribute:
    values: Ragged
    """A row per case: numbers with NaN for blank or, if there are names, codes into them."""
    names: tuple[str, ...] | None = None
    """Sorted, and shared by every slice of a stream."""
    is_resource: bool = False

    def take(self, rows: Ints) -> Attribute:
        return replace(self, values=self.values.take(rows))

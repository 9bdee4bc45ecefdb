"""What reading counted, for the gate to judge."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from drift_tasks.log.arrays import text_array

N_EXAMPLES = 5
UNUSABLE = {
    "malformed": "a broken structure",
    "missing_case": "no case id",
    "missing_activity": "no activity",
    "missing_time": "no time",
    "unreadable_time": "an unreadable time",
    "impossible_time": "an implausible time",
    "missing_sequence": "no usable sequence number",
    "missing_stream": "no value in the `by` column",
}
"""The checks that make a row unusable, with what such a row has. A row counts under its first."""


class CheckResult(NamedTuple):
    """A row of the `quality` table."""

    expectation: str
    success: bool
    unexpected_count: int | None
    examples: list[str]
    is_critical: bool = False
    """Whether a failure stops the run."""


@dataclass
class Profile:
    """Rows read equal the events handed on, plus the rows rejected, plus the rows left out."""

    n_rows: int = 0
    n_left_out: int = 0
    """Rows after `as_of`, or dropped by `lifecycle` or `keep`."""
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)
    rejected: list[pa.RecordBatch] = field(default_factory=list)
    """Kept only under a tolerance: without one, a single such row ends the run."""

    def __add__(self, other: Profile) -> Profile:
        total = Profile(
            self.n_rows + other.n_rows,
            self.n_left_out + other.n_left_out,
            rejected=self.rejected + other.rejected,
        )
        for profile in (self, other):
            for check, count in profile.counts.items():
                total.note(check, count, profile.examples[check])
        return total

    @property
    def n_rejected(self) -> int:
        return sum(self.counts[check] for check in UNUSABLE)

    def note(self, check: str, count: int, examples: Iterable[str]) -> None:
        self.counts[check] += count
        kept = self.examples.setdefault(check, [])
        kept.extend(islice(examples, N_EXAMPLES - len(kept)))

    def set_aside(self, places: Sequence[str], texts: Sequence[str], causes: Sequence[str]) -> None:
        self.rejected.append(_rejected_batch(places, texts, causes))

    def rejected_table(self) -> pa.Table:
        return pa.Table.from_batches([_rejected_batch([], [], []), *self.rejected])


def _rejected_batch(*columns: Sequence[str]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([text_array(column) for column in columns], ["place", "text", "cause"])

"""Which column holds what, and one file's rows brought into that form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, text_array
from drift_tasks.sources.headings import find_column, named, usual
from drift_tasks.sources.milestones import MILESTONE, MILESTONE_RANK, MILESTONE_TIME, unpivoted
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.time_columns import TimeColumns
from drift_tasks.sources.vectors import as_text, is_blank, to_mask

type Conditions = tuple[tuple[str, tuple[str, ...] | None], ...]
LIFECYCLE = "(lifecycle)"
"""Stands for a column of a usual name, which only later files or traces may have."""


@dataclass(frozen=True)
class Columns:
    key_choices: tuple[tuple[str, ...], ...]
    """The case id, or each key of a session with its fallbacks."""
    activity: tuple[str, ...] = ()
    message: str | None = None
    times: TimeColumns | None = None
    begins: TimeColumns | None = None
    sequence: str | None = None
    sequence_may_be_blank: bool = False
    stream: tuple[str, ...] = ()
    lifecycle: str | None = None
    milestones: tuple[str, ...] = ()
    keep: Conditions = ()

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(choices[0] for choices in self.key_choices)

    @property
    def time(self) -> str | None:
        return self.times.name if self.times else None

    @property
    def allows_bounds(self) -> bool:
        """Whether a database can select by time and by case, which needs one column for each."""
        is_composed = any(
            len(parts) > 1 for parts in (*self.key_choices, self.times.parts if self.times else ())
        )
        return not (is_composed or self.milestones)

    def selection(self) -> dict[str, bool]:
        """The names to read, each with whether it has few distinct values."""
        few = (*self.activity, *self.stream, self.lifecycle)
        times = (name for part in (self.times, self.begins) if part for name in part.parts)
        keys = (name for choices in self.key_choices for name in choices)
        names = (*keys, *times, *self.milestones, self.sequence, self.message, *dict(self.keep), *few)
        made = (None, LIFECYCLE, MILESTONE, MILESTONE_TIME, MILESTONE_RANK)
        return {name: name in few for name in names if name and name not in made}

    def spellings(self, names: Sequence[str], where: object) -> dict[str, str]:
        """How one file of the source spells the columns that it has."""
        required = self._required()
        found = {
            name: find_column(name, names, where)
            for name in self.selection()
            if name in required or named(name, names)
        }
        if self.lifecycle and self.lifecycle not in found:
            others = usual("lifecycle_column", [name for name in names if name not in found.values()])
            found.update(zip([self.lifecycle], others, strict=False))
        return found

    def arranged(self, rows: Rows, where: object) -> Rows:
        """The rows to keep, with a column under each of these names, and a row for each milestone."""
        spellings = self.spellings(list(rows.columns), where)
        blank = pa.nulls(len(rows), pa.string())
        absent = {name: blank for name in self.selection() if name not in spellings}
        own = {name: rows.columns[spelled] for name, spelled in spellings.items()}
        rows = kept(replace(rows, columns=rows.columns | absent | own), self.keep)
        if self.milestones:
            return unpivoted(rows, self.milestones)
        joined = {part.name: part.joined(rows.columns) for part in (self.times, self.begins) if part}
        return replace(rows, columns=rows.columns | joined)

    def _required(self) -> set[str | None]:
        """What every file must have. With `keep`, nothing: a file may hold only rows that are dropped."""
        if self.keep:
            return set()
        keys = (choices[0] for choices in self.key_choices if len(choices) == 1)
        sequence = None if self.sequence_may_be_blank else self.sequence
        activity = self.activity if len(self.activity) == 1 else ()
        times = self.times.parts if self.times else ()
        return {*keys, *activity, *times, *self.stream, *self.milestones, self.message, sequence}


def kept(rows: Rows, conditions: Conditions) -> Rows:
    if not conditions:
        return rows
    is_kept = np.all([_meets(rows, name, values) for name, values in conditions], axis=0)
    is_dropped = ~is_kept if rows.empty_cases is None else ~is_kept & ~rows.empty_cases
    return replace(rows.take(np.flatnonzero(is_kept)), n_left_out=rows.n_left_out + int(is_dropped.sum()))


def _meets(rows: Rows, name: str, values: Iterable[str] | None) -> Bools:
    found = named(name, list(rows.columns))
    texts = as_text(rows.columns[found[0]]) if found else pa.nulls(len(rows), pa.string())
    if values is None:
        return ~is_blank(texts)
    wanted = [*values, *(value.lower() for value in values if value in ("True", "False"))]
    return to_mask(pc.is_in(texts, text_array(wanted))) | (is_blank(texts) & ("" in wanted))

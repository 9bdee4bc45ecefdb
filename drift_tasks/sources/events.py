"""The one path from any source's rows to validated events."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Ints, to_arrow, to_micros, with_nulls
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import vectors
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.headings import NO_COLUMN, listed, usual
from drift_tasks.sources.ids import actor_of, case_ids, stream_names
from drift_tasks.sources.lifecycle import is_partial, with_transitions
from drift_tasks.sources.limits import MAX_ACTIVITIES, require_few_activities
from drift_tasks.sources.presets import ROUTE
from drift_tasks.sources.profile import UNUSABLE, Profile
from drift_tasks.sources.rows import Rows, Select
from drift_tasks.sources.shapes import shapes_of
from drift_tasks.sources.spellings import DAY, SECOND
from drift_tasks.sources.templates import AFTER_ACTIVITY
from drift_tasks.sources.times import EARLIEST, LATEST, TimeReader, Times
from drift_tasks.sources.vectors import (
    as_names,
    as_text,
    from_mask,
    integers,
    is_blank,
    joined_names,
    to_mask,
)
from drift_tasks.sources.watched import Watched

_DECIMAL = r"^\s*-?\d+(\.\d*)?([eE][+-]?\d+)?\s*$"
_WHOLE = r"^-?(\d{1,18}|[1-8]\d{18})$"


class Origin(NamedTuple):
    """Where an event stands in the source, and the columns that gave it its case."""

    place: str
    actor: dict[str, str]


type Origins = Callable[[int], Origin]


@dataclass(frozen=True)
class Interpretation:
    """How the rows of one source are read. Settled on the client, applied on the workers."""

    columns: Columns
    times: TimeReader
    whole_sequence: bool
    settings: ReadSettings
    watched: Watched
    begins: TimeReader | None
    is_newest_first: bool
    pads_begins: bool = False
    pads_sequence: bool = False
    """Whether events get a blank column, because those of another source in the list have it."""

    def selector(self, where: object) -> Select:
        def select(names: Sequence[str]) -> dict[str, bool]:
            is_few, spellings = self.columns.selection(), self.columns.spellings(names, where)
            if self.columns.time is None and self.settings.timestamp != NO_COLUMN:
                _refuse_late_times([name for name in names if name not in spellings.values()], where)
            selected = {spelled: is_few.get(name, True) for name, spelled in spellings.items()}
            # Without any column, there would be no rows to count.
            return self.watched.selection(names) | selected or dict.fromkeys(names[:1], False)

        return select

    def events(self, rows: Rows, profile: Profile, where: object) -> tuple[pa.RecordBatch, Origins]:
        """The usable rows as events. All others are accounted for in the profile."""
        columns, rows = self.columns, self.columns.arranged(rows, where)
        batch = _Batch(rows, profile, keeps_rejected=self.settings.tolerance > 0)
        times = self.times.read(rows.columns[columns.time]) if columns.time else None
        if times and self.settings.as_of:
            batch.leave_out(times.is_read & (times.micros > to_micros(self.settings.as_of)))
        activities = self._activities(batch)
        ids, lacks_id = case_ids(rows, columns.key_choices)
        events = {"case": ids, "activity": activities}
        batch.reject("missing_case", lacks_id)
        batch.reject("missing_activity", to_mask(activities.is_null()) & batch.is_event)
        if times and columns.time:
            events["time"] = to_arrow(_checked_times(batch, times, columns.time))
        if times and self.begins and columns.begins:
            begins = self.begins.read(rows.columns[columns.begins.name])
            # Programs write 1970 or an earlier year for work that never started.
            is_known = begins.is_read & (begins.micros > 0) & (begins.micros <= times.micros)
            events["begin"] = with_nulls(begins.micros, is_known)
        elif self.pads_begins:
            events["begin"] = pa.nulls(len(rows), pa.int64())
        if columns.sequence:
            numbers, is_number = read_sequence(rows.columns[columns.sequence], self.whole_sequence)
            if not columns.sequence_may_be_blank:
                batch.reject("missing_sequence", ~is_number & batch.is_event, columns.sequence)
            events["sequence"] = to_arrow(numbers)
        elif self.pads_sequence:
            events["sequence"] = to_arrow(np.zeros(len(rows), np.int64))
        if columns.stream:
            events["stream"] = stream_names(rows, columns.stream)
            batch.reject("missing_stream", to_mask(events["stream"].is_null()))
        usable = batch.usable(events | self.watched.read(rows))
        if not (columns.message or columns.stream) and len(usable["activity"].dictionary) > MAX_ACTIVITIES:
            require_few_activities(len(usable["activity"].indices.unique()), where)
        return usable, partial(self._origin, batch)

    def _activities(self, batch: _Batch) -> pa.DictionaryArray:
        values = batch.rows.columns
        parts = [as_names(values[name]) for name in self.columns.activity]
        parts = parts and [joined_names(parts, " ")]
        if (transitions := values.get(self.columns.lifecycle or "")) is not None:
            if self.settings.lifecycle == "complete":
                batch.leave_out(is_partial(transitions))
            elif parts:
                parts = [with_transitions(parts[0], transitions)]
        if message := self.columns.message:
            is_shaped = (self.settings.format, message) == ("access", ROUTE)
            parts.append(as_names(values[message]) if is_shaped else shapes_of(as_text(values[message])))
        return joined_names(parts, AFTER_ACTIVITY)

    def _origin(self, batch: _Batch, index: int) -> Origin:
        row = int(batch.used_rows[index])
        return Origin(batch.rows.place(row), actor_of(batch.rows, self.columns.key_choices, row))


def _refuse_late_times(names: Sequence[str], where: object) -> None:
    if found := usual("timestamp", names):
        raise InputError(
            f"{where} has times in {listed(found)}, but the first events of the source have none. Give "
            f"every event a time, or set `timestamp` to {NO_COLUMN!r} to keep the order of the rows."
        )


class _Batch:
    """Tracks which rows are still in use, so that each is accounted for once."""

    def __init__(self, rows: Rows, profile: Profile, keeps_rejected: bool) -> None:
        self.rows, self.profile, self.keeps_rejected = rows, profile, keeps_rejected
        self.in_use = np.ones(len(rows), np.bool_)
        self.is_event = self.in_use.copy() if rows.empty_cases is None else ~rows.empty_cases
        profile.n_rows += int(np.count_nonzero(self.is_event)) + len(rows.malformed) + rows.n_left_out
        profile.n_left_out += rows.n_left_out
        if rows.malformed:
            examples = (f"{row.place} ({row.cause})" for row in rows.malformed)
            profile.note("malformed", len(rows.malformed), examples)
            if keeps_rejected:
                profile.set_aside(*zip(*rows.malformed, strict=True))

    @cached_property
    def used_rows(self) -> Ints:
        return np.flatnonzero(self.in_use)

    def leave_out(self, mask: Bools) -> None:
        self.profile.n_left_out += int(np.count_nonzero(mask & self.in_use & self.is_event))
        self.in_use &= ~mask

    def note(self, check: str, mask: Bools, column: str | None = None) -> Ints:
        found = np.flatnonzero(mask & self.in_use)
        if len(found):
            self.profile.note(check, len(found), self._examples(found, column))
        return found

    def reject(self, check: str, mask: Bools, column: str | None = None) -> None:
        found = self.note(check, mask, column)
        self.in_use[found] = False
        self.profile.n_rows += int(np.count_nonzero(~self.is_event[found]))
        if len(found) and self.keeps_rejected:
            taken = self.rows.take(found).columns
            records = pa.RecordBatch.from_arrays(list(map(as_text, taken.values())), list(taken)).to_pylist()
            texts = [json.dumps(record, ensure_ascii=False) for record in records]
            self.profile.set_aside(
                list(map(self.rows.place, found.tolist())), texts, [UNUSABLE[check]] * len(found)
            )

    def usable(self, events: dict[str, pa.Array]) -> pa.RecordBatch:
        batch = pa.RecordBatch.from_arrays(list(events.values()), list(events))
        return batch if self.in_use.all() else batch.filter(from_mask(self.in_use))

    def _examples(self, found: Ints, column: str | None) -> Iterator[str]:
        for index in map(int, found):
            value = column and as_text(self.rows.columns[column][index : index + 1])[0].as_py()
            yield self.rows.place(index) + (f" ({value[:60]!r})" if value else "")


def _checked_times(batch: _Batch, times: Times, column: str) -> Ints:
    micros, is_event = times.micros, batch.is_event
    if not times.is_read.all():
        batch.reject("missing_time", is_blank(as_text(batch.rows.columns[column])) & is_event)
        batch.reject("unreadable_time", ~times.is_read & is_event, column)
        micros = np.where(times.is_read, micros, micros[times.is_read.argmax()] * times.is_read.any())
    tomorrow = int(time.time()) * SECOND + DAY
    if len(micros) and (micros.min() <= 0 or micros.max() > tomorrow):
        batch.reject("impossible_time", (micros < EARLIEST) | (micros >= LATEST), column)
        batch.note("doubtful_time", ((micros <= 0) | (micros > tomorrow)) & is_event, column)
    batch.note("unsure_time", times.is_unsure, column)
    return micros


def read_sequence(values: pa.Array, whole: bool) -> tuple[Ints, Bools]:
    """Integers in the order of a column's numbers, and which rows have one."""
    if whole and (pa.types.is_signed_integer(values.type) or pa.types.is_timestamp(values.type)):
        return integers(values), to_mask(values.is_valid())
    texts = pc.utf8_trim_whitespace(as_text(values))
    is_number = vectors.matches(texts, _WHOLE if whole else _DECIMAL)
    numbers = vectors.null_where(texts, ~is_number)
    if whole:
        return integers(numbers), is_number
    # A float's bits order as its size does, so only the sign needs care.
    decimals = vectors.floats(numbers)
    return np.where(decimals < 0, -1, 1) * np.abs(decimals).view(np.int64), is_number

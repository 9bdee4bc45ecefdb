"""The one path from any source's rows to validated events."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Ints, factorize, masked, text_array, to_arrow, to_micros
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import vectors
from drift_tasks.sources.attributes import Watched
from drift_tasks.sources.columns import Columns, refuse_late_times
from drift_tasks.sources.headings import NO_COLUMN
from drift_tasks.sources.limits import MAX_ACTIVITIES, require_few_activities
from drift_tasks.sources.profile import UNUSABLE, Profile
from drift_tasks.sources.rows import Rows, Select
from drift_tasks.sources.spellings import DAY, SECOND
from drift_tasks.sources.times import EARLIEST, LATEST, TimeReader, Times
from drift_tasks.sources.vectors import as_names, as_text, from_mask, integers, is_blank, to_mask

_COMPLETE = ("complete", "")
_DECIMAL = r"^\s*-?\d+(\.\d*)?([eE][+-]?\d+)?\s*$"
_WHOLE = r"^-?(\d{1,18}|[1-8]\d{18})$"


@dataclass(frozen=True)
class Interpretation:
    """How the rows of one source are read. Settled on the client, applied on the workers."""

    columns: Columns
    times: TimeReader
    whole_sequence: bool
    settings: ReadSettings
    watched: Watched
    begins: TimeReader | None

    def selector(self, where: object) -> Select:
        def select(names: Sequence[str]) -> dict[str, bool]:
            if self.columns.time is None and self.settings.timestamp != NO_COLUMN:
                refuse_late_times(names, self.columns, where)
            return self.watched.selection(names) | self.columns.among(names, where).selection()

        return select

    def events(self, rows: Rows, profile: Profile, where: object) -> pa.RecordBatch:
        """The usable rows as events. All others are accounted for in the profile."""
        columns = self.columns.among(list(rows.columns), where)
        batch = _Batch(rows, profile, keeps_rejected=self.settings.tolerance > 0)
        events = {"activity": as_names(rows.columns[columns.activity])}
        times = self.times.read(rows.columns[columns.time]) if columns.time else None
        if times and self.settings.as_of:
            batch.leave_out(times.is_read & (times.micros > to_micros(self.settings.as_of)))
        if columns.lifecycle:
            events["activity"] = self._join_lifecycle(
                events["activity"], rows.columns[columns.lifecycle], batch
            )
        events = {"case": _case_ids(batch, columns.keys), **events}
        batch.reject("missing_activity", to_mask(events["activity"].is_null()) & batch.is_event)
        if times and columns.time:
            events["time"] = to_arrow(_checked_times(batch, times, columns.time))
        if times and self.begins:
            events["begin"] = self._begins(self.begins, batch, columns.begin, times)
        if columns.sequence:
            numbers, is_number = read_sequence(rows.columns[columns.sequence], self.whole_sequence)
            batch.reject("missing_sequence", ~is_number & batch.is_event, columns.sequence)
            events["sequence"] = to_arrow(numbers)
        if columns.stream:
            events["stream"] = as_names(rows.columns[columns.stream])
            batch.reject("missing_stream", to_mask(events["stream"].is_null()))
        usable = batch.usable(events | self.watched.read(rows))
        if len(usable["activity"].dictionary) > MAX_ACTIVITIES:
            require_few_activities(len(usable["activity"].indices.unique()), where)
        return usable

    def _begins(self, reader: TimeReader, batch: "_Batch", column: str | None, ends: Times) -> pa.Array:
        if column is None:
            return pa.nulls(len(batch.rows), pa.int64())
        begins = reader.read(batch.rows.columns[column])
        # Programs write 1970 or an earlier year for work that never started.
        return masked(begins.micros, begins.is_read & (begins.micros > 0) & (begins.micros <= ends.micros))

    def _join_lifecycle(self, activities: pa.Array, lifecycle: pa.Array, batch: "_Batch") -> pa.Array:
        coded = as_names(lifecycle)
        # The first transition stands for a missing one.
        transitions = ["", *(name.strip().lower() for name in coded.dictionary.to_pylist())]
        is_partial = np.array([name not in _COMPLETE for name in transitions])
        if not is_partial.any():
            return activities
        codes = (integers(coded.indices) + 1) * to_mask(coded.is_valid())
        if self.settings.lifecycle == "complete":
            batch.leave_out(is_partial[codes])
            return activities
        pairs, pair_codes = factorize(integers(activities.indices) * len(transitions) + codes)
        names = activities.dictionary.to_pylist() or [""]
        joined = [
            f"{names[name]}+{transitions[transition]}" if is_partial[transition] else names[name]
            for name, transition in zip(*np.divmod(pairs, len(transitions)), strict=True)
        ]
        distinct = text_array(joined).dictionary_encode()
        indices = vectors.null_where(
            distinct.indices.take(to_arrow(pair_codes)), to_mask(activities.is_null())
        )
        return pa.DictionaryArray.from_arrays(indices, distinct.dictionary)


class _Batch:
    """Tracks which rows are still in use, so that each is accounted for once."""

    def __init__(self, rows: Rows, profile: Profile, keeps_rejected: bool) -> None:
        self.rows, self.profile, self.keeps_rejected = rows, profile, keeps_rejected
        self.in_use = np.ones(len(rows), np.bool_)
        self.is_event = self.in_use.copy() if rows.empty_cases is None else ~rows.empty_cases
        profile.n_rows += int(np.count_nonzero(self.is_event)) + len(rows.malformed)
        if rows.malformed:
            examples = (f"{row.place} ({row.cause})" for row in rows.malformed)
            profile.note("malformed", len(rows.malformed), examples)
            if keeps_rejected:
                profile.set_aside(*zip(*rows.malformed, strict=True))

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
            taken = {name: values.take(to_arrow(found)) for name, values in self.rows.columns.items()}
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


def _case_ids(batch: _Batch, keys: tuple[str, ...]) -> pa.Array:
    parts = []
    for key in keys:
        values = batch.rows.columns[key]
        parts.append(as_text(values))
        is_number = pa.types.is_integer(values.type)
        batch.reject("missing_case", to_mask(values.is_null()) if is_number else is_blank(parts[-1]))
    if len(parts) == 1:
        return parts[0]
    # Escaped, so that the keys ("a|b", "c") and ("a", "b|c") stay two actors.
    escaped = [pc.replace_substring(pc.replace_substring(part, "\\", "\\\\"), "|", "\\|") for part in parts]
    return pc.binary_join_element_wise(*escaped, vectors.text_scalar("|"))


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

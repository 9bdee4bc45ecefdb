"""Which column holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.headings import NO_COLUMN, find_column, key_of, listed, named, usual
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import as_text, decoded, is_blank, matches

_LIFECYCLE_NAMES = ("lifecycletransition", "lifecycle")
_TIME_IN_NAME = re.compile(r"(?i)time(?!out|zone)|stamp|(?<![a-z])(date|datum|zeit|ts|when)|(?<=_)at$")
_TIME_IN_VALUE = "|".join(
    [
        r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}($|[^.\d])",  # A date, but no IP address.
        r"(^|[ T])\d\d?:\d\d(:\d\d)?($|[^:])",  # A time of day, but no MAC address.
        r"^1\d{9}(\d{3})*(\.\d+)?$",  # An epoch number.
    ]
)


@dataclass(frozen=True)
class Columns:
    keys: tuple[str, ...]
    """The case id, or the keys of a session."""
    activity: str
    time: str | None
    sequence: str | None
    stream: str | None
    lifecycle: str | None = None
    begin: str | None = None

    @classmethod
    def recognise(cls, sample: Rows, settings: ReadSettings, by: str | None, where: object) -> Self:
        names = list(sample.columns)

        def column(role: str) -> str | None:
            given = getattr(settings, role)
            return find_column(given, names, where) if given else _only_usual(role, sample, where)

        keys = settings.session_keys or (column("case") or _refuse_missing("case", names, where),)
        activity = column("activity") or _refuse_missing("activity", names, where)
        untimed = settings.timestamp == NO_COLUMN
        time = None if untimed else column("timestamp")
        columns = cls(keys, activity, time, settings.sequence, by).among(names, where)
        columns = replace(columns, begin=_begin(sample, columns, settings.start_timestamp, where))
        if time is None and not untimed:
            _refuse_unrecognised_times(sample, columns, where)
        return columns

    def among(self, names: Sequence[str], where: object) -> Self:
        """These columns as one file of the source spells them."""

        def find(name: str | None) -> str | None:
            return name and find_column(name, names, where)

        lifecycles = (name for key in _LIFECYCLE_NAMES for name in names if key_of(name) == key)
        return replace(
            self,
            keys=tuple(find_column(key, names, where) for key in self.keys),
            activity=find_column(self.activity, names, where),
            time=find(self.time),
            sequence=find(self.sequence),
            stream=find(self.stream),
            begin=self.begin and next(iter(named(self.begin, names)), None),
            lifecycle=next((name for name in lifecycles if name != self.activity), None),
        )

    def selection(self) -> dict[str, bool]:
        """The names to read, each with whether it has few distinct values."""
        few = (self.activity, self.stream, self.lifecycle)
        return {
            name: name in few for name in (*self.keys, self.time, self.begin, self.sequence, *few) if name
        }


def refuse_late_times(names: Sequence[str], columns: Columns, where: object) -> None:
    if found := [name for name in usual("timestamp", names) if name not in columns.selection()]:
        raise InputError(
            f"{where} has times in {listed(found)}, but the first events of the source have none. Give "
            f"every event a time, or set `timestamp` to {NO_COLUMN!r} to keep the order of the rows."
        )


def _only_usual(role: str, sample: Rows, where: object) -> str | None:
    found = usual(role, list(sample.columns))
    if role == "timestamp" and usual("end", found):
        found = [name for name in found if not usual("start_timestamp", [name])]
    if role == "timestamp" and found and _holds_small_numbers(sample.columns[found[0]]):
        # Small numbers under the name `time` are durations if another column has dates.
        found += [
            name for name, values in sample.columns.items() if name not in found and holds_times(values)
        ]
    values = [as_text(sample.columns[name]) for name in found]
    # pm4py's exports hold a column under both its old and its standard name.
    if not all(other.equals(values[0]) for other in values[1:]):
        raise InputError(f"In {where}, the {role} could be any of {listed(found)}. Choose one with `{role}`.")
    if found and key_of(found[0]) == "id" and len(values[0].unique()) == len(sample):
        return None  # An id that never repeats is the event's.
    return found[0] if found else None


def _begin(sample: Rows, columns: Columns, given: str | None, where: object) -> str | None:
    if given == NO_COLUMN:
        return None
    if given and not columns.time:
        raise InputError("`start_timestamp` needs the times of completion too. Name them with `timestamp`.")
    if given:
        return find_column(given, list(sample.columns), where)
    others = [name for name in sample.columns if name not in columns.selection()]
    found = usual("start_timestamp", others) if columns.time else []
    if len(found) != 1 or _is_same_within_cases(sample, found[0], columns):
        return None
    return found[0]


def _is_same_within_cases(sample: Rows, name: str, columns: Columns) -> bool:
    """Then it is the start of the case, not of the work."""

    def n_distinct(*names: str) -> int:
        return len(set(zip(*(as_text(sample.columns[n]).to_pylist() for n in names), strict=True)))

    n_cases = n_distinct(*columns.keys)
    is_filled = not is_blank(as_text(sample.columns[name])).all()
    return is_filled and n_distinct(*columns.keys, name) == n_cases < n_distinct(
        *columns.keys, columns.time or name
    )


def _refuse_missing(role: str, names: Sequence[str], where: object) -> str:
    sessions = ", or form cases with `session_keys` and `session_gap`" if role == "case" else ""
    raise InputError(
        f"Cannot tell which column of {where} holds the {role}. Its columns are {listed(names)}. "
        f"Name one with `{role}`{sessions}."
    )


def _refuse_unrecognised_times(sample: Rows, columns: Columns, where: object) -> None:
    others = {name: values for name, values in sample.columns.items() if name not in columns.selection()}
    if found := [name for name in others if _TIME_IN_NAME.search(name) or holds_times(others[name])]:
        raise InputError(
            f"{where} has no time column of a usual name, but {listed(found)} may hold times. Name the "
            f"events' time with `timestamp`, or set it to {NO_COLUMN!r} to keep the order of the rows."
        )


def _holds_small_numbers(values: pa.Array) -> bool:
    return bool(2 * matches(as_text(values), r"^\d{1,7}(\.\d+)?$").sum() > len(values))


def holds_times(values: pa.Array) -> bool:
    kind = decoded(values).type
    if pa.types.is_temporal(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return bool(pa.types.is_temporal(kind))
    texts = as_text(values)
    return bool(2 * matches(texts, _TIME_IN_VALUE).sum() > (~is_blank(texts)).sum())

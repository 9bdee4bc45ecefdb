"""The columns that are watched beside the flow: which they are, and their values."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Floats, with_nulls
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.contents import are_relabelled, holds_times, present
from drift_tasks.sources.headings import TRACE_PREFIX, find_column, key_of, named, usual
from drift_tasks.sources.limits import MAX_ATTRIBUTES
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import (
    as_names,
    as_text,
    blanks_as_null,
    decoded,
    filled,
    floats,
    matches,
    null_where,
    replaced,
    unpadded,
)

AUTO = "auto"
ATTRIBUTE_PREFIX = "attribute:"

# The whole part has no leading zero, which marks a code, and no more digits than a float holds.
_NUMBERS = {
    ".": r"^[-+]?((0|[1-9]\d{0,14}|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?$",
    ",": r"^[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?([eE][-+]?\d{1,3})?$",
}
_AROUND_NUMBERS = r"^\p{Sc}\p{Z}?|\p{Z}?[\p{Sc}%]$"
_SECRET = re.compile(
    r"passw|passphrase|secret|token$|apikey|accesskey|privatekey|credential|cookie|^(pwd|authorization)$"
)
_LABEL = re.compile(
    r"(?i:(?<![a-z])(id|no|nr|key|zip)|code|type|status|resource|actor|user|group)$|[a-z]I[Dd]$"
)
"""Under such a name, whole numbers stand for things and have no size."""
_WHOLE_CASE = re.compile(r"(case)?variant(index|id)?")
"""What mining tools export about a case's whole flow, which is known only at its end."""
_OUTCOME = re.compile(
    r"(outcome|result|resolution|status|phase|reason|verdict|decision)(code|id|type)?$|^(case|order|ticket)?state$"
    r"|^(last(?!name)|final|clos(e|ing)|end(state|code|activity))|^(is|was)?(closed|cancell?ed|rejected|approved|resolved)$"
)
"""How a case ended follows from its flow, so it would only repeat a change, or pose as its cause."""
_ID = re.compile(r"(?i:(?<![a-z])(id|key|no|nr|number|ref|uuid))$|[a-z](I[Dd]|Key|No|Number)$")
_FEW_IDS, _FEW_TEXTS = 20, 100

type Lookahead = Callable[[Sequence[str]], Mapping[str, pa.Array]]
"""Given names of columns that the sample leaves blank: values from further on."""


@dataclass(frozen=True)
class WatchedColumn:
    """Settled once for a source, so that every batch has the same type."""

    name: str
    kind: Literal["number", "few", "many"]
    decimal_mark: str = "."

    @classmethod
    def of(cls, name: str, values: pa.Array, is_resource: bool) -> Self:
        texts = filled(values)
        is_label = is_resource or (_LABEL.search(name) and matches(present(texts), r"^\d+$").all())
        if not is_label and (mark := "." if _is_numeric(values.type) else _decimal_mark(texts)):
            return cls(name, "number", mark)
        return cls(name, "many" if len(texts.unique()) > max(len(texts) // 2, 100) else "few")

    def read(self, rows: Rows) -> pa.Array:
        """Blank in the files, and parts of files, that lack the column."""
        found = named(self.name, list(rows.columns))
        values = rows.columns[found[0]] if found else pa.nulls(len(rows), pa.string())
        if self.kind == "few":
            return as_names(values)
        if self.kind == "many":
            return blanks_as_null(as_text(values))
        values = decoded(values)
        numbers = floats(values) if _is_numeric(values.type) else self._spelled_numbers(as_text(values))
        return with_nulls(numbers, np.isfinite(numbers))

    def _spelled_numbers(self, texts: pa.Array) -> Floats:
        if self.decimal_mark == ".":
            with suppress(pa.ArrowInvalid):
                return floats(blanks_as_null(texts))
        texts = _bare(texts)
        texts = null_where(texts, ~matches(texts, _NUMBERS[self.decimal_mark]))
        digits = replaced(texts, rf"[^-+\deE{self.decimal_mark}]", "")
        return floats(pc.replace_substring(digits, ",", "."))


@dataclass(frozen=True)
class Watched:
    columns: tuple[WatchedColumn, ...] = ()
    resource: str | None = None
    unread: tuple[str, ...] = ()
    """The other columns that could be watched."""

    @classmethod
    def choose(
        cls, sample: Rows, roles: Collection[str], settings: ReadSettings, lookahead: Lookahead, where: object
    ) -> Self:
        """`roles` are the columns that hold the case, the activity and so on."""
        is_auto = AUTO in settings.attributes and AUTO not in sample.columns
        given = [
            name.strip() for name in settings.attributes if name.strip() and not (is_auto and name == AUTO)
        ]
        given += [settings.resource] if settings.resource else []
        values = dict(sample.columns)
        if is_auto or given:
            values |= lookahead([name for name, column in values.items() if _is_undecided(column)])
        names = [find_column(name, list(values), where) for name in given]
        resource = names[-1] if settings.resource else None
        suitable = list(_suitable(sample, values, roles))
        names = list(dict.fromkeys([*names, *suitable] if is_auto else names))
        if len(names) > MAX_ATTRIBUTES:
            raise InputError(
                f"{where} has {len(names):,} columns to watch, and {MAX_ATTRIBUTES} is the limit. "
                "Name fewer in `attributes`."
            )
        resource = resource or next(iter(usual("resource", names)), None)
        columns = tuple(WatchedColumn.of(name, values[name], name == resource) for name in names)
        unread = (name for name in suitable if name not in names and not _never_repeats(values[name]))
        return cls(columns, resource, tuple(unread))

    def selection(self, names: Sequence[str]) -> dict[str, bool]:
        return {
            name: column.kind == "few" for column in self.columns for name in named(column.name, names)[:1]
        }

    def read(self, rows: Rows) -> dict[str, pa.Array]:
        return {ATTRIBUTE_PREFIX + column.name: column.read(rows) for column in self.columns}


def _suitable(sample: Rows, values: Mapping[str, pa.Array], roles: Collection[str]) -> Iterable[str]:
    resource = usual("resource", list(values))[:1]
    taken = [as_text(sample.columns[name]) for name in (*roles, *resource) if name in sample.columns]
    for name, column in values.items():
        key = key_of(name)
        if name in roles or not key or _SECRET.search(key) or _WHOLE_CASE.fullmatch(key):
            continue
        if not _is_plain(decoded(column).type) or holds_times(column) or _is_free_text(filled(column)):
            continue
        if name not in resource and (
            _OUTCOME.search(key_of(name.removeprefix(TRACE_PREFIX))) or _holds_ids(name, column)
        ):
            continue
        if name in resource or not any(_repeats(column, other) for other in taken):
            yield name


def _holds_ids(name: str, values: pa.Array) -> bool:
    """Under the name of an id, a few values are choices, such as shops."""
    n_distinct = len(present(values).unique())
    if _ID.search(name):
        return n_distinct > _FEW_IDS
    return n_distinct > _FEW_TEXTS and WatchedColumn.of(name, values, is_resource=False).kind != "number"


def _repeats(column: pa.Array, other: pa.Array) -> bool:
    """With the same values, or with other labels for many, as an activity's name in a second language."""
    texts, n_distinct = as_text(column), len(other.unique())
    if n_distinct > 1 and texts.equals(other):
        return True
    is_code = 10 <= n_distinct <= len(other) // 10 and not _is_numeric(column.type)
    return is_code and are_relabelled(texts, other)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_plain(kind: pa.DataType) -> bool:
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return _is_numeric(kind) or is_text or pa.types.is_boolean(kind) or pa.types.is_null(kind)


def _is_undecided(values: pa.Array) -> bool:
    return _is_plain(decoded(values).type) and not _is_numeric(values.type) and not len(present(values))


def _is_free_text(texts: pa.Array) -> bool:
    """Several words, in wordings that are too many to be a list of choices."""
    distinct = texts.unique()
    is_varied = len(distinct) > max(20, len(texts) // 10)
    return is_varied and 2 * int(matches(distinct, r"(\S+\s+){3}\S").sum()) > len(distinct)


def _never_repeats(values: pa.Array) -> bool:
    texts = filled(values)
    return len(texts.unique()) == len(texts) > 100 and not matches(texts, r"^-?\d+[.,]\d+$").any()


def _bare(texts: pa.Array) -> pa.Array:
    spaced = replaced(unpadded(texts), r"\p{Z}", " ")
    return replaced(spaced, _AROUND_NUMBERS, "")


def _decimal_mark(texts: pa.Array) -> str | None:
    """The mark under which a column of text holds numbers, but for a stray word."""
    texts = _bare(present(texts))
    fitting = {mark: int(matches(texts, pattern).sum()) for mark, pattern in _NUMBERS.items()}
    best = max(fitting, key=lambda mark: fitting[mark])
    fits = fitting[best] > max(0.9 * len(texts), 0.99 * len(texts) - 2)
    return best if fits and not matches(texts, r"^0\d").any() else None

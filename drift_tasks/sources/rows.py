"""What every format's reader hands over: a source's own columns, not yet interpreted."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import pyarrow as pa

from drift_tasks.errors import InputError, is_passing
from drift_tasks.log.arrays import Bools, Ints, to_arrow
from drift_tasks.sources.vectors import as_text, without_views

BATCH_ROWS = 1 << 20
PIECE_ROWS = 1 << 21
SAMPLE_ROWS = 2_000
REPEAT_MARK = " #"


class UnreachableError(InputError, ConnectionError):
    """A server did not let us in. Its address may be wrong, or a later try may succeed."""


def error_class_for(error: Exception) -> type[InputError]:
    return UnreachableError if is_passing(error) else InputError


class Malformed(NamedTuple):
    """A row that could not be split into columns."""

    place: str
    text: str
    cause: str


@dataclass(frozen=True)
class Rows:
    columns: dict[str, pa.Array]
    place: Callable[[int], str]
    """Where the row at an index stands in the source."""
    malformed: Sequence[Malformed] = ()
    empty_cases: Bools | None = None
    """The rows that stand for a case without events."""
    n_left_out: int = 0
    """How many more rows were read, and dropped on purpose."""

    def take(self, indices: Ints) -> Rows:
        taken = to_arrow(indices)
        return replace(
            self,
            columns={name: without_views(values).take(taken) for name, values in self.columns.items()},
            place=lambda index: self.place(int(indices[index])),
            empty_cases=None if self.empty_cases is None else self.empty_cases[indices],
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


type Select = Callable[[Sequence[str]], dict[str, bool]]
"""Given a source's column names: those to read, each with whether it has few distinct values."""


def select_all(names: Sequence[str]) -> dict[str, bool]:
    return dict.fromkeys(names, False)


class Reader(Protocol):
    """A picklable handle on consecutive rows. As text it names them, without credentials."""

    @property
    def estimated_rows(self) -> int: ...

    def sample(self) -> Rows:
        """The first rows, with all columns."""

    def read(self, select: Select) -> Iterator[Rows]:
        """All rows in batches, with at least the selected columns."""


@contextmanager
def requiring_text(where: object) -> Iterator[None]:
    """Parquet and Arrow declare text without checking it."""
    try:
        yield
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        if not re.search("(?i)utf-?8", str(error)):
            raise
        raise InputError(f"{where} is damaged: it holds text that is not UTF-8. Export it again.") from None


def numbered(prefix: str, first: int) -> Callable[[int], str]:
    return lambda index: f"{prefix} {first + index}"


def numbered_by(place: Callable[[int], str], first: int) -> Callable[[int], str]:
    return lambda index: place(first + index)


def rows_by_value(table: object, columns: dict[str, pa.Array]) -> Rows:
    """The rows of a database or a lake have no numbers, so messages name them by their values."""

    def place(index: int) -> str:
        texts = {name: as_text(column[index : index + 1])[0].as_py() for name, column in columns.items()}
        values = (f"{name}={text and text[:60]!r}" for name, text in texts.items())
        return f"{table}, the row with {', '.join(values)}"

    return Rows(columns, place)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Exports repeat column names. The second `Variant` becomes `Variant #2`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}{REPEAT_MARK}{seen[name]}")
    return distinct

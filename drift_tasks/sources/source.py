"""A source that is ready to be read, in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import text_array, to_arrow
from drift_tasks.sources.events import Interpretation, Origins
from drift_tasks.sources.files import File
from drift_tasks.sources.memory import MemoryReader
from drift_tasks.sources.profile import CheckResult, Profile
from drift_tasks.sources.rows import PIECE_ROWS, Reader, Rows, Select, requiring_text
from drift_tasks.sources.stretches import TextReader


@dataclass(frozen=True)
class HiveReader:
    """Adds the values of a file's hive folders as columns."""

    reader: Reader
    file: File

    def __str__(self) -> str:
        return str(self.file)

    @property
    def estimated_rows(self) -> int:
        return self.reader.estimated_rows

    def sample(self) -> Rows:
        return self._extended(self.reader.sample())

    def read(self, select: Select) -> Iterator[Rows]:
        def select_own(names: Sequence[str]) -> dict[str, bool]:
            selected = select(list(dict.fromkeys([*names, *self.file.partition])))
            return {name: is_few for name, is_few in selected.items() if name in names}

        return map(self._extended, self.reader.read(select_own))

    def _extended(self, rows: Rows) -> Rows:
        zeros = to_arrow(np.zeros(len(rows), np.int32))
        added = {
            name: pa.DictionaryArray.from_arrays(zeros, text_array([value]))
            for name, value in self.file.partition.items()
        }
        return replace(rows, columns=added | rows.columns)


@dataclass(frozen=True)
class Piece:
    """Consecutive rows that one task reads."""

    readers: tuple[Reader, ...]
    interpretation: Interpretation

    def read(self, profile: Profile) -> Iterator[pa.RecordBatch]:
        """Events in source order: `case`, `activity`, and `time`, `sequence` and `stream` if they exist.

        Of those only the activity is ever null, in the one row that stands for a case without events. `begin`
        and each watched column, as `attribute:<name>`, are null where they are unknown.
        """
        return (events for events, _ in self.read_with_origins(profile))

    def read_with_origins(self, profile: Profile | None = None) -> Iterator[tuple[pa.RecordBatch, Origins]]:
        """Each batch with a function from an index in it to that event's place in the source."""
        for reader in self.readers:
            for rows in reader.read(self.interpretation.selector(reader)):
                with requiring_text(reader):
                    events, origins = self.interpretation.events(rows, profile or Profile(), reader)
                if len(events):
                    yield events, origins


@dataclass(frozen=True)
class Source:
    name: str
    identity: str
    """Equal for the same source, and free of credentials."""
    readers: tuple[Reader, ...]
    interpretation: Interpretation
    is_ordered: bool = True
    bounded: bool = False
    """Whether a quiet period has no rows, as where a database applies the time bounds."""
    has_contiguous_cases: bool = False
    """Whether each case's events follow one another within one piece, as in XES and `.tab` files."""
    parts: tuple[Source, ...] = ()
    """Of a list of sources: each with its own interpretation."""

    def __str__(self) -> str:
        return self.identity

    @property
    def audit_name(self) -> str:
        """A table in memory is named by its content, so that two never replace each other's results."""
        digests = [reader.digest() for reader in self.readers if isinstance(reader, MemoryReader)]
        return f"{self.name}-{sha256(b''.join(digests)).hexdigest()[:8]}" if digests else self.name

    @property
    def has_times(self) -> bool:
        return self.interpretation.columns.time is not None

    @property
    def has_messages(self) -> bool:
        """If so, pieces give the shapes of messages as activities, and `name_shapes` their true names."""
        return self.interpretation.columns.message is not None

    @property
    def is_newest_first(self) -> bool:
        """Whether, among equal times, the later row is the earlier event."""
        return self.interpretation.is_newest_first

    @property
    def has_begins(self) -> bool:
        return self.interpretation.begins is not None or self.interpretation.pads_begins

    @property
    def attributes(self) -> dict[str, bool]:
        """The watched columns, each with whether it holds numbers."""
        return {column.name: column.kind == "number" for column in self.interpretation.watched.columns}

    @property
    def resource(self) -> str | None:
        """The watched column of who did the work."""
        return self.interpretation.watched.resource

    @property
    def unread_columns(self) -> tuple[str, ...]:
        """The other columns that could be watched."""
        return self.interpretation.watched.unread

    @cached_property
    def estimated_rows(self) -> int:
        return sum(reader.estimated_rows for reader in self.readers)

    @cached_property
    def suite_verdicts(self) -> list[CheckResult]:
        """What the user's suite, if any, finds in a pass of its own over the rows."""
        if (path := self.interpretation.settings.suite) is None:
            return []
        if self.parts:
            return [verdict for part in self.parts for verdict in part.suite_verdicts]
        from drift_tasks.sources.user_suite import run_suite

        return run_suite(path, self.readers, self.interpretation.columns)

    @cached_property
    def pieces(self) -> list[Piece]:
        """In source order. Small files share a piece."""
        if self.parts:
            return [piece for part in self.parts for piece in part.pieces]
        groups, n_rows = [[self.readers[0]]], 0
        for previous, reader in zip(self.readers, self.readers[1:], strict=False):
            n_rows += previous.estimated_rows
            if n_rows + reader.estimated_rows > PIECE_ROWS or _is_later_stretch(reader):
                groups.append([])
                n_rows = 0
            groups[-1].append(reader)
        return [Piece(tuple(group), self.interpretation) for group in groups]


def _is_later_stretch(reader: Reader) -> bool:
    reader = reader.reader if isinstance(reader, HiveReader) else reader
    return isinstance(reader, TextReader) and reader.stretch.start > 0

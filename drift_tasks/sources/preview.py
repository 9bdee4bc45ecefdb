"""What is read of a source before its run: the first rows, and more where those leave a question open."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import Columns, kept
from drift_tasks.sources.headings import find_column, named, names_in
from drift_tasks.sources.presets import optional_columns
from drift_tasks.sources.rows import SAMPLE_ROWS, Reader, Rows, Select, select_all
from drift_tasks.sources.vectors import filled

_LOOKAHEAD_ROWS = 20_000
_SEARCH_ROWS = 500_000


def quoting(reader: Reader) -> AbstractContextManager[None]:
    """Errors about a file quote its first line."""
    return reader.file.quoting() if hasattr(reader, "file") else nullcontext()


def first_sample(readers: Sequence[Reader]) -> tuple[Reader, Rows]:
    """From the first file that has rows, since jobs that write a folder often leave some without."""
    for reader in readers:
        with quoting(reader):
            if len(sample := reader.sample()):
                break
    return reader, sample


@dataclass(frozen=True)
class Preview:
    readers: Sequence[Reader]
    reader: Reader
    """The one that gave the sample."""
    sample: Rows
    is_costly: bool = False
    """Whether a scan may be billed, so that only the sample is read if that can do."""

    @classmethod
    def of(cls, readers: Sequence[Reader], settings: ReadSettings) -> Self:
        reader, sample = first_sample(readers)
        if not sample.columns and not optional_columns(settings):
            raise InputError(
                f"{reader} is empty: it has no rows or traces with events. Check that the right log was "
                "exported."
            )
        given = [settings.activity, settings.message, *settings.session_keys, *dict(settings.keep)]
        blank = pa.nulls(len(sample), pa.string())
        absent = {name: blank for name in optional_columns(settings) if name not in sample.columns}
        sample = replace(sample, columns=sample.columns | absent)
        names = list(sample.columns)
        wanted = [part for text in given if text and not named(text, names) for part in names_in(text)[1:]]
        return cls(readers, reader, sample)._with_named_columns(wanted)

    def _with_named_columns(self, wanted: Iterable[str]) -> Self:
        """In JSON and XES, a column may first appear after the sample."""
        missing = [name for name in wanted if not named(name, list(self.sample.columns))]
        seen: dict[str, None] = {}

        def select(names: Sequence[str]) -> dict[str, bool]:
            seen.update(dict.fromkeys(names))
            return dict.fromkeys(names[:1], False)

        for _ in self._scan(select, _SEARCH_ROWS) if missing else ():
            if all(named(name, list(seen)) for name in missing):
                break
        blank = pa.nulls(len(self.sample), pa.string())
        added = {found: blank for name in missing for found in named(name, list(seen))}
        return replace(self, sample=replace(self.sample, columns=self.sample.columns | added))

    def of_kept_rows(self, settings: ReadSettings) -> Self:
        for name, _ in settings.keep:
            find_column(name, list(self.sample.columns), self.reader)
        if len(sample := kept(self.sample, settings.keep)) or not settings.keep:
            return replace(self, sample=sample)
        if self.is_costly and settings.lookback:
            return self
        for rows in self._scan(select_all):
            if len(rows := kept(rows, settings.keep)):
                rows = rows.take(np.arange(min(len(rows), SAMPLE_ROWS)))
                blank = dict.fromkeys(self.sample.columns, pa.nulls(len(rows), pa.string()))
                return replace(self, sample=replace(rows, columns=blank | rows.columns))
        if settings.lookback:  # A quiet night is no error.
            return self
        raise InputError(
            f"No row of {self.reader} has the values that `keep` asks for. Check their spelling."
        )

    def column(self, columns: Columns, name: str) -> Iterator[pa.Array]:
        """All values of a column that has a role, for as long as the caller needs more."""

        def select(reader: Reader, names: Sequence[str]) -> dict[str, bool]:
            return dict.fromkeys(columns.spellings(names, reader).values(), False)

        for reader in self.readers:
            for rows in reader.read(partial(select, reader)):
                if (values := columns.arranged(rows, reader).columns.get(name)) is not None:
                    yield values

    def later_values(self, blank: Sequence[str]) -> dict[str, pa.Array]:
        """The first values of columns that the sample leaves blank, or lacks."""
        found: dict[str, pa.Array] = {}

        def is_open(name: str) -> bool:
            return name not in found and (name in blank or name not in self.sample.columns)

        def select(names: Sequence[str]) -> dict[str, bool]:
            return dict.fromkeys([*names[:1], *filter(is_open, names)], False)

        for rows in () if self.is_costly else self._scan(select, _LOOKAHEAD_ROWS):
            for name in filter(is_open, rows.columns):
                if len(values := filled(rows.columns[name])):
                    found[name] = values[:SAMPLE_ROWS]
        return found

    def _scan(self, select: Select, limit: float = np.inf) -> Iterator[Rows]:
        for reader in self.readers:
            for rows in reader.read(select):
                yield rows
                if (limit := limit - len(rows)) <= 0:
                    return

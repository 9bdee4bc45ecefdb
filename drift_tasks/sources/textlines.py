"""Raw text logs: an event on each line, cut into columns by a regular expression."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Ints, text_array, to_arrow
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.files import File
from drift_tasks.sources.rows import Malformed, Rows, Select, select_all
from drift_tasks.sources.stretches import FindStart, TextReader, after_line_break
from drift_tasks.sources.vectors import from_mask, has_byte, is_blank, matches, text_scalar, to_mask, unpadded
from drift_tasks.sources.years import YEARLESS, Calendar, days_of

_BLOCK_BYTES = 1 << 22
_SAMPLE_BYTES = 1 << 17
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_GROUP_OR_LITERAL = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(\((?!\?))")


class Parsed(NamedTuple):
    columns: dict[str, pa.Array]
    fits: Bools


@dataclass(frozen=True)
class LineReader(TextReader):
    """Reads by the user's `pattern`. The known formats bring their own."""

    calendar: Calendar | None = None
    """Where this stretch begins, if its dates lack the year."""
    bytes_per_event = 100
    description: ClassVar[str] = "the `pattern`"
    derived: ClassVar[tuple[str, ...]] = ()
    """Columns that cost a search of their own, and so are made only if they are selected."""

    @classmethod
    def cut(cls, file: File, settings: ReadSettings) -> list[Self]:
        readers = super().cut(file, settings)
        head = next(readers[0]._blocks(_SAMPLE_BYTES), None)
        columns = {} if head is None else readers[0].parse(head[0][:100]).columns
        name = next((name for name, values in columns.items() if matches(values, f"{YEARLESS}$").any()), None)
        if name is None:
            return readers
        # No stretch of a file this large lasts a year, so the head of each tells enough.
        days = [reader._days(name, is_whole=len(readers) == 1 or reader is readers[-1]) for reader in readers]
        calendars = Calendar.of_stretches(name, days, file.modified)
        return [replace(reader, calendar=one) for reader, one in zip(readers, calendars, strict=True)]

    def start_finder(self) -> FindStart:
        return after_line_break

    def parse(self, lines: pa.Array) -> Parsed:
        return extracted(lines, self.settings.pattern or "")

    def derive(self, columns: Mapping[str, pa.Array], name: str) -> pa.Array:
        raise KeyError(name)

    def sample(self) -> Rows:
        for rows in self._read(select_all, _SAMPLE_BYTES):
            if len(rows):
                return rows
            if rows.malformed:
                raise InputError(f"None of the first lines of {self} fits {self.description}.")
        return Rows(self.parse(text_array([])).columns | dict.fromkeys(self.derived, text_array([])), str)

    def read(self, select: Select) -> Iterator[Rows]:
        return self._read(select, _BLOCK_BYTES)

    def _read(self, select: Select, block_bytes: int) -> Iterator[Rows]:
        calendar = self.calendar
        for lines, numbers in self._blocks(block_bytes):
            columns, fits = self.parse(lines)
            malformed, n_continued = [], 0
            if not fits.all():
                misfits = lines.filter(from_mask(~fits))
                # An indented line, as of a stack trace, goes on with the event above it.
                is_continued = matches(misfits, r"^[ \t]|^Caused by: ")
                n_continued = int(is_continued.sum())
                texts = misfits.filter(from_mask(~is_continued)).to_pylist()
                malformed = [
                    Malformed(self.stretch.place(number), text, f"it does not fit {self.description}")
                    for number, text in zip(numbers[~fits][~is_continued].tolist(), texts, strict=True)
                ]
                columns = {name: values.filter(from_mask(fits)) for name, values in columns.items()}
            if calendar:
                columns[calendar.column], calendar = calendar.with_years(columns[calendar.column])
            selected = {
                name: columns[name] if name in columns else self.derive(columns, name)
                for name in select([*columns, *self.derived])
            }
            rows = Rows(selected, self.stretch.places(numbers[fits]), malformed, n_left_out=n_continued)
            yield self.with_repeats(rows, columns)

    def with_repeats(self, rows: Rows, columns: Mapping[str, pa.Array]) -> Rows:
        """A row for each event, in a format where one line may stand for several."""
        return rows

    def _blocks(self, block_bytes: int) -> Iterator[tuple[pa.Array, Ints]]:
        """The lines that hold anything, with their numbers."""
        first_line = 1
        for text in self.stretch.blocks(self.settings.encoding, block_bytes):
            lines = split_lines(text)
            numbers = np.arange(first_line, first_line := first_line + len(lines))
            if (is_empty := self.is_filler(lines)).any():
                lines, numbers = lines.filter(from_mask(~is_empty)), numbers[~is_empty]
            yield lines, numbers

    def is_filler(self, lines: pa.Array) -> Bools:
        return is_blank(lines)

    def _days(self, name: str, is_whole: bool) -> Ints:
        """The days of the year that a column shows in the whole stretch, or else in its head."""
        days = [np.empty(0, np.int64)]
        for lines, _ in self._blocks(_BLOCK_BYTES if is_whole else _SAMPLE_BYTES):
            # Lines that begin alike are of one day, and need no parsing.
            if matches(lines[:1], YEARLESS).all() and len(lines):
                heads = pc.utf8_slice_codeunits(lines, 0, len("Jan 31"))
                lines = lines.filter(from_mask(np.append(True, to_mask(pc.not_equal(heads[1:], heads[:-1])))))
            days.append(days_of(self.parse(lines).columns[name]))
            if not is_whole:
                break
        return np.concatenate(days)


def split_lines(text: bytes) -> pa.Array:
    """Whoever is logged chooses the bytes, so those that are no text are escaped and stop nothing."""
    if not text.isascii():
        text = text.decode(errors="backslashreplace").replace("\ufeff", "").replace("\xa0", " ").encode()
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    if b"\r" in text or b"\0" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\0", b"")
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    offsets = to_arrow(np.append(0, ends).astype(np.int32)).buffers()[1]
    lines = pa.Array.from_buffers(pa.string(), len(ends), [None, offsets, pa.py_buffer(text)])
    return pc.ascii_rtrim(lines, "\n")


def extracted(texts: pa.Array, pattern: str) -> Parsed:
    """The named groups of each text's first match, as Python's `re` finds them. Blank without one."""
    for_arrow = _for_arrow(pattern)
    # To Arrow, \w and its kin mean only ASCII.
    if for_arrow and not (re.search(r"\\[wWbB]", pattern) and has_byte(texts, 0x80, 0xFF)):
        found = pc.extract_regex(texts, for_arrow)
        parts = (unpadded(part.fill_null(text_scalar(""))) for part in found.flatten())
        return Parsed(
            {field.name: part for field, part in zip(found.type, parts, strict=True)},
            to_mask(found.is_valid()),
        )
    compiled = re.compile(pattern)
    results = list(map(compiled.search, texts.to_pylist()))
    columns = {
        name: unpadded(text_array([(result and result[name]) or "" for result in results]))
        for name in compiled.groupindex
    }
    return Parsed(columns, np.array(list(map(bool, results)), np.bool_))


@lru_cache
def _for_arrow(pattern: str) -> str | None:
    """Arrow wants every group named, and knows no lookarounds or references."""
    if re.search(r"\\[1-9]|\{,", pattern):
        return None
    named_only = _GROUP_OR_LITERAL.sub(lambda found: "(?:" if found[1] else found[0], pattern)
    try:
        pc.extract_regex(text_array([""]), named_only)
    except pa.ArrowInvalid:
        return None
    return named_only

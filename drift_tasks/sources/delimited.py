"""CSV and TSV files.

Arrow parses each block whose lines are all whole rows. It cannot say where a row stands once one is broken or
spans lines, and lets a stray quote swallow the rows that follow, so such blocks go to the standard library.
"""

import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Ints, reader_of, text_array
from drift_tasks.sources.contents import NO_VALUE
from drift_tasks.sources.headings import header_score
from drift_tasks.sources.limits import MAX_LINE_BYTES
from drift_tasks.sources.rows import Malformed, Rows, Select, distinct_names, select_all
from drift_tasks.sources.stretches import FindStart, Stretch, TextReader, after_line_break
from drift_tasks.sources.vectors import equals, from_mask, is_blank, matches, null_where, replaced, unpadded

_DELIMITERS = "\t;|,"
MAX_TITLE_LINES = 50
_BLOCK_BYTES = 1 << 22
_SAMPLE_BYTES = 1 << 18
_PROOF_BYTES = 1 << 16
_MAX_TRIED_LINES = 200


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: int


class _Block(NamedTuple):
    columns: list[pa.Array]
    lines: Ints
    """Where each row begins."""
    malformed: list[Malformed]
    next_line: int
    unfinished: bytes = b""
    """A last row whose quote is still open."""


@dataclass(frozen=True)
class DelimitedReader(TextReader):
    bytes_per_event = 40

    def start_finder(self) -> FindStart:
        return partial(_find_row_start, self._find_header())

    def sample(self) -> Rows:
        return next(self._read(select_all, _SAMPLE_BYTES))

    def read(self, select: Select) -> Iterator[Rows]:
        return self._read(select, _BLOCK_BYTES)

    def _read(self, select: Select, block_bytes: int) -> Iterator[Rows]:
        header = self._find_header()
        names = distinct_names(header.cells)
        selected = {name: names.index(name) for name in select(names)}
        n_skipped = 0 if self.stretch.start else header.line
        line, unfinished = n_skipped + 1, b""
        for text in self._blocks(self.stretch, block_bytes, n_skipped):
            text = unfinished + text
            block = _parse_whole_rows(text, header, line) or self._parse_by_line(text, header, line)
            line, unfinished = block.next_line, block.unfinished
            if len(unfinished) > MAX_LINE_BYTES:
                break
            rows = self._rows(block, header, selected)
            yield _without_error_values(rows) if b"#" in text or b"\\" in text else rows
        if unfinished:
            raise self._stray_quote(line)

    def _blocks(self, stretch: Stretch, block_bytes: int, skip_lines: int = 0) -> Generator[bytes]:
        return stretch.blocks(self.settings.encoding, block_bytes, skip_lines=skip_lines)

    def _find_header(self) -> _Header:
        """The first of the top lines that names the most columns that we need. Above it is a title."""
        with closing(self._blocks(Stretch(self.file), _SAMPLE_BYTES)) as blocks:
            head = next(blocks, b"")
        if not head.strip():
            raise InputError(f"{self} is empty. Give a file with a header and a row for each event.")
        lines = self._decode(head)[:MAX_TITLE_LINES]
        headers = [_as_header(line, number) for number, line in enumerate(lines, 1)]
        widest = max(len(header.cells) for header in headers)

        def merit(header: _Header) -> tuple[int, bool]:
            n_cells = len(header.cells)
            return n_cells > 1 and header_score(header.cells, self.settings), 2 * n_cells > widest

        return max(headers, key=merit)

    def _parse_by_line(self, text: bytes, header: _Header, first_line: int) -> _Block:
        lines = self._decode(text)
        records = _records(lines, header.delimiter)
        rows, numbers, malformed, start = [], [], [], 0
        for cells in records:
            written, number = lines[start : records.line_num], first_line + start
            is_last = records.line_num == len(lines)
            if (len(written) > 1 or is_last) and not _has_sound_quotes(written, header.delimiter):
                if is_last and cells[-1].endswith(("\n", "\r")):
                    break
                if len(written) > 1:
                    raise self._stray_quote(number)
            if len(cells) == len(header.cells):
                rows.append(cells)
                numbers.append(number)
            elif "".join(cells).strip(" \t\x1a"):
                cause = f"{len(cells)} cells where the header has {len(header.cells)}"
                malformed.append(Malformed(self.stretch.place(number), "".join(written).rstrip(), cause))
            start = records.line_num
        columns = [text_array([row[index] for row in rows]) for index in range(len(header.cells))]
        unfinished = "".join(lines[start:]).encode()
        return _Block(columns, np.array(numbers, np.int64), malformed, first_line + start, unfinished)

    def _rows(self, block: _Block, header: _Header, selected: dict[str, int]) -> Rows:
        columns = {name: _unquoted(block.columns[index]) for name, index in selected.items()}
        lines = block.lines
        if (is_filler := _is_filler(block.columns, header)).any():
            columns = {name: cells.filter(from_mask(~is_filler)) for name, cells in columns.items()}
            lines = lines[~is_filler]
        return Rows(columns, self.stretch.places(lines), block.malformed)

    def _decode(self, text: bytes) -> list[str]:
        with self.file.decoding(self.settings.encoding):
            return io.StringIO(text.decode(), newline="").readlines()

    def _stray_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.stretch.place(line)} opens a quote that is not properly closed. Close it, and write a "
            'quote within quotes as "".'
        )


def _find_row_start(header: _Header, text: bytes) -> int | None:
    """A line may begin within a quoted cell, but then no long run of strictly quoted rows follows it."""
    if (quote := text.find(b'"')) < 0:  # This text is longer than any cell may be, so it is not inside one.
        return after_line_break(text)
    mark = re.escape(header.delimiter)
    cell = rf'(?: *"(?:[^"]++|"")*+" *|[^"\n{mark}]*+)'
    rows = re.compile(rf"(?:(?:{cell}(?:{mark}{cell}){{{len(header.cells) - 1}}})?\r?\n)*+".encode())
    start = text.rfind(b"\n", 0, quote) + 1 or text.find(b"\n") + 1
    for _ in range(_MAX_TRIED_LINES):
        found = rows.match(text, start, start + 2 * _PROOF_BYTES)
        if not start or (found and len(found[0]) >= _PROOF_BYTES):
            return start or None
        start = text.find(b"\n", start) + 1
    return None


def _parse_whole_rows(text: bytes, header: _Header, first_line: int) -> _Block | None:
    names = distinct_names(header.cells)
    try:
        table = pa.csv.read_csv(
            reader_of(text),
            pa.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            pa.csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if b'"' in text and any(map(_has_line_break, columns)):
        return None
    next_line = first_line + len(table)
    return _Block(columns, np.arange(first_line, next_line), [], next_line)


def _as_header(line: str, number: int) -> _Header:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=line.count, reverse=True)
    try:
        delimiter = sniffer.sniff(line[:1000], _DELIMITERS).delimiter
    except csv.Error:
        delimiter = ","
    return _Header([cell.strip() for cell in next(_records([line], delimiter))], delimiter, number)


def _records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _has_sound_quotes(lines: list[str], delimiter: str) -> bool:
    try:
        next(_records(lines, delimiter, strict=True))
    except csv.Error:
        return False
    return True


def _has_line_break(cells: pa.Array) -> bool:
    data = bytes(cells.buffers()[2] or b"")
    return b"\n" in data or b"\r" in data


def _unquoted(cells: pa.Array) -> pa.Array:
    """Arrow leaves the quotes on a cell that has a space before them."""
    if unpadded(cells).equals(cells):
        return cells
    return unpadded(replaced(cells, r'^ +"(.*)" *$', r"\1"))


def _without_error_values(rows: Rows) -> Rows:
    """As an id, `#N/A` would join unrelated rows into one case."""
    columns = {name: null_where(cells, matches(cells, NO_VALUE)) for name, cells in rows.columns.items()}
    return replace(rows, columns=columns)


def _is_filler(columns: list[pa.Array], header: _Header) -> Bools:
    """Blank rows, and the header again where files were joined."""
    is_empty, is_header = np.ones((2, len(columns[0])), np.bool_)
    for name, cells in zip(header.cells, columns, strict=True):
        is_empty &= is_blank(cells)
        is_header &= equals(cells, name)
        if not (is_empty.any() or is_header.any()):
            break
    return np.logical_or(is_empty, is_header)

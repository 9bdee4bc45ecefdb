"""CSV and TSV files."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from drift_tasks.arrays import Ints
from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import header_score
from drift_tasks.sources.files import File
from drift_tasks.sources.limits import MAX_LINE_BYTES, line_too_long
from drift_tasks.sources.rows import SAMPLE_ROWS, Malformed, Rows, Select, distinct_names
from drift_tasks.sources.vectors import from_mask, is_blank, text_array, text_scalar, to_mask

_DELIMITERS = "\t;|,"
_MAX_TITLE_LINES = 50
_HEAD_CHARACTERS = 1 << 19


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: int

    @property
    def names(self) -> list[str]:
        return distinct_names(self.cells)


@dataclass(frozen=True)
class DelimitedReader:
    file: File
    settings: ReadSettings

    def __str__(self) -> str:
        return str(self.file)

    @property
    def estimated_rows(self) -> int:
        return self.file.plain_size // 40

    def sample(self) -> Rows:
        lines = self._head()
        header = self._find_header(lines)
        records = _records(lines[header.line :], header.delimiter)
        whole = [row for row in islice(records, SAMPLE_ROWS) if len(row) == len(header.cells) and any(row)]
        cells = [text_array([row[index].strip() for row in whole]) for index in range(len(header.cells))]
        return Rows(dict(zip(header.names, cells, strict=True)), lambda _: str(self))

    def read(self, select: Select) -> Iterator[Rows]:
        header = self._find_header(self._head())
        selected = [name for name in select(header.names) if name in header.names]
        has_sound_quotes = False
        for batch, numbers, malformed in self._batches(header):
            if not has_sound_quotes and any(map(_has_line_break, batch.columns)):
                self._require_sound_quotes(header)
                has_sound_quotes = True
            yield self._rows(batch, numbers, malformed, header, selected)

    def _rows(
        self,
        batch: pa.RecordBatch,
        numbers: Ints,
        malformed: list[Malformed],
        header: _Header,
        names: list[str],
    ) -> Rows:
        if (is_filler := _is_filler(batch, header)).any():
            batch, numbers = batch.filter(from_mask(~is_filler)), numbers[~is_filler]
        columns = {name: _unpadded(batch[name]) for name in names}
        return Rows(columns, lambda index: f"{self}, line {numbers[index]}", malformed)

    def _head(self) -> list[str]:
        with self.file.open_text(self.settings.encoding) as text:
            head = text.read(_HEAD_CHARACTERS) + text.readline(MAX_LINE_BYTES)
        if "\0" in head[:100]:
            raise self.file.wrong_encoding(self.settings.encoding, "it holds zero bytes")
        lines = io.StringIO(head.removeprefix("\ufeff")).readlines()
        if len(head) >= _HEAD_CHARACTERS + MAX_LINE_BYTES:
            raise line_too_long(self)
        if not head.strip("\ufeff \n"):
            raise InputError(f"{self} is empty. Give a file with a header and a row for each event.")
        return lines

    def _find_header(self, lines: list[str]) -> _Header:
        """The first of the top lines that names the most columns that we need. Lines above it are a title."""
        headers = []
        for number, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
            delimiter = _delimiter(line)
            headers.append(
                _Header([cell.strip() for cell in next(_records([line], delimiter))], delimiter, number)
            )
        widest = max(len(header.cells) for header in headers)
        return max(
            headers,
            key=lambda h: (
                len(h.cells) > 1 and header_score(h.cells, self.settings),
                2 * len(h.cells) > widest,
            ),
        )

    def _batches(self, header: _Header) -> Iterator[tuple[pa.RecordBatch, Ints, list[Malformed]]]:
        """Each batch with its rows' numbers, and the rows that Arrow skipped for their number of cells."""
        skipped: list[Any] = []

        def skip(row: Any) -> str:
            skipped.append(row)
            return "skip"

        next_number = header.line + 1
        for batch in self._parse(header, skip):
            numbers = np.arange(next_number, next_number + len(batch) + len(skipped))
            numbers = numbers[~np.isin(numbers, [row.number for row in skipped])][: len(batch)]
            next_number = int(numbers[-1]) + 1 if len(batch) else next_number
            passed = [row for row in skipped if row.number < next_number]
            del skipped[: len(passed)]
            yield batch, numbers, self._malformed(passed, header)
        if skipped:
            nothing = pa.RecordBatch.from_arrays([text_array([])] * len(header.names), header.names)
            yield nothing, np.empty(0, np.int64), self._malformed(skipped, header)

    def _malformed(self, skipped: list[Any], header: _Header) -> list[Malformed]:
        if any("\n" in row.text for row in skipped):
            self._require_sound_quotes(header)
        cause = f"{{}} cells where the header has {len(header.cells)}"
        return [
            Malformed(f"{self}, line {row.number}", row.text, cause.format(row.actual_columns))
            for row in skipped
            if row.text.strip(f" \t\x1a{header.delimiter}")
        ]

    def _parse(self, header: _Header, skip: Any) -> Iterator[pa.RecordBatch]:
        encoding = self.settings.encoding
        with self.file.open_utf8(encoding) as stream:
            try:
                yield from pa.csv.open_csv(
                    stream,
                    pa.csv.ReadOptions(
                        use_threads=False,
                        block_size=MAX_LINE_BYTES,
                        skip_rows=header.line,
                        column_names=header.names,
                    ),
                    pa.csv.ParseOptions(
                        delimiter=header.delimiter,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=skip,
                    ),
                    pa.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.string())),
                )
            except pa.ArrowInvalid as error:
                if "UTF8" in str(error):
                    raise self.file.wrong_encoding(encoding, error) from None
                if "straddl" in str(error):
                    self._require_sound_quotes(header)
                    raise line_too_long(self) from None
                raise

    def _require_sound_quotes(self, header: _Header) -> None:
        """Arrow lets a stray quote swallow the rows that follow, but the standard library objects."""
        with self.file.open_text(self.settings.encoding) as text:
            lines = islice(iter(lambda: text.readline(MAX_LINE_BYTES), ""), header.line, None)
            records, n_sound_lines = _records(lines, header.delimiter, strict=True), 0
            try:
                for _ in records:
                    n_sound_lines = records.line_num
            except csv.Error as error:
                if records.line_num - n_sound_lines <= 1 and "limit" in str(error):
                    raise line_too_long(self) from None
                raise InputError(
                    f"{self}, line {header.line + n_sound_lines + 1} opens a quote that is not properly "
                    'closed. Close it, and write a quote within quotes as "".'
                ) from None


def _records(lines: Any, delimiter: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=not strict, strict=strict)


def _delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=line.count, reverse=True)
    try:
        return sniffer.sniff(line[:1000], _DELIMITERS).delimiter
    except csv.Error:
        return ","


def _has_line_break(cells: pa.Array) -> bool:
    data = cells.buffers()[2].to_pybytes()
    return b"\n" in data or b"\r" in data


def _unpadded(cells: pa.Array) -> pa.Array:
    """Spaces around a cell are layout. Arrow leaves the quotes on a cell that has a space before them."""
    trimmed = pc.utf8_trim_whitespace(cells)
    if trimmed.equals(cells):
        return cells
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1"))


def _is_filler(batch: pa.RecordBatch, header: _Header) -> np.typing.NDArray[np.bool_]:
    """Blank rows, and the header again where files were joined."""
    is_empty, is_header = np.ones((2, len(batch)), np.bool_)
    for name, cells in zip(header.cells, batch.columns, strict=True):
        is_empty &= is_blank(cells)
        is_header &= to_mask(pc.equal(cells, text_scalar(name)))
        if not (is_empty.any() or is_header.any()):
            break
    return is_empty | is_header

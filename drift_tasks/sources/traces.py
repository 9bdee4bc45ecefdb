"""`.tab` files: a case on each line, with its activities between tabs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Ints, text_array, to_arrow, to_numpy
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.files import File
from drift_tasks.sources.headings import header_score
from drift_tasks.sources.rows import Rows, Select
from drift_tasks.sources.stretches import TextReader
from drift_tasks.sources.vectors import is_blank, null_where, text_scalar, to_mask

CASE = "case"
_BLOCK_BYTES = 1 << 21
_SAMPLE_BYTES = 1 << 13
_TAB, _NEWLINE = b"\t\n"


class _Lines(NamedTuple):
    activities: pa.DictionaryArray
    lines: Ints
    """Each row's line, from 0. A blank line has one row, whose activity is null."""


@dataclass(frozen=True)
class TracesReader(TextReader):
    labels: File | None = None
    bytes_per_event = 3

    def sample(self) -> Rows:
        with self.file.open_text(self.settings.encoding) as text:
            if header_score(text.readline(_SAMPLE_BYTES).split("\t"), ReadSettings()) > 1:
                raise InputError(
                    f"{self} begins with a header, but a .tab file holds a case on each line. "
                    "For a table of events, end the file's name in .tsv."
                )
        return next(self._rows(_SAMPLE_BYTES), Rows({}, str))

    def read(self, select: Select) -> Iterator[Rows]:
        return self._rows(_BLOCK_BYTES)

    def _rows(self, block_bytes: int) -> Iterator[Rows]:
        labels = self._read_labels()
        next_line = n_cases = 0
        # Blocks may end at a tab, so that a line may be of any length.
        for text in self.stretch.blocks(self.settings.encoding, block_bytes, b"\t\n"):
            activities, lines, next_line = self._split(text, next_line)
            if not len(lines):
                continue
            # Blank lines are cases without events only where a case follows them.
            block, blank_lines = _Lines(activities, lines), _gaps(lines, n_cases)
            yield self._block_rows(_with_empty_cases(block, blank_lines), labels)
            n_cases = int(lines[-1]) + 1
        if labels is not None and n_cases < len(labels) <= next_line:
            nothing = text_array([]).dictionary_encode()
            yield self._block_rows(
                _with_empty_cases(_Lines(nothing, np.arange(0)), np.arange(n_cases, len(labels))), labels
            )
        elif labels is not None and n_cases != len(labels):
            raise self._labels_differ(len(labels))

    def _split(self, text: bytes, first_line: int) -> tuple[pa.DictionaryArray, Ints, int]:
        """The activities, each one's line, and the line that follows."""
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data <= _NEWLINE)
        separators = data[ends]
        if (separators < _TAB).any():
            raise self.file.wrong_encoding(self.settings.encoding, "it holds control characters")
        # Tokens keep their separator, so that they are hashed where they lie. Only distinct ones are cleaned.
        offsets = np.zeros(len(ends) + 1, np.int32)
        np.add(ends, 1, out=offsets[1:], casting="unsafe")
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        tokens = pa.Array.from_buffers(pa.binary(), len(ends), buffers).dictionary_encode()
        with self.file.decoding(self.settings.encoding):
            names = text_array([token.decode().strip() for token in tokens.dictionary.to_pylist()])
        distinct = names.dictionary_encode()
        codes = to_numpy(distinct.indices.take(tokens.indices))
        line_ends = np.flatnonzero(separators == _NEWLINE) + 1
        lengths = np.diff(line_ends, prepend=0, append=len(ends))
        lines = np.repeat(np.arange(first_line, first_line + len(lengths)), lengths)
        if (blank := is_blank(distinct.dictionary)).any():
            codes, lines = codes[~blank[codes]], lines[~blank[codes]]
        activities = pa.DictionaryArray.from_arrays(to_arrow(codes), distinct.dictionary, safe=False)
        return activities, lines, first_line + len(line_ends)

    def _block_rows(self, block: _Lines, labels: pa.DictionaryArray | None) -> Rows:
        activities, lines = block
        ids = to_arrow(np.arange(lines[0], lines[-1] + 1)).cast(pa.string())
        if prefix := self.file.case_prefix:
            ids = pc.binary_join_element_wise(text_scalar(prefix), ids, text_scalar(""))
        cases = pa.DictionaryArray.from_arrays(to_arrow((lines - lines[0]).astype(np.int32)), ids, safe=False)
        columns = {CASE: cases, "activity": activities}
        if labels is not None:
            if lines[-1] >= len(labels):
                raise self._labels_differ(len(labels))
            columns["label"] = labels.take(to_arrow(lines))
        empty_cases = to_mask(activities.is_null())
        return Rows(columns, lambda index: f"{self}, line {lines[index] + 1}", empty_cases=empty_cases)

    def _read_labels(self) -> pa.DictionaryArray | None:
        if self.labels is None:
            return None
        with self.labels.open_text(self.settings.encoding) as text:
            lines = text.read().removeprefix("\ufeff").rstrip().split("\n")
        return pc.utf8_trim_whitespace(text_array(lines)).dictionary_encode()

    def _labels_differ(self, n_labels: int) -> InputError:
        return InputError(
            f"{self.labels} has {n_labels:,} labels, which is not the number of lines in {self}. "
            "Give one label a line, for every case."
        )


def _gaps(lines: Ints, first_line: int) -> Ints:
    """The lines from `first_line` on that hold no activity."""
    is_gap = np.ones(max(lines[-1] + 1 - first_line, 0), np.bool_)
    is_gap[lines[np.searchsorted(lines, first_line) :] - first_line] = False
    return np.flatnonzero(is_gap) + first_line


def _with_empty_cases(block: _Lines, blank_lines: Ints) -> _Lines:
    """Add a row without an activity for each blank line."""
    if not len(blank_lines):
        return block
    activities, lines = block
    slots = np.searchsorted(lines, blank_lines)
    codes = np.insert(to_numpy(activities.indices), slots, -1)
    with_nulls = pa.DictionaryArray.from_arrays(null_where(to_arrow(codes), codes < 0), activities.dictionary)
    return _Lines(with_nulls, np.insert(lines, slots, blank_lines))

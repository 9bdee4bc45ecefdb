"""JSON Lines files: an object for each event.

Arrow parses each block whose objects have only known keys, with their known types. Other blocks go to the
standard library, which finds the new keys and can say where a broken line stands.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import reader_of
from drift_tasks.sources.records import DECODER, MAX_SAMPLED_KEYS, Records, flattened
from drift_tasks.sources.rows import Malformed, Rows, Select, numbered_by
from drift_tasks.sources.stretches import FindStart, TextReader, after_line_break
from drift_tasks.sources.vectors import text_scalar, unpadded

_BLOCK_BYTES = 1 << 22
_SAMPLE_BYTES = 1 << 19
_LEARNING_BYTES = 1 << 16
_MAX_BRACKETS = 100
"""Arrow learns no types from a line with more, which may be nested too deeply for it."""


@dataclass(frozen=True)
class JsonLinesReader(TextReader):
    bytes_per_event = 80

    def start_finder(self) -> FindStart:
        return after_line_break

    def sample(self) -> Rows:
        records, first_line = Records(self.stretch.place), 1
        for text in self.stretch.blocks(self.settings.encoding, _SAMPLE_BYTES):
            records = self._parse_by_line(text, first_line)
            first_line += len(text.splitlines())
            if records.objects or records.malformed:
                break
        if len(records.malformed) > len(records.objects):
            first = records.malformed[0]
            raise InputError(
                f"{first.place} is {first.cause}, and so are most lines. JSON Lines has one whole object on "
                "each line, as `jq -c` writes them."
            )
        return records.rows(records.names[:MAX_SAMPLED_KEYS])

    def read(self, select: Select) -> Iterator[Rows]:
        selected: list[str] = []
        layout, first_line = _Layout(), 1
        for text in self._blocks():
            columns = layout.parse(text)
            if columns is not None:
                selected = list(select(list(dict.fromkeys([*selected, *sorted(columns)]))))
                if texts := _as_written(columns, selected):
                    rows = Rows(texts, numbered_by(self.stretch.place, first_line))
                    yield rows
                    first_line += len(rows)
                    continue
            records = self._parse_by_line(text, first_line)
            lines = text.splitlines()
            layout.learn(records, [lines[number - first_line] for number in records.numbers])
            first_line += len(lines)
            if records.objects:
                selected = list(select(list(dict.fromkeys([*selected, *records.names]))))
            if records.objects or records.malformed:
                yield records.rows(selected)

    def _blocks(self) -> Iterator[bytes]:
        """The first is small, since its keys are all new."""
        blocks = self.stretch.blocks(self.settings.encoding, _BLOCK_BYTES)
        first = next(blocks, b"")
        end = first.find(b"\n", _LEARNING_BYTES) + 1 or len(first)
        yield from filter(None, (first[:end], first[end:]))
        yield from blocks

    def _parse_by_line(self, text: bytes, first_line: int) -> Records:
        records = Records(self.stretch.place)
        with self.file.decoding(self.settings.encoding):
            lines = [line.decode().strip("\ufeff\x1a \t") for line in text.splitlines()]
        for number, line in enumerate(lines, first_line):
            if not line:
                continue
            try:
                record = DECODER.decode(line)
                if not isinstance(record, dict):
                    raise ValueError("another kind of value")
                records.objects.append(flattened(record) if line.count("{") > 1 else record)
                records.numbers.append(number)
            except (ValueError, RecursionError) as error:
                cause = f"not a JSON object: {getattr(error, 'msg', error)}"
                records.malformed.append(Malformed(self.stretch.place(number), line, cause))
        return records


class _Layout:
    """The keys and types seen so far. Arrow never infers from a whole block, whose keys have no bound."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._examples: list[bytes] = []
        self._schema: pa.Schema | None = None

    def learn(self, records: Records, lines: Sequence[bytes]) -> None:
        n_known = len(self._examples)
        for record, line in zip(records.objects, lines, strict=True):
            if len(self._names) > MAX_SAMPLED_KEYS:
                return
            names = {name for name in record.keys() - self._names if record[name] not in (None, [])}
            if names and line.count(b"{") + line.count(b"[") <= _MAX_BRACKETS:
                self._names |= names
                self._examples.append(line)
        if len(self._examples) > n_known and len(self._names) <= MAX_SAMPLED_KEYS:
            table = _read(b"\n".join(self._examples), pa.json.ParseOptions())
            self._schema = None if table is None else pa.schema(_without_times(pa.struct(table.schema)))

    def parse(self, text: bytes) -> dict[str, pa.Array] | None:
        if self._schema is None:
            return None
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        # Arrow also takes objects that span lines or share one, and rows could then not be placed.
        if not len(ends) or (data[ends[:-1] + 1] != ord("{")).any() or not _is_utf8(text):
            return None
        table = _read(text, pa.json.ParseOptions(self._schema, unexpected_field_behavior="error"))
        if table is None or len(table) != len(ends):
            return None
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return columns if len(columns) == table.num_columns else None


def _read(text: bytes, options: Any) -> pa.Table | None:
    try:
        return pa.json.read_json(reader_of(text), pa.json.ReadOptions(False, len(text) + 1), options)
    except pa.ArrowException:
        return None


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="ignore").encode() == text


def _without_times(kind: pa.DataType) -> pa.DataType:
    """Arrow would take some text for times, and forget whether it had an offset."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_times(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _as_written(columns: Mapping[str, pa.ChunkedArray], names: Sequence[str]) -> dict[str, pa.Array] | None:
    """None if Arrow has lost a spelling, as it does of decimals."""
    if any(name not in columns or pa.types.is_floating(columns[name].type) for name in names):
        return None
    texts = {}
    for name in names:
        values = columns[name].combine_chunks()
        values = pa.nulls(len(values)) if pa.types.is_list(values.type) else values
        texts[name] = unpadded(values.cast(pa.string()).fill_null(text_scalar("")))
    return texts

"""JSON Lines files: an object for each event."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import text_array
from drift_tasks.sources.files import TextReader
from drift_tasks.sources.limits import MAX_LINE_BYTES, line_too_long
from drift_tasks.sources.rows import Malformed, Rows, Select
from drift_tasks.sources.vectors import unpadded

_BATCH_CHARACTERS = 1 << 23
_SAMPLE_CHARACTERS = 1 << 19
_MAX_SAMPLED_KEYS = 1_000
# Numbers stay as they are written, so that no id loses digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class _Lines(NamedTuple):
    records: list[dict[str, Any]]
    numbers: list[int]
    malformed: list[Malformed]

    @property
    def names(self) -> list[str]:
        return sorted(set().union(*self.records))


@dataclass(frozen=True)
class JsonLinesReader(TextReader):
    bytes_per_event = 80

    def sample(self) -> Rows:
        lines = next(self._batches(_SAMPLE_CHARACTERS))
        if len(lines.malformed) > len(lines.records):
            first = lines.malformed[0]
            raise InputError(
                f"{first.place} is {first.cause}, and so are most lines. JSON Lines has one whole object on "
                "each line; `jq -c '.[]'` turns a JSON array into that."
            )
        return self._rows(lines, lines.names[:_MAX_SAMPLED_KEYS])

    def read(self, select: Select) -> Iterator[Rows]:
        selected: list[str] = []
        for lines in self._batches(_BATCH_CHARACTERS):
            selected = list(select(list(dict.fromkeys([*selected, *lines.names]))))
            yield self._rows(lines, selected)

    def _batches(self, n_characters: int) -> Iterator[_Lines]:
        lines, n_held = _Lines([], [], []), 0
        with self.file.open_text(self.settings.encoding) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
                if len(line) == MAX_LINE_BYTES:
                    raise line_too_long(self)
                self._add(line.strip("\ufeff\x1a \t\n"), number, lines)
                n_held += len(line)
                if n_held >= n_characters and (lines.records or lines.malformed):
                    yield lines
                    lines, n_held = _Lines([], [], []), 0
        yield lines

    def _add(self, line: str, number: int, lines: _Lines) -> None:
        if not line:
            return
        try:
            record = _DECODER.decode(line)
            if not isinstance(record, dict):
                raise ValueError("another kind of value")
            lines.records.append(_flattened(record) if line.count("{") > 1 else record)
            lines.numbers.append(number)
        except (ValueError, RecursionError) as error:
            cause = f"not a JSON object: {getattr(error, 'msg', error)}"
            lines.malformed.append(Malformed(f"{self}, line {number}", line, cause))

    def _rows(self, lines: _Lines, names: Sequence[str]) -> Rows:
        columns = {
            name: unpadded(text_array([_text(record.get(name)) for record in lines.records]))
            for name in names
        }
        return Rows(columns, lambda index: f"{self}, line {lines.numbers[index]}", lines.malformed)


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"user": {"name": ...}}` has the column `user.name`."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _text(value: object) -> str:
    """A list is no id, name or time, so it counts as missing."""
    return value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else ""

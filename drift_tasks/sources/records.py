"""JSON objects as rows, and files that hold them all in one value: an array, or CloudTrail's `Records`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import text_array
from drift_tasks.sources.limits import MAX_DOCUMENT_BYTES
from drift_tasks.sources.rows import SAMPLE_ROWS, Malformed, Rows, Select
from drift_tasks.sources.stretches import TextReader
from drift_tasks.sources.vectors import unpadded

MAX_SAMPLED_KEYS = 1_000
# Numbers stay as they are written, so that no id loses digits.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_BATCH_RECORDS = 50_000
_VALUE_START = re.compile(r"[^\s\ufeff]")


@dataclass
class Records:
    place: Callable[[int], str]
    objects: list[dict[str, Any]] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    malformed: list[Malformed] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return sorted(set().union(*self.objects))

    def rows(self, names: Sequence[str]) -> Rows:
        columns = {
            name: unpadded(text_array([_text(record.get(name)) for record in self.objects])) for name in names
        }
        place, numbers = self.place, self.numbers  # The rows must not keep the objects alive.
        return Rows(columns, lambda index: place(numbers[index]), self.malformed)


@dataclass(frozen=True)
class DocumentReader(TextReader):
    bytes_per_event = 200

    def sample(self) -> Rows:
        records = next(self._batches(SAMPLE_ROWS))
        return records.rows(records.names[:MAX_SAMPLED_KEYS])

    def read(self, select: Select) -> Iterator[Rows]:
        selected: list[str] = []
        for records in self._batches(_BATCH_RECORDS):
            if records.objects:
                selected = list(select(list(dict.fromkeys([*selected, *records.names]))))
            if records.objects or records.malformed:
                yield records.rows(selected)

    def _batches(self, n_records: int) -> Iterator[Records]:
        def place(number: int) -> str:
            return f"{self}, record {number}"

        records = Records(place)
        try:
            for number, record in enumerate(self._values(), 1):
                if isinstance(record, dict):
                    records.objects.append(flattened(record))
                    records.numbers.append(number)
                else:
                    records.malformed.append(
                        Malformed(place(number), json.dumps(record), "not a JSON object")
                    )
                if len(records.objects) == n_records:
                    yield records
                    records = Records(place)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{self} is not whole JSON: {error}. Export or copy it again.") from None
        yield records

    def _values(self) -> Iterator[object]:
        with self.file.open_text(self.settings.encoding) as stream:
            text = stream.read(MAX_DOCUMENT_BYTES + 1)
        if len(text) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{self} is one JSON value of over {MAX_DOCUMENT_BYTES >> 20} MiB, which is the limit. Write "
                "an object on each line, as `jq -c '.[]'` does."
            )
        end = 0
        while start := _VALUE_START.search(text, end):
            value, end = DECODER.raw_decode(text, start.start())
            yield from _unwrapped(value)


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"user": {"name": ...}}` has the column `user.name`."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _unwrapped(value: Any) -> list[Any]:
    match value:
        case list():
            return value
        case {"Records": list(records)}:
            return records
        case {"Events": list(events)}:  # From `aws cloudtrail lookup-events`.
            return list(map(_inner_event, events))
        case {"digestStartTime": _}:  # CloudTrail's signatures lie beside its logs.
            return []
    return [value]


def _inner_event(event: object) -> object:
    match event:
        case {"CloudTrailEvent": str(text)}:
            return DECODER.decode(text)
    return event


def _text(value: object) -> str:
    """A list is no id, name or time, so it counts as missing."""
    return value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else ""

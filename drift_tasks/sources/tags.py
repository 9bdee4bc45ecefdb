"""The start tags of well-formed XML, as arrays.

A Python call for each element costs expat three times its own work. So expat only checks the text,
and a compiled loop finds the tags in it.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes, Ints, text_array, to_arrow, to_numpy
from drift_tasks.log.compiled import kernel

type Bytes = NDArray[np.uint8]

_OPEN, _CLOSE, _SLASH, _BANG, _QUESTION, _DASH, _BRACKET, _END_BRACKET = b"<>/!?-[]"
_QUOTE, _APOSTROPHE, _EQUALS, _COLON, _SPACE = b"\"'=: "
_KEY, _VALUE = int.from_bytes(b"key"), int.from_bytes(b"value")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_ESCAPE = re.compile(r"&(\w+);|&#(\d+);|&#x(\w+);|\r\n|[\t\r\n]")


@dataclass(frozen=True)
class Tags:
    text: bytes
    starts: Codes
    depths: Codes
    """1 for the root."""
    names: Ints
    """Without a namespace prefix, packed into a number."""
    keys: Codes
    """Where each tag's attribute `key` starts and ends in the text. Empty if it has none."""
    values: Codes

    @classmethod
    def of(cls, text: bytes) -> Self:
        """The text may end anywhere. A tag that it cuts short is left out."""
        capacity = text.count(b"<")
        places, names = np.empty((capacity, 6), np.int32), np.empty(capacity, np.int64)
        n_tags = _find_tags(np.frombuffer(text, np.uint8), places, names)
        places = places[:n_tags]
        return cls(text, places[:, 0], places[:, 1], names[:n_tags], places[:, 2:4], places[:, 4:6])

    def named(self, name: bytes, depth: int) -> Bools:
        """For names of up to seven bytes."""
        found: Bools = (self.depths == depth) & (self.names == int.from_bytes(name))
        return found

    def texts(self, spans: Codes) -> pa.Array:
        """The unescaped text of spans, which must be in order."""
        offsets = np.append(spans.ravel(), np.int32(len(self.text)))
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.text)]
        with_gaps = pa.Array.from_buffers(pa.string(), spans.size, buffers)
        texts = with_gaps.take(to_arrow(np.arange(0, spans.size, 2)))
        data = bytes(texts.buffers()[2] or b"")
        if not any(character in data for character in b"&\t\r\n"):
            return texts
        coded = texts.dictionary_encode()
        unescaped = [_ESCAPE.sub(_unescape, text) for text in coded.dictionary.to_pylist()]
        return text_array(unescaped).take(coded.indices)

    def by_key(self, indices: Ints) -> dict[str, Ints]:
        """These tags, grouped by their attribute `key`."""
        coded = self.texts(self.keys[indices]).dictionary_encode()
        codes = to_numpy(coded.indices)
        groups = np.split(indices[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes)))
        return dict(zip(coded.dictionary.to_pylist(), groups, strict=False))


def _unescape(match: re.Match[str]) -> str:
    name, decimal, hexadecimal = match.groups()
    if decimal or hexadecimal:
        return chr(int(decimal) if decimal else int(hexadecimal, 16))
    return _ENTITIES.get(name, match[0]) if name else " "  # XML reads a line break in a value as a space.


@kernel
def _find_tags(text: Bytes, places: Codes, names: Ints) -> int:
    n_tags = depth = at = 0
    while at + 2 < len(text):
        if text[at] != _OPEN:
            at += 1
        elif text[at + 1] == _SLASH:
            depth -= 1
            at += 3
        elif text[at + 1] == _QUESTION:
            at = _find_end(text, at + 3, _QUESTION, 1)
        elif text[at + 1] == _BANG and text[at + 2] == _DASH:
            at = _find_end(text, at + 6, _DASH, 2)
        elif text[at + 1] == _BANG and text[at + 2] == _BRACKET:
            at = _find_end(text, at + 6, _END_BRACKET, 2)
        else:
            is_element = text[at + 1] != _BANG
            at = _read_tag(text, at, places, names, n_tags)
            if is_element and at < len(text):
                places[n_tags, 1] = depth + 1
                depth += text[at - 1] != _SLASH
                n_tags += 1
    return n_tags


@kernel
def _find_end(text: Bytes, at: int, mark: int, n_marks: int) -> int:
    """The `>` of the next `?>`, `-->` or `]]>`."""
    while at < len(text) and not (text[at] == _CLOSE and text[at - 1] == mark and text[at - n_marks] == mark):
        at += 1
    return at


@kernel
def _read_tag(text: Bytes, at: int, places: Codes, names: Ints, row: int) -> int:
    """Fill a tag's row, and return the position of its `>`."""
    for column in range(6):
        places[row, column] = at
    word = 0
    at += 1
    while at < len(text) and text[at] > _SPACE and text[at] != _CLOSE and text[at] != _SLASH:
        word = 0 if text[at] == _COLON else word << 8 | text[at]
        at += 1
    names[row], word = word, 0
    while at < len(text) and text[at] != _CLOSE:
        if text[at] == _QUOTE or text[at] == _APOSTROPHE:
            quote, first = text[at], at + 1
            at = first
            while at < len(text) and text[at] != quote:
                at += 1
            if word in (_KEY, _VALUE):
                column = 2 if word == _KEY else 4
                places[row, column], places[row, column + 1] = first, at
            word = 0
        elif text[at] > _SPACE and text[at] != _EQUALS:
            word = word << 8 | text[at]
        at += 1
    return at

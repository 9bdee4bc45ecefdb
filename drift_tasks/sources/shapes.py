"""A message's shape: its text, with a mask for each plain value. It depends on no other message."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Codes
from drift_tasks.log.compiled import kernel
from drift_tasks.sources.vectors import recoded, text_scalar

MASK = "<*>"
MARK = "\x01"
"""The mask as one character, while a text is worked on."""
PUNCTUATION = "=,;:()[]{}\"'<>|"
MAX_SHAPE_BYTES = 400

_LETTER, _SPACE, _PUNCTUATION, _OF_VALUE = range(4)
_KINDS = np.full(256, _LETTER, np.uint8)
_KINDS[: ord(" ") + 1] = _SPACE
_KINDS[list(PUNCTUATION.encode())] = _PUNCTUATION
_KINDS[list(b"0123456789/\\@")] = _OF_VALUE
_MARK, _BLANK = ord(MARK), ord(" ")

_BETWEEN = rf"[ \-{re.escape(PUNCTUATION)}]"
_CALENDAR = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_OCTET = rf"(?:[A-Fa-f]{{2}}\b|{MARK})"
_UNITS = r"[kKMGT]i?B|B|bytes?|[mnu]?s|(?:milli)?sec(?:ond)?s?|UTC|GMT|[A-Z]{1,2}[SD]T|[AP]M"
_HOST = r"(?:[a-z-]+\.){2,}[a-z]+\b(?![.(]\w)|[a-z-]+\.(?:com|net|org)\b(?!\.\w)"  # But no Java class.
_START = r"(?<![\w.-])"
# Each kind of value with a cheap sign of it, since a search for all of them in every text costs much more.
_VALUES = [
    (re.compile(sign).search, re.compile(value).sub)
    for sign, value in [
        ("<", rf"<[*{MARK}]>|<{MARK}"),
        (rf"{MARK} (?:{_UNITS})\b", rf"{MARK} (?:{_UNITS})\b"),
        (rf"{MARK}(?<=(?:{_CALENDAR}) {MARK})", rf"{_START}(?:(?:{_CALENDAR}),? )+{MARK}"),
        (r":(?:[A-Fa-f]{2}\b|(?<=\b[A-Fa-f]{2}:))", rf"{_START}{_OCTET}(?::{_OCTET})+"),
        (r" [(\[][)\]]", r"(?<= )(?:\(\)|\[\])"),
        ("for user ", r"(?<=for user )[\w.-]+"),
        ("null", rf"{_START}null\b"),
        ("ffff", rf"{_START}[a-f]{{8,}}\b"),
        (r"\.[a-z]", rf"{_START}(?:{_HOST})"),
        ("=(?:[,; ]|$)", r"(?<=\w=)(?=[,;]|$| [\w.]+=)"),
    ]
]
_RUN = re.compile(rf"{MARK}(?:{_BETWEEN}*{MARK})+[)\]}}\"']*")
_BRACKET = re.compile(r"""[()[\]{}"']""")
_OPENING = {")": "(", "]": "[", "}": "{", '"': '"', "'": "'"}


def shapes_of(messages: pa.Array) -> pa.DictionaryArray:
    """Null for a blank message.

    >>> shapes_of(pa.array(["Sent 12 KB to 10.0.0.7:22 (eth0), retry=no"])).to_pylist()
    ['Sent <*> to <*>, retry=no']
    """
    coded = without_numbers(messages).dictionary_encode()
    return recoded(coded, [_refined(text.decode(errors="ignore")) for text in coded.dictionary.to_pylist()])


def without_numbers(messages: pa.Array) -> pa.Array:
    """As bytes, with single spaces and with `MARK` for each word that holds a digit, a slash or `@`."""
    messages = messages.fill_null(text_scalar(""))
    offsets = np.frombuffer(messages.buffers()[1], np.int32, len(messages) + 1, 4 * messages.offset).copy()
    text = np.frombuffer(bytearray(messages.buffers()[2] or b""), np.uint8)
    _mask_in_place(text, offsets, _KINDS)
    return pa.Array.from_buffers(
        pa.binary(), len(messages), [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    )


def with_joined_marks(text: str) -> str:
    """A list of values, or a value with an optional part, is one value."""
    return _RUN.sub(_one_mark, text)


def _refined(text: str) -> str:
    for shows_sign, replace_values in _VALUES:
        if shows_sign(text):
            text = replace_values(MARK, text)
    return with_joined_marks(text).replace(MARK, MASK)


def _one_mark(run: re.Match[str]) -> str:
    """Keeps the brackets that close what opened before the run, and those that it leaves open."""
    unmatched: list[str] = []
    for character in _BRACKET.findall(run[0]):
        if unmatched and unmatched[-1] == _OPENING.get(character):
            unmatched.pop()
        else:
            unmatched.append(character)
    return MARK + "".join(unmatched)


@kernel
def _mask_in_place(text: NDArray[np.uint8], offsets: Codes, kinds: NDArray[np.uint8]) -> None:
    at, written = offsets[0], 0
    for row in range(len(offsets) - 1):
        end, first = offsets[row + 1], written
        offsets[row] = first
        while at < end:
            kind = kinds[text[at]]
            if kind == _PUNCTUATION:
                text[written] = text[at]
                written, at = written + 1, at + 1
            elif kind == _SPACE:
                if written > first and text[written - 1] != _BLANK:
                    text[written] = _BLANK
                    written += 1
                at += 1
            else:
                word, is_value = written, False
                while at < end and kinds[text[at]] != _SPACE and kinds[text[at]] != _PUNCTUATION:
                    is_value |= kinds[text[at]] == _OF_VALUE
                    text[written] = text[at]
                    written, at = written + 1, at + 1
                if is_value:
                    text[word], written = _MARK, word + 1
        written = min(written, first + MAX_SHAPE_BYTES)
        if written > first and text[written - 1] == _BLANK:
            written -= 1
    offsets[-1] = written

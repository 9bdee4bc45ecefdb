"""Small Arrow helpers that, unlike `pa.array` and Python scalars in compute calls, do not import pandas."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Floats, Ints, factorize, text_array, to_arrow, to_numpy

_NO_BREAK = "\u00a0\u2007\u202f"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"


def text_scalar(text: str) -> pa.Scalar:
    return text_array([text])[0]


def to_mask(flags: pa.Array) -> Bools:
    """Arrow booleans, with null as false."""
    if flags.null_count:
        flags = pc.and_kleene(flags, flags.is_valid())
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, bitorder="little")[flags.offset : flags.offset + len(flags)].view(np.bool_)


def from_mask(mask: Bools) -> pa.Array:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])


def null_where(values: pa.Array, mask: Bools) -> pa.Array:
    return pc.if_else(from_mask(mask), pa.nulls(1, values.type)[0], values) if mask.any() else values


def integers(values: pa.Array) -> Ints:
    """Integers, times or digits as int64, with 0 for null."""
    whole = values.cast(pa.int64())
    return to_numpy(whole.fill_null(to_arrow(np.zeros(1, np.int64))[0]) if whole.null_count else whole)


def floats(values: pa.Array) -> Floats:
    """Numbers or their text as float64, with NaN for null."""
    numbers = integers(values.cast(pa.float64(), safe=False).view(pa.int64())).view(np.float64)
    return np.where(to_mask(values.is_valid()), numbers, np.nan)


def matches(texts: pa.Array, pattern: str) -> Bools:
    return to_mask(pc.match_substring_regex(texts, pattern))


def equals(texts: pa.Array, text: str) -> Bools:
    return to_mask(pc.equal(texts, text_scalar(text)))


def replaced(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, replacement)


def or_else(texts: pa.Array, fallback: pa.Array | pa.Scalar) -> pa.Array:
    return pc.if_else(from_mask(is_blank(texts)), fallback, texts)


def is_blank(texts: pa.Array) -> Bools:
    """Null, empty or only white space."""
    blank = pc.or_(pc.utf8_is_space(texts), pc.invert(pc.binary_length(texts).cast(pa.bool_())))
    return ~to_mask(pc.invert(blank))


def blanks_as_null(texts: pa.Array) -> pa.Array:
    return null_where(texts, is_blank(texts))


def filled(values: pa.Array) -> pa.Array:
    """The values that are not blank, as text."""
    texts = as_text(values)
    return texts.filter(from_mask(~is_blank(texts)))


def unpadded(texts: pa.Array) -> pa.Array:
    """In files that people edit, or that have fixed widths, what surrounds a value is layout."""
    return pc.utf8_trim(texts, " \t\r\n\0\xa0")


def decoded(values: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(values.type):
        return without_views(values)
    return without_views(values.dictionary).take(values.indices)


def without_views(values: pa.Array) -> pa.Array:
    """Polars holds text as views, which few of Arrow's functions take."""
    return values.cast(pa.string()) if pa.types.is_string_view(values.type) else values


def as_text(values: pa.Array) -> pa.Array:
    """Any plain column as text. A whole float loses its `.0`, since pandas widens integers that have gaps."""
    values = decoded(values)
    if isinstance(values, pa.ExtensionArray) or pa.types.is_nested(values.type):
        texts = text_array([str(value) for value in values.to_pylist()])
        return null_where(texts, to_mask(values.is_null()))
    if pa.types.is_floating(values.type):
        numbers = floats(values)
        whole = (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))
        digits = to_arrow(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return null_where(pc.if_else(from_mask(whole), digits, values.cast(pa.string())), np.isnan(numbers))
    if pa.types.is_fixed_size_binary(values.type):
        return text_array([(value or b"").hex() for value in values.to_pylist()])
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:  # Bytes that are no text, such as a UUID's.
        return text_array([_spelled(value or b"") for value in values.to_pylist()])


def _spelled(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def has_byte(texts: pa.Array, low: int, high: int) -> bool:
    """Whether any value may hold a byte in this range. It takes a fraction of the time of a pattern."""
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    if len(texts):
        offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
        data = data[offsets[0] : offsets[-1]]
    return bool((data - np.uint8(low) <= high - low).any())


def plainly_spaced(texts: pa.Array) -> pa.Array:
    """Without the no-break spaces and invisible marks that web pages and spreadsheets put into text."""
    if not has_byte(texts, 0x80, 0xFF):
        return texts
    texts.validate(full=True)
    visible = replaced(texts, f"^[{_NO_BREAK}]+|[{_NO_BREAK}]+$|[{_INVISIBLE}]", "")
    return replaced(visible, f"[{_NO_BREAK}]", " ")


def as_names(values: pa.Array) -> pa.DictionaryArray:
    """A column of few distinct values as coded text, with null where it is blank."""
    if not pa.types.is_dictionary(values.type):
        values = (values if pa.types.is_integer(values.type) else as_text(values)).dictionary_encode()
    names, codes = as_text(values.dictionary), values.indices.cast(pa.int32())
    if has_byte(names, 0x80, 0xFF):
        # An accent is one character or two, depending on the system that typed it.
        spaced = plainly_spaced(names).to_pylist()
        names = text_array([unicodedata.normalize("NFC", name or "") for name in spaced])
    if (blank := is_blank(names)).any():
        codes, names = null_where(codes, blank[integers(codes)]), names.fill_null(text_scalar(""))
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)


def recoded(coded: pa.DictionaryArray, names: Sequence[str]) -> pa.DictionaryArray:
    """With another name for each entry of the dictionary. Equal ones merge, and blank ones are null."""
    distinct = text_array(names).dictionary_encode()
    return as_names(pa.DictionaryArray.from_arrays(distinct.indices.take(coded.indices), distinct.dictionary))


def joined_names(
    parts: Sequence[pa.DictionaryArray], mark: str, needs_first: bool = False
) -> pa.DictionaryArray:
    """Each row's names that are not blank, joined. Only the combinations that occur are spelled."""
    joined = parts[0]
    for part in parts[1:]:
        # Code 0 is for blanks.
        firsts, seconds = (["", *coded.dictionary.to_pylist()] for coded in (joined, part))
        first, second = ((integers(c.indices) + 1) * to_mask(c.is_valid()) for c in (joined, part))
        pairs, codes = factorize(first * len(seconds) + second * ((first > 0) | (not needs_first)))
        names = [
            mark.join(filter(None, (firsts[one], seconds[other])))
            for one, other in zip(*np.divmod(pairs, len(seconds)), strict=True)
        ]
        joined = recoded(pa.DictionaryArray.from_arrays(to_arrow(codes), text_array(names)), names)
    return joined

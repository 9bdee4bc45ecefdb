"""Small Arrow helpers that, unlike `pa.array` and Python scalars in compute calls, do not import pandas."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Ints, text_array, to_arrow, to_numpy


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


def floats(values: pa.Array) -> np.typing.NDArray[np.float64]:
    """Numbers or their text as float64, with NaN for null."""
    numbers = integers(values.cast(pa.float64(), safe=False).view(pa.int64())).view(np.float64)
    return np.where(to_mask(values.is_valid()), numbers, np.nan)


def matches(texts: pa.Array, pattern: str) -> Bools:
    return to_mask(pc.match_substring_regex(texts, pattern))


def is_blank(texts: pa.Array) -> Bools:
    """Null, empty or only white space."""
    blank = pc.or_(pc.utf8_is_space(texts), pc.invert(pc.binary_length(texts).cast(pa.bool_())))
    return ~to_mask(pc.invert(blank))


def filled(values: pa.Array) -> pa.Array:
    """The values that are not blank, as text."""
    texts = as_text(values)
    return texts.filter(from_mask(~is_blank(texts)))


def unpadded(texts: pa.Array) -> pa.Array:
    """In files that people edit, or that have fixed widths, what surrounds a value is layout."""
    return pc.utf8_trim(texts, " \t\r\n\0\xa0")


def decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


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
    return values.cast(pa.string())


def as_names(values: pa.Array) -> pa.DictionaryArray:
    """A column of few distinct values as coded text, with null where it is blank."""
    if not pa.types.is_dictionary(values.type):
        values = (values if pa.types.is_integer(values.type) else as_text(values)).dictionary_encode()
    names, codes = as_text(values.dictionary), values.indices.cast(pa.int32())
    if not to_mask(pc.string_is_ascii(names)).all():
        # An accent is one character or two, depending on the system that typed it.
        names = text_array([unicodedata.normalize("NFC", name or "") for name in names.to_pylist()])
    if (blank := is_blank(names)).any():
        codes, names = null_where(codes, blank[integers(codes)]), names.fill_null(text_scalar(""))
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)

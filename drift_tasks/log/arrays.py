"""Array types, and the bridge between NumPy and Arrow."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Codes = NDArray[np.int32]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]

_DTYPES = {
    pa.type_for_alias(name).id: np.dtype(name)
    for name in ("float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
HOUR = 3_600_000_000
DAY = 24 * HOUR


def to_arrow(values: NDArray[Any]) -> pa.Array:
    """View numbers as an Arrow array. Unlike `pa.array`, this does not import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def with_nulls(values: NDArray[Any], valid: Bools) -> pa.Array:
    """Numbers, with nulls where they are not valid."""
    buffers = [
        pa.py_buffer(np.packbits(valid, bitorder="little")),
        pa.py_buffer(np.ascontiguousarray(values)),
    ]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def text_array(texts: Sequence[str]) -> pa.Array:
    joined = "".join(texts)
    if joined.isascii():
        data, lengths = joined.encode(), map(len, texts)
    else:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
        data, lengths = b"".join(encoded), map(len, encoded)
    offsets = offsets_of(np.fromiter(lengths, np.int64, len(texts))).astype(np.int32)
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def reader_of(data: bytes) -> pa.BufferReader:
    """Arrow's threads abort an exiting interpreter if they still hold a Python object, so they get a copy."""
    copy = pa.BufferOutputStream()
    copy.write(data)
    return pa.BufferReader(copy.getvalue())


def to_numpy(values: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Copy Arrow numbers without nulls to a writable array, so kernels compile for one array type."""
    views = [view_of(chunk) for chunk in chunks_of(values) if len(chunk)]
    return np.concatenate(views) if views else np.empty(0, _DTYPES[values.type.id])


def filled_with(values: pa.Array, fill: float | NDArray[Any]) -> NDArray[Any]:
    """Like `to_numpy`, with `fill` for nulls."""
    numbers = to_numpy(values)
    if values.null_count:
        np.copyto(numbers, fill, where=to_numpy(values.is_null().cast(pa.uint8())).view(np.bool_))
    return numbers


def chunks_of(values: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return list(values.chunks) if isinstance(values, pa.ChunkedArray) else [values]


def view_of(values: pa.Array) -> NDArray[Any]:
    """Like `to_numpy`, but read-only and without a copy."""
    dtype = _DTYPES[values.type.id]
    view = np.frombuffer(values.buffers()[1], dtype, len(values), values.offset * dtype.itemsize)
    view.setflags(write=False)
    return view


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """The distinct values in order of first appearance, and each value's index among them."""
    encoded = to_arrow(values).dictionary_encode()
    return to_numpy(encoded.dictionary), to_numpy(encoded.indices)


def offsets_of(lengths: NDArray[Any]) -> Ints:
    """Where each of consecutive runs of these lengths starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def to_rows(table: pa.Table) -> list[dict[str, Any]]:
    """As `to_pylist`, which spends microseconds on each time. Times must be in microseconds and in UTC."""
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*map(_values, table.columns), strict=True)]


def _values(column: pa.ChunkedArray) -> list[Any]:
    if not pa.types.is_timestamp(column.type):
        return list(column.to_pylist())
    return [
        micros if micros is None else _EPOCH + micros * MICROSECOND
        for micros in column.cast(pa.int64()).to_pylist()
    ]


def to_micros(moment: datetime) -> int:
    """Times are held as microseconds since 1970 in UTC."""
    return (moment - _EPOCH) // MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + int(micros) * MICROSECOND

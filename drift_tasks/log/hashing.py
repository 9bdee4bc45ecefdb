"""Hashes that are the same in every process and on every machine."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Ints, chunks_of
from drift_tasks.log.compiled import kernel
from drift_tasks.log.ragged import Ragged


def hash_texts(texts: pa.Array | pa.ChunkedArray) -> Ints:
    hashes = [np.empty(0, np.int64)]
    for chunk in chunks_of(texts):
        _, offsets, data = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset).astype(np.int64)
        hashes.append(hash_rows(Ragged(np.frombuffer(data, np.uint8), bounds)))
    return np.concatenate(hashes)


def hash_rows(rows: Ragged) -> Ints:
    """A non-negative number per row."""
    data = rows.values.view(np.uint8)
    data.flags.writeable = False  # One signature, so one compilation.
    return _fnv1a(data, rows.offsets * rows.values.itemsize)


@kernel
def _fnv1a(data: NDArray[np.uint8], offsets: Ints) -> Ints:
    hashes = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for index in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(data[np.uint64(index)])) * np.uint64(0x100000001B3)
        # FNV's low bits depend only on the bytes' low bits, so the high ones are folded in.
        state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = (state ^ state >> np.uint64(32)) >> np.uint64(1)
    return hashes

"""Deals events out to buckets by the hashes of their case ids, keeping their order within each."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Ints, offsets_of, to_arrow, view_of
from drift_tasks.log.compiled import kernel
from drift_tasks.log.hashing import ByteRows, Octets, Words, hash_texts, words_of

type Buckets = NDArray[np.uint16]


def deal(events: pa.Table, n_buckets: int) -> list[pa.RecordBatch]:
    """A batch for each bucket. Besides `case`, the columns are numbers without nulls."""
    if n_buckets == 1:
        return list(events.combine_chunks().to_batches())
    batches = events.to_batches()
    ids = [ByteRows.of_texts(batch["case"]) for batch in batches]
    n_rows, n_bytes = np.zeros((2, n_buckets), np.int64)
    buckets = [
        _choose(hash_texts(batch["case"]), texts.offsets, n_rows, n_bytes)
        for batch, texts in zip(batches, ids, strict=True)
    ]
    row_starts = offsets_of(n_rows)
    columns = [
        _dealt_texts(ids, buckets, row_starts, offsets_of(n_bytes))
        if name == "case"
        else _dealt_numbers([view_of(batch[name]) for batch in batches], buckets, row_starts)
        for name in events.column_names
    ]
    dealt = pa.RecordBatch.from_arrays(columns, events.column_names)
    return list(map(dealt.slice, row_starts[:-1].tolist(), n_rows.tolist(), strict=True))


def _dealt_numbers(parts: list[NDArray[Any]], buckets: list[Buckets], starts: Ints) -> pa.Array:
    dealt, free = np.empty(starts[-1], parts[0].dtype), starts.copy()
    whole = f"i{dealt.itemsize}"
    for part, chosen in zip(parts, buckets, strict=True):
        _deal_numbers(part.view(whole), chosen, free, dealt.view(whole))
    return to_arrow(dealt)


def _dealt_texts(parts: list[ByteRows], buckets: list[Buckets], rows: Ints, starts: Ints) -> pa.Array:
    octets, ends = np.empty(starts[-1] + 16, np.uint8), np.zeros(rows[-1] + 1, np.int32)
    free = np.array([rows, starts])
    for part, chosen in zip(parts, buckets, strict=True):
        _deal_texts(*part, chosen, free, octets, words_of(octets), ends[1:])
    return pa.Array.from_buffers(pa.string(), int(rows[-1]), [None, pa.py_buffer(ends), pa.py_buffer(octets)])


@kernel
def _choose(hashes: Ints, offsets: Ints, n_rows: Ints, n_bytes: Ints) -> Buckets:
    """By the hashes' high bits, since grouping uses the low ones."""
    buckets = np.empty(len(hashes), np.uint16)
    for row in range(len(hashes)):
        buckets[row] = (hashes[row] >> 31) * len(n_rows) >> 32
        n_rows[buckets[row]] += 1
        n_bytes[buckets[row]] += offsets[row + 1] - offsets[row]
    return buckets


@kernel
def _deal_numbers(values: NDArray[Any], buckets: Buckets, free: Ints, dealt: NDArray[Any]) -> None:
    for row in range(len(values)):
        slot = free[buckets[row]]
        free[buckets[row]] = slot + 1
        dealt[np.uint64(slot)] = values[row]


@kernel
def _deal_texts(
    octets: Octets,
    words: Words,
    offsets: Ints,
    buckets: Buckets,
    free: Ints,
    to_octets: Octets,
    to_words: Words,
    ends: NDArray[np.int32],
) -> None:
    """`free` holds each bucket's next row and next byte."""
    for row in range(len(buckets)):
        at, size, bucket = offsets[row], offsets[row + 1] - offsets[row], buckets[row]
        slot, to = free[0, bucket], free[1, bucket]
        free[0, bucket], free[1, bucket] = slot + 1, to + size
        ends[np.uint64(slot)] = to + size
        if size < 8:
            for index in range(size):
                to_octets[np.uint64(to + index)] = octets[np.uint64(at + index)]
        else:
            step = 0
            while step < size:
                index = min(step, size - 8)
                to_words[np.uint64(to + index)] = words[np.uint64(at + index)]
                step += 8

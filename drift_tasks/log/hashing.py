"""Hashes that are the same in every process and on every machine."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Codes, Ints, chunks_of, to_arrow, to_numpy
from drift_tasks.log.compiled import kernel
from drift_tasks.log.ragged import Ragged

type Octets = NDArray[np.uint8]
type Words = NDArray[np.uint64]


class ByteRows(NamedTuple):
    """Texts as kernels take them, which read eight bytes at a time."""

    octets: Octets
    words: Words
    """The eight bytes from each byte on."""
    offsets: Ints

    @classmethod
    def of(cls, octets: Octets, offsets: Ints) -> Self:
        if len(octets) < 16:  # Fewer than two words would pass for contiguous, and compile again.
            octets = np.append(octets, np.zeros(16, np.uint8))
        octets = octets.view()
        octets.flags.writeable = False  # One signature, so one compilation.
        return cls(octets, words_of(octets), offsets)

    @classmethod
    def of_texts(cls, texts: pa.Array) -> Self:
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).astype(np.int64)
        return cls.of(np.frombuffer(data, np.uint8), bounds)


def words_of(octets: Octets) -> Words:
    return np.ndarray(len(octets) - 7, "<u8", octets, strides=(1,))


def hash_texts(texts: pa.Array | pa.ChunkedArray) -> Ints:
    hashes = [_hash(*ByteRows.of_texts(chunk)) for chunk in chunks_of(texts)]
    return hashes[0] if len(hashes) == 1 else np.concatenate([np.empty(0, np.int64), *hashes])


def hash_rows(rows: Ragged) -> Ints:
    """A non-negative number per row."""
    return _hash(*ByteRows.of(rows.values.view(np.uint8), rows.offsets * rows.values.itemsize))


def factorize_texts(texts: pa.Array) -> tuple[pa.Array, Codes]:
    """The distinct texts in order of first appearance, and each text's index among them."""
    rows = ByteRows.of_texts(texts)
    hashes = _hash(*rows)
    codes, firsts = np.empty(len(texts), np.int32), np.empty(len(texts), np.int64)
    # The small table stays in the cache, and suffices where a text comes four times on average.
    for n_bits in (len(texts).bit_length() - 1, len(texts).bit_length() + 1):
        if (n_distinct := _number(hashes, np.full(1 << max(n_bits, 4), -1, np.int32), codes, firsts)) >= 0:
            break
    distinct = texts.take(to_arrow(firsts[:n_distinct]))
    if _are_equal(*rows, *ByteRows.of_texts(distinct), codes):
        return distinct, codes
    encoded = texts.dictionary_encode()  # Two texts share a hash.
    return encoded.dictionary, to_numpy(encoded.indices)


@kernel
def _hash(octets: Octets, words: Words, offsets: Ints) -> Ints:
    """Each word is mixed in by the finalizer of SplitMix64. The last one may overlap the one before."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state = np.uint64(end - at + 1) * np.uint64(0x9E3779B97F4A7C15)
        is_short = end - at < 8
        while at < end:
            word = np.uint64(0)
            if is_short:
                for index in range(at, end):
                    word = word << np.uint64(8) | np.uint64(octets[np.uint64(index)])
            else:
                word = words[np.uint64(min(at, end - 8))]
            state ^= word
            state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
            at += 8
        hashes[row] = state >> np.uint64(1)
    return hashes


@kernel
def _number(hashes: Ints, slots: Codes, codes: Codes, firsts: Ints) -> int:
    """Returns how many are distinct, or -1 once they fill half of the slots."""
    mask, n_distinct = len(slots) - 1, 0
    known = np.empty(len(slots) // 2, np.int64)
    for row in range(len(hashes)):
        slot = hashes[row] & mask
        code = slots[np.uint64(slot)]
        while code >= 0 and known[np.uint64(code)] != hashes[row]:
            slot = (slot + 1) & mask
            code = slots[np.uint64(slot)]
        if code < 0:
            if n_distinct == len(known):
                return -1
            code = slots[slot] = n_distinct
            known[code], firsts[code] = hashes[row], row
            n_distinct += 1
        codes[row] = code
    return n_distinct


@kernel
def _are_equal(
    octets: Octets, words: Words, offsets: Ints, to_octets: Octets, to_words: Words, to: Ints, codes: Codes
) -> bool:
    """Whether each text is the one that its code names."""
    differences = np.uint64(0)
    for row in range(len(codes)):
        at, other = offsets[row], to[np.uint64(codes[row])]
        size = offsets[row + 1] - at
        if size != to[np.uint64(codes[row] + 1)] - other:
            return False
        if size < 8:
            for index in range(size):
                differences |= np.uint64(octets[at + index] ^ to_octets[other + index])
        else:
            step = 0
            while step < size:
                index = min(step, size - 8)
                differences |= words[np.uint64(at + index)] ^ to_words[np.uint64(other + index)]
                step += 8
    return bool(differences == 0)

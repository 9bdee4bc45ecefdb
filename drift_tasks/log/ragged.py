"""Rows of unequal length, the form of everything that a case has per event."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes, Ints, chunks_of, offsets_of, to_arrow, to_numpy


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows of unequal length laid end to end: row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: NDArray[Any]
    offsets: Ints

    @classmethod
    def from_arrow(cls, lists: pa.LargeListArray | pa.ChunkedArray) -> Ragged:
        chunks = [chunk for chunk in chunks_of(lists) if len(chunk)]
        values = pa.chunked_array([chunk.flatten() for chunk in chunks], lists.type.value_type)
        lengths = [np.diff(to_numpy(chunk.offsets)) for chunk in chunks]
        return cls(to_numpy(values), offsets_of(np.concatenate([np.empty(0, np.int64), *lengths])))

    @staticmethod
    def stacked(parts: Sequence[Ragged]) -> Ragged:
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged(np.concatenate([part.values for part in parts]), offsets_of(lengths))

    def to_arrow(self) -> pa.LargeListArray:
        return pa.LargeListArray.from_arrays(to_arrow(self.offsets), to_arrow(self.values))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> NDArray[Any]:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: NDArray[Any]) -> Ragged:
        return self.from_bytes(self._as_bytes().take(to_arrow(rows)), self.values.dtype)

    def between(self, start: int, end: int) -> Ragged:
        """A range of rows, which shares their values."""
        offsets = self.offsets[start : end + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def flat(self, start: int, end: int) -> NDArray[Any]:
        """The values of a range of rows."""
        return self.values[self.offsets[start] : self.offsets[end]]

    def heads(self, rows: NDArray[Any], lengths: Ints) -> Ragged:
        """The indices of the first `lengths` values of these rows."""
        offsets = offsets_of(lengths)
        return Ragged(np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets)

    def at(self, indices: Ragged) -> Ragged:
        """The values at these indices, in their rows."""
        return Ragged(self.values.take(indices.values), indices.offsets)

    def keep(self, wanted: Bools) -> Ragged:
        """The same rows, with only the wanted values."""
        return self if wanted.all() else Ragged(self.values[wanted], offsets_of(wanted)[self.offsets])

    def factorize(self) -> tuple[Ragged, Codes]:
        """The distinct rows in order of first appearance, and each row's index among them."""
        encoded = self.encoded()
        return self.from_bytes(encoded.dictionary, self.values.dtype), to_numpy(encoded.indices)

    def encoded(self) -> pa.DictionaryArray:
        """Each distinct row once, as bytes."""
        return self._as_bytes().dictionary_encode()

    @staticmethod
    def from_bytes(rows: pa.LargeBinaryArray, dtype: np.dtype[Any]) -> Ragged:
        """Shares their memory, so they must be no slice of a longer array."""
        _, offset_buffer, value_buffer = rows.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(rows) + 1) // dtype.itemsize
        return Ragged(np.frombuffer(value_buffer, dtype, offsets[-1]), offsets)

    def _as_bytes(self) -> pa.LargeBinaryArray:
        """Arrow hashes and copies a byte string whole, but a list only value by value."""
        buffers = [None, pa.py_buffer(self.offsets * self.values.itemsize), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)

"""Texts stand in a log as hashes, so that many distinct values cost no more than few.

Only the commonest of a stream get their names back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, filled_with, text_array, to_arrow, to_numpy
from drift_tasks.log.compiled import kernel
from drift_tasks.log.hashing import hash_texts

BLANK = -1
RARE = -2
"""The code of a value too rare to be kept by name."""
MAX_NAMES = 4096
RAREST_NAMED = 1 << 16
"""Among more than `MAX_NAMES` values, one that gets a name is more than one in this many."""

WORDINGS = pa.schema([("hash", pa.int64()), ("text", pa.string())])
_RECENT_SLOTS = 1 << 16


def hashes_of_names(names: Sequence[str]) -> Ints:
    return hash_texts(text_array(names))


def codes_among(hashes: Ints, known: Ints) -> Codes:
    """Each hash's index among the known ones, or else `BLANK` or `RARE`."""
    slots = np.full(8 << len(known).bit_length(), RARE, np.int32)
    return _look_up(np.require(hashes, requirements="W"), known, slots)


@dataclass
class TextHasher:
    """Hashes columns of text, and collects the text of each hash at least once."""

    _recent: Ints = field(default_factory=lambda: np.full(_RECENT_SLOTS, BLANK))
    _found: list[pa.RecordBatch] = field(default_factory=list)

    def __call__(self, column: pa.Array) -> Ints:
        if isinstance(column, pa.DictionaryArray):
            hashes: Ints = np.append(self(column.dictionary), BLANK)[filled_with(column.indices, -1)]
            return hashes
        hashes = hash_texts(column)
        if column.null_count:
            hashes[to_numpy(column.is_null().cast(pa.uint8())) > 0] = BLANK
        if len(new := np.flatnonzero(_are_new(hashes, self._recent))):
            self._found.append(pa.record_batch([to_arrow(hashes[new]), column.take(to_arrow(new))], WORDINGS))
        return hashes

    def collected(self) -> pa.Table:
        """Those met since the last call."""
        found, self._found = self._found, []
        return pa.Table.from_batches(found, WORDINGS)


@dataclass(frozen=True, eq=False)
class Wordings:
    """The text of each hash."""

    table: pa.Table

    @cached_property
    def _hashes(self) -> Ints:
        return to_numpy(self.table["hash"])

    def among(self, wanted: Ints) -> Wordings:
        """Only these, each once."""
        codes = codes_among(self._hashes, wanted)
        rows = np.flatnonzero(codes >= 0)
        return Wordings(self.table.take(to_arrow(rows[np.unique(codes[rows], return_index=True)[1]])))

    def of(self, wanted: Ints) -> dict[int, str]:
        found = self.among(wanted).table
        return dict(zip(found["hash"].to_pylist(), found["text"].to_pylist(), strict=True))


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """How often values occur in a part of a stream. Of very many, only those that could get a name.

    A value that is common in the whole is at least as common in some part, so none is overlooked.
    """

    hashes: Ints
    counts: Ints
    total: int
    is_complete: bool

    @classmethod
    def of(cls, values: Ints) -> ValueCounts:
        values = values[values != BLANK]
        # A count by the hashes' low bits stays in the cache, and is no less than any of its values' own.
        slots = values & (4 * RAREST_NAMED - 1) if len(values) > 4 * RAREST_NAMED else None
        if slots is not None and np.count_nonzero(bounds := np.bincount(slots)) > RAREST_NAMED:
            hashes, counts = _counted(values[(bounds * RAREST_NAMED > len(values))[slots]])
            is_common = counts * RAREST_NAMED > len(values)
            return cls(hashes[is_common], counts[is_common], len(values), False)
        return cls(*_counted(values), len(values), True)

    @classmethod
    def of_parts(cls, parts: Sequence[ValueCounts]) -> ValueCounts:
        """Where there are several and one is incomplete, the counts must then be made again."""
        if len(parts) == 1:
            return parts[0]
        hashes, codes = factorize(np.concatenate([part.hashes for part in parts]))
        counts = np.bincount(codes, np.concatenate([part.counts for part in parts])).astype(np.int64)
        return cls(hashes, counts, sum(part.total for part in parts), all(part.is_complete for part in parts))

    @property
    def names_all(self) -> bool:
        return self.is_complete and len(self.hashes) <= MAX_NAMES

    def commonest(self) -> Ints:
        if self.names_all:
            return self.hashes
        is_common = self.counts * RAREST_NAMED > self.total
        hashes, counts = self.hashes[is_common], self.counts[is_common]
        return hashes[np.lexsort((hashes, -counts))[:MAX_NAMES]]


def _counted(values: Ints) -> tuple[Ints, Ints]:
    hashes, codes = factorize(values)
    return hashes, np.bincount(codes)


@kernel
def _are_new(hashes: Ints, recent: Ints) -> Bools:
    """True at each hash's first appearance, and again if another has since taken its slot."""
    is_new = np.zeros(len(hashes), np.bool_)
    for index, value in enumerate(hashes):
        slot = value & (len(recent) - 1)
        if value != BLANK and recent[slot] != value:
            recent[slot], is_new[index] = value, True
    return is_new


@kernel
def _look_up(hashes: Ints, known: Ints, slots: Codes) -> Codes:
    mask = len(slots) - 1
    for code, value in enumerate(known):
        slot = value & mask
        while slots[slot] != RARE:
            slot = (slot + 1) & mask
        slots[slot] = code
    codes = np.empty(len(hashes), np.int32)
    for index, value in enumerate(hashes):
        slot = value & mask
        while slots[slot] != RARE and known[slots[slot]] != value:
            slot = (slot + 1) & mask
        codes[index] = BLANK if value == BLANK else slots[slot]
    return codes

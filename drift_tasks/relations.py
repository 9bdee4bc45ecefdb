"""The yes-or-no features of a variant: which activities it holds, and which directly follow each other."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.arrays import Codes, Ints
from drift_tasks.compiled import kernel
from drift_tasks.eventlog import EventLog, Ragged

EDGE = -1
"""As a source, the start of a case; as a target, its end."""
PRESENT = -2
"""As a target, says only that the source occurs in the case."""

_TARGET_BITS = 32


@dataclass(frozen=True, eq=False)
class Relations:
    keys: Ints
    """One number per relation, sorted. Keys agree between the slices of a stream."""
    of_variants: Ragged
    """Per variant, the indices in `keys` of its relations, each once."""

    def count(self, variant_counts: Ints) -> Ints:
        """How many cases show each relation."""
        weights = np.repeat(variant_counts, self.of_variants.lengths)
        return np.bincount(self.of_variants.values, weights, len(self.keys)).astype(np.int64)


def relations_of(log: EventLog) -> Relations:
    keys, indices, offsets = _scan(log.variants.values, log.variants.offsets)
    order = np.argsort(keys)
    rank = np.empty(len(keys), np.int32)
    rank[order] = np.arange(len(keys))
    return Relations(keys[order], Ragged(rank[indices], offsets))


def endpoints(keys: Ints) -> tuple[Ints, Ints]:
    """The source and target of each relation: activity codes, `EDGE` or `PRESENT`."""
    return (keys >> _TARGET_BITS) + PRESENT, (keys & (1 << _TARGET_BITS) - 1) + PRESENT


@kernel
def _key(source: int, target: int) -> int:
    return (source - PRESENT) << _TARGET_BITS | (target - PRESENT)


@kernel
def _slot(slots: Codes, keys: Ints, key: int) -> int:
    """Open addressing: the slot that holds the key's index, or the free one where it belongs."""
    mask = len(slots) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 36) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _scan(codes: Codes, offsets: Ints) -> tuple[Ints, Codes, Ints]:
    n_variants = len(offsets) - 1
    # Pages of these that are never written cost nothing.
    limit = 2 * len(codes) + n_variants
    keys, last_variant, indices = (
        np.empty(limit, np.int64),
        np.empty(limit, np.int32),
        np.empty(limit, np.int32),
    )
    index_offsets = np.zeros(n_variants + 1, np.int64)
    slots = np.full(1024, -1, np.int32)
    n_keys = n_indices = 0
    for variant in range(n_variants):
        start, end = offsets[variant], offsets[variant + 1]
        for step in range(2 * start, 2 * end + 1):
            event = step >> 1
            if step & 1:
                key = _key(codes[event], PRESENT)
            else:
                key = _key(codes[event - 1] if event > start else EDGE, codes[event] if event < end else EDGE)
            slot = _slot(slots, keys, key)
            index = slots[slot]
            if index < 0:
                index = slots[slot] = n_keys
                keys[index], last_variant[index] = key, -1
                n_keys += 1
                if 4 * n_keys > len(slots):
                    slots = np.full(4 * len(slots), -1, np.int32)
                    for known in range(n_keys):
                        slots[_slot(slots, keys, keys[known])] = known
            if last_variant[index] != variant:
                last_variant[index] = variant
                indices[n_indices] = index
                n_indices += 1
        index_offsets[variant + 1] = n_indices
    return keys[:n_keys], indices[:n_indices], index_offsets

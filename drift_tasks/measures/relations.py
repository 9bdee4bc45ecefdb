"""The yes-or-no features of a variant: which activities it holds, and which directly follow each other."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog, Ragged

EDGE = -1
"""As a source, the start of a case; as a target, its end."""
PRESENT = -2
"""As a target, says only that the source occurs in the case."""

_TARGET_BITS = 32
_TARGET_MASK = (1 << _TARGET_BITS) - 1
_FIRST_SLOTS = 512


@dataclass(frozen=True, eq=False)
class Relations:
    keys: Ints
    """One number per relation, sorted. Keys agree between the slices of a stream."""
    of_variants: Ragged
    """Per variant, the indices in `keys` of its relations, each once."""

    def count(self, variant_counts: Ints) -> Ints:
        """How many cases show each relation."""
        counts, shown = np.zeros(len(self.keys), np.int64), self.of_variants
        _add_up(shown.values, shown.offsets, variant_counts, counts)
        return counts

    def variants_with(self, chosen: Bools) -> Bools:
        """Which variants show any of the chosen relations."""
        found = np.zeros(len(self.of_variants), np.bool_)
        _find_any(self.of_variants.values, self.of_variants.offsets, chosen, found)
        return found


def relations_of(log: EventLog) -> Relations:
    keys, indices, offsets = _scan(log.variants.values, log.variants.offsets)
    order = keys.argsort()
    rank = np.empty(len(keys), np.int32)
    rank[order] = np.arange(len(keys))
    return Relations(keys[order], Ragged(rank.take(indices), offsets))


def endpoints(keys: Ints) -> tuple[Ints, Ints]:
    """The source and target of each relation: activity codes, `EDGE` or `PRESENT`."""
    return (keys >> _TARGET_BITS) + PRESENT, (keys & _TARGET_MASK) + PRESENT


@kernel
def _add_up(shown: Codes, offsets: Ints, weights: Ints, counts: Ints) -> None:
    for variant in range(len(weights)):
        weight = weights[variant]
        if weight:
            for index in range(offsets[variant], offsets[variant + 1]):
                counts[shown[index]] += weight


@kernel
def _find_any(shown: Codes, offsets: Ints, chosen: Bools, found: Bools) -> None:
    for variant in range(len(found)):
        for index in range(offsets[variant], offsets[variant + 1]):
            if chosen[shown[index]]:
                found[variant] = True
                break


@kernel
def _scan(codes: Codes, offsets: Ints) -> tuple[Ints, Codes, Ints]:
    n_variants = len(offsets) - 1
    limit = 2 * len(codes) + n_variants + 1  # Pages that are never written cost nothing.
    keys, indices = np.empty(limit, np.int64), np.empty(limit, np.int32)
    index_offsets = np.zeros(n_variants + 1, np.int64)
    table = np.full((_FIRST_SLOTS, 2), -1, np.int64)
    variant = n_keys = 0
    while True:
        variant, n_keys = _scan_until_crowded(
            codes, offsets, variant, n_keys, table, keys, indices, index_offsets
        )
        if variant == n_variants:
            return keys[:n_keys], indices[: index_offsets[n_variants]], index_offsets
        table = np.full((4 * len(table), 2), -1, np.int64)
        for index in range(n_keys):
            slot = _slot(table, keys[index])
            table[slot, 0], table[slot, 1] = keys[index], index


@kernel
def _scan_until_crowded(
    codes: Codes, offsets: Ints, first: int, n_keys: int, table: Ints, keys: Ints, indices: Codes, ends: Ints
) -> tuple[int, int]:
    """Returns the variant at which to go on in a larger table, which the hot loop thus never replaces.

    A slot holds a key, and then the last variant that showed it, plus one, above the key's index.
    """
    for variant in range(first, len(offsets) - 1):
        start, end, n_indices = offsets[variant], offsets[variant + 1], ends[variant]
        stamp, source = (variant + 1) << _TARGET_BITS, EDGE
        for step in range(2 * start, 2 * end + 1):
            event = step >> 1
            target = PRESENT if step & 1 else codes[event] if event < end else EDGE
            key = (source - PRESENT) << _TARGET_BITS | (target - PRESENT)
            source = source if step & 1 else target
            slot = _slot(table, key)
            if table[slot, 0] < 0:
                if 4 * n_keys > len(table):
                    return variant, n_keys
                table[slot, 0], table[slot, 1], keys[n_keys] = key, n_keys, key
                n_keys += 1
            # Written either way and kept if new, since a branch here could not be predicted.
            indices[n_indices] = index = table[slot, 1] & _TARGET_MASK
            n_indices += table[slot, 1] < stamp
            table[slot, 1] = stamp | index
        ends[variant + 1] = n_indices
    return len(offsets) - 1, n_keys


@kernel
def _slot(table: Ints, key: int) -> int:
    """Open addressing: the slot that holds the key, or the free one where it belongs."""
    mask = len(table) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 36) & mask
    while table[slot, 0] != key and table[slot, 0] >= 0:
        slot = (slot + 1) & mask
    return slot

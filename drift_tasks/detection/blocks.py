"""The pass over the cases: how many show each relation, per block of neighbouring cases."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Cases, EventLog, Span, cases_holding
from drift_tasks.measures.relations import relations_of
from drift_tasks.statistics.counts import Counts, columns_of

_SMALLEST_BLOCK = 4
_MAX_BLOCKS = 2048
_MAX_RELATIONS = 4096
"""With `_MAX_BLOCKS`, bounds the table at 32 MB. Past it the rarest relations are left out."""
_TASK_CASES = 1 << 17
_TASK_EVENTS = 2_000_000


class BlockTimes(NamedTuple):
    """The times of each block, in microseconds."""

    first_start: Floats
    last_start: Floats
    first_end: Floats
    last_end: Floats
    total_duration: Floats
    n_pending: Floats


@dataclass(frozen=True, eq=False)
class Blocks:
    edges: Ints
    """The first position of each block, and the number of cases."""
    counts: Counts
    clock: BlockTimes | None

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def last_time(self) -> int | None:
        return None if self.clock is None else int(self.clock.last_end.max())


class _Part(NamedTuple):
    keys: Ints
    counts: Codes
    times: Floats
    """The fields of `BlockTimes`, or no rows."""


def count_blocks(cases: Cases, pending_since: int | None) -> Blocks:
    n_cases = len(cases)
    size = max(_SMALLEST_BLOCK, -(-n_cases // _MAX_BLOCKS))
    spans = tasks(cases, Span(0, n_cases), size)
    count = partial(_count_part, size=size, pending_since=pending_since)
    parts = cases.map(count, spans)
    keys, counts, times = parts[0]
    if len(parts) > 1:
        keys = _commonest_anywhere(parts)
        # A full part may have left out relations that are common in another.
        full = [index for index, part in enumerate(parts) if len(part.keys) == _MAX_RELATIONS]
        recounted = cases.map(partial(count, keys=keys), [spans[index] for index in full]) if full else []
        for index, part in zip(full, recounted, strict=True):
            parts[index] = part
        counts = np.concatenate([_aligned(part, keys) for part in parts])
        times = np.concatenate([part.times for part in parts], axis=1)
    edges = np.arange(0, n_cases + size, size)
    edges[-1] = n_cases
    return Blocks(
        edges, Counts(keys, counts, edges[1:] - edges[:-1]), BlockTimes(*times) if times.size else None
    )


def tasks(cases: Cases, span: Span, block: int = 1) -> list[Span]:
    """Pieces of whole blocks that fit a worker, the same however the stream is stored."""
    size = block * max(1, min(_TASK_CASES, cases_holding(cases, _TASK_EVENTS)) // block)
    return [Span(start, min(start + size, span.end)) for start in range(span.start, span.end, size)]


def _count_part(log: EventLog, size: int, pending_since: int | None, keys: Ints | None = None) -> _Part:
    relations = relations_of(log)
    if keys is None:
        keys = relations.keys
        if len(keys) > _MAX_RELATIONS:
            keys = _commonest(keys, relations.count(log.variant_counts))
    columns = np.arange(len(keys)) if keys is relations.keys else columns_of(relations.keys, keys)
    n_blocks, shown = -(-len(log) // size), relations.of_variants
    counts, times = np.zeros((n_blocks, len(keys)), np.int32), np.zeros((0, n_blocks))
    _tally(log.case_variants, shown.values, shown.offsets, columns, size, counts)
    if log.start_times is not None and log.end_times is not None:
        times = _block_times(log.start_times, log.end_times, log.pending(pending_since), size)
    return _Part(keys, counts, times)


@kernel
def _tally(variants: Codes, shown: Codes, offsets: Ints, columns: Ints, size: int, counts: Codes) -> None:
    for case in range(len(variants)):
        block = counts[case // size]
        for index in range(offsets[variants[case]], offsets[variants[case] + 1]):
            column = columns[shown[index]]
            if column < len(block):
                block[column] += 1


@kernel
def _block_times(starts: Ints, ends: Ints, is_pending: Bools, size: int) -> Floats:
    times = np.empty((6, -(-len(starts) // size)))
    for block in range(times.shape[1]):
        first = block * size
        first_start = last_start = starts[first]
        first_end = last_end = ends[first]
        total = n_pending = 0.0
        for case in range(first, min(first + size, len(starts))):
            first_start, last_start = min(first_start, starts[case]), max(last_start, starts[case])
            first_end, last_end = min(first_end, ends[case]), max(last_end, ends[case])
            total, n_pending = total + (ends[case] - starts[case]), n_pending + is_pending[case]
        times[0, block], times[1, block], times[2, block] = first_start, last_start, first_end
        times[3, block], times[4, block], times[5, block] = last_end, total, n_pending
    return times


def _commonest(keys: Ints, totals: Ints) -> Ints:
    return keys[np.sort(np.argsort(-totals, kind="stable")[:_MAX_RELATIONS])]


def _commonest_anywhere(parts: list[_Part]) -> Ints:
    keys, indices = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
    peaks = np.zeros(len(keys), np.int64)
    np.maximum.at(peaks, indices, np.concatenate([part.counts.sum(axis=0) for part in parts]))
    return _commonest(keys, peaks)


def _aligned(part: _Part, keys: Ints) -> Codes:
    counts = np.zeros((len(part.counts), len(keys) + 1), np.int32)
    counts[:, columns_of(part.keys, keys)] = part.counts
    return counts[:, :-1]

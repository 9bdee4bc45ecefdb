"""The pass over the cases: how many show each relation, per block of neighbouring cases."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from drift_tasks.log.arrays import Codes, Floats, Ints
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


@dataclass(frozen=True, eq=False)
class BlockTimes:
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


@dataclass(frozen=True, eq=False)
class _Part:
    keys: Ints
    counts: Codes
    times: Floats | None


def count_blocks(cases: Cases, pending_since: int | None) -> Blocks:
    size = max(_SMALLEST_BLOCK, -(-len(cases) // _MAX_BLOCKS))
    spans = tasks(cases, Span(0, len(cases)), size)
    count = partial(_count_part, size=size, pending_since=pending_since)
    parts = cases.map(count, spans)
    keys, counts = parts[0].keys, parts[0].counts
    if len(parts) > 1:
        keys = _commonest_anywhere(parts)
        # A full part may have left out relations that are common in another.
        full = [index for index, part in enumerate(parts) if len(part.keys) == _MAX_RELATIONS]
        recounted = cases.map(partial(count, keys=keys), [spans[index] for index in full]) if full else []
        for index, part in zip(full, recounted, strict=True):
            parts[index] = part
        counts = np.concatenate([_aligned(part, keys) for part in parts])
    times = [part.times for part in parts if part.times is not None]
    edges = np.append(np.arange(0, len(cases), size), len(cases))
    return Blocks(
        edges,
        Counts(keys, counts, np.diff(edges).astype(np.int32)[:, None]),
        BlockTimes(*np.concatenate(times, axis=1)) if times else None,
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
    counts = np.zeros((-(-len(log) // size), len(keys) + 1), np.int32)
    shown = relations.of_variants
    _tally(log.case_variants, shown.values, shown.offsets, columns_of(relations.keys, keys), size, counts)
    return _Part(keys, counts[:, :-1].copy(), _block_times(log, size, pending_since))


@kernel
def _tally(variants: Codes, shown: Codes, offsets: Ints, columns: Ints, size: int, counts: Codes) -> None:
    for case in range(len(variants)):
        block = counts[case // size]
        for index in range(offsets[variants[case]], offsets[variants[case] + 1]):
            block[columns[shown[index]]] += 1


def _block_times(log: EventLog, size: int, pending_since: int | None) -> Floats | None:
    starts, ends = log.start_times, log.end_times
    if starts is None or ends is None:
        return None
    firsts = np.arange(0, len(log), size)
    extremes = [pick.reduceat(times, firsts) for times in (starts, ends) for pick in (np.minimum, np.maximum)]
    sums = [np.add.reduceat(v, firsts, dtype=float) for v in (ends - starts, log.pending(pending_since))]
    return np.array(extremes + sums, float)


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

"""Counts per pair of activities. They add up over partitions, like those per activity."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Codes, Ints
from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.compiled import kernel
from drift_tasks.mining.activity_counts import indices_of
from drift_tasks.mining.cohort import Cohort

MAX_PAIRED_ACTIVITIES = 5_000

_NONE = -1
# Indices into `PairCounts`, whose first two are `_add_orders`'s, and the rows of the queue.
_CHAIN_RESPONSE, _CHAIN_PRECEDENCE, _SURROUND, _CHAIN_SUCCESSION, _ONLY_OPENS = range(2, 7)
_ACTIVITY, _LAST, _STOP, _WEIGHT, _SAME_ACTIVITY = range(5)
_QUEUED = 2**16


class PairCounts(NamedTuple):
    """Numbers of cases that hold both the row's activity A and the column's activity B."""

    ends_first: Codes
    """The first A is before the first B, and the last A before the last B."""
    ends_last: Codes
    """The first A is before the first B, and the last A after the last B."""
    chain_response: Codes
    """Every A is directly followed by B."""
    chain_precedence: Codes
    """Some A is not the first event, and every such A directly follows B."""
    surround: Codes
    chain_succession: Codes
    only_opens: Codes
    """The only A is the first event. The diagonal counts such cases whatever else they hold."""


def count_pairs(cohort: Cohort, codes: Codes, members: Sequence[int] = (0,)) -> PairCounts:
    """For all pairs of the given activities. A row of codes per member gives a matrix per member."""
    width = codes.shape[-1]
    if width > MAX_PAIRED_ACTIVITIES:
        raise InputError(
            f"Rules would pair {width:,} activities, and the limit is {MAX_PAIRED_ACTIVITIES:,}. "
            "Raise the support, or if the activities are free text, map them to event types first."
        )
    size = 4 * len(PairCounts._fields) * codes.size * width
    tables = cohort.total(partial(_pairs_of, codes, np.array(members)), _add_in_place, size)
    return PairCounts(*(counts.reshape(*codes.shape, width) for counts in tables.swapaxes(0, 1)))


def count_excess(cohort: Cohort, codes: Codes) -> Codes:
    """Per pair, the most by which a case's occurrences of A exceed those of B; at least 0."""
    return cohort.total(partial(_excess_of, codes), np.maximum, 4 * len(codes) ** 2)


def _add_in_place(total: Codes, more: Codes) -> Codes:
    """What came from a worker may be read-only."""
    return np.add(total, more, out=total if total.flags.writeable else None)


def _pairs_of(codes: Codes, members: Ints, batch: StreamBatch) -> Codes:
    log, bounds, width = batch.log, batch.variant_bounds, codes.shape[-1]
    tables = np.zeros((len(members), len(PairCounts._fields), width, width), np.int32)
    traces = log.variants.values, log.variants.offsets, log.variant_counts
    _scan_members(traces, bounds[members], bounds[members + 1], indices_of(codes, log), tables)
    return tables


@kernel
def _scan_members(
    traces: tuple[Codes, Ints, Ints], starts: Ints, ends: Ints, indices: Codes, tables: Codes
) -> None:
    """Each table counts a range of variants."""
    codes, offsets, weights = traces
    for member in range(len(tables)):
        start, end = starts[member], ends[member]
        _scan_pairs(codes, offsets[start : end + 1], weights[start:end], indices, tables[member])


@kernel
def _scan_pairs(codes: Codes, offsets: Ints, weights: Ints, indices: Codes, table: Codes) -> None:
    """Each variant queues an entry per activity, in order of first occurrence.

    `other` stands for any activity that is not paired, and for a neighbour that is not always the same.
    """
    other = table.shape[1]
    last = np.full(other + 1, _NONE, np.int32)
    successor, predecessor = np.zeros(other + 1, np.int32), np.zeros(other + 1, np.int32)
    queue = np.zeros((5, min(offsets[-1] - offsets[0], _QUEUED) + other + 1), np.int32)
    present, used = queue[_ACTIVITY], 0
    for variant in range(len(weights)):
        trace, weight = codes[offsets[variant] : offsets[variant + 1]], weights[variant]
        start, before = used, _NONE
        for event in range(len(trace)):
            a = indices[trace[event]]
            after = indices[trace[event + 1]] if event + 1 < len(trace) else other
            if last[a] == _NONE:
                present[used] = a
                used += a != other
                successor[a], predecessor[a] = after, before
            else:
                successor[a] = after if successor[a] == after else other
                predecessor[a] = before if predecessor[a] == before or predecessor[a] == _NONE else other
            last[a], before = event, a
        for entry in range(start, used):
            a = present[entry]
            queue[_LAST, entry], queue[_STOP, entry], queue[_WEIGHT, entry] = last[a], used, weight
            _add_chains(table, a, successor[a], predecessor, weight)
            if predecessor[a] == _NONE:
                for b in present[start:used]:
                    table[_ONLY_OPENS, a, b] += weight
            last[a] = _NONE
        if used > _QUEUED or variant == len(weights) - 1:
            _add_orders(table, queue, used)
            used = 0


@kernel
def _add_orders(table: Codes, queue: Codes, used: int) -> None:
    """Pair each entry with its variant's later ones. Going by activity keeps the table's row in the cache."""
    present, lasts = queue[_ACTIVITY], queue[_LAST]
    latest = np.full(table.shape[1], _NONE, np.int32)
    for entry in range(used):
        queue[_SAME_ACTIVITY, entry], latest[present[entry]] = latest[present[entry]], entry
    for a in range(len(latest)):
        entry = latest[a]
        while entry != _NONE:
            last, weight = lasts[entry], queue[_WEIGHT, entry]
            for later in range(np.uint64(entry + 1), np.uint64(queue[_STOP, entry])):
                table[np.uint32(lasts[later] < last), a, np.uint32(present[later])] += weight
            entry = queue[_SAME_ACTIVITY, entry]


@kernel
def _add_chains(table: Codes, a: int, after: int, predecessor: Codes, weight: int) -> None:
    other, before = table.shape[1], predecessor[a]
    if before != other and before != _NONE:
        table[_CHAIN_PRECEDENCE, a, before] += weight
    if after != other:
        table[_CHAIN_RESPONSE, a, after] += weight
        table[_SURROUND, a, after] += weight * (after == before if before != _NONE else True)
        table[_CHAIN_SUCCESSION, a, after] += weight * (predecessor[after] == a)


def _excess_of(codes: Codes, batch: StreamBatch) -> Codes:
    log, excess = batch.log, np.zeros((len(codes), len(codes)), np.int32)
    _scan_excess(log.variants.values, log.variants.offsets, indices_of(codes, log), excess)
    return excess


@kernel
def _scan_excess(codes: Codes, offsets: Ints, indices: Codes, excess: Codes) -> None:
    n = len(excess)
    occurrences = np.zeros(n + 1, np.int32)
    for variant in range(len(offsets) - 1):
        for code in codes[offsets[variant] : offsets[variant + 1]]:
            occurrences[indices[code]] += 1
        for a in range(n):
            of_a = occurrences[a]
            if of_a:
                for b in range(n):
                    excess[a, b] = max(excess[a, b], np.int32(of_a - occurrences[b]))
        for a in range(n + 1):
            occurrences[a] = 0

"""Sorts events by case, and within each case by time."""

import numpy as np

from drift_tasks.log.arrays import Codes, Ints, offsets_of
from drift_tasks.log.compiled import kernel

_LONGEST_IN_KERNEL = 256


def sort_events(case_codes: Codes, times: Ints, tie_breaker: Ints) -> tuple[Ints, Ints, Ints]:
    """The events' indices in order, their times in that order, and where each case starts.

    Equal times are ordered by `tie_breaker`, unless it is empty, and then as they came.
    """
    offsets = offsets_of(np.bincount(case_codes))
    order, times = _place_in_cases(case_codes, times, offsets)
    for case in np.flatnonzero(_sort_short_cases(offsets, tie_breaker, order, times)):
        events = slice(offsets[case], offsets[case + 1])
        own = order[events]
        by_time = order_by(times[events], *([own, tie_breaker[own]] if len(tie_breaker) else [own]))
        order[events], times[events] = own[by_time], times[events][by_time]
    return order, times, offsets


def order_by(keys: Ints, *ties: Ints) -> Ints:
    """As `np.lexsort([*ties, keys])`. A sort by one column is several times as fast, and most keys differ."""
    order = np.argsort(keys)
    is_tied = np.zeros(len(order), np.bool_)
    repeated = np.flatnonzero(np.diff(keys[order]) == 0)
    is_tied[repeated] = is_tied[repeated + 1] = True
    tied = order[is_tied]
    order[is_tied] = tied[np.lexsort([column[tied] for column in (*ties, keys)])]
    return order


@kernel
def _place_in_cases(case_codes: Codes, times: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    free, order, placed = offsets.copy(), np.empty_like(times), np.empty_like(times)
    for event in range(len(case_codes)):
        case = np.uint32(case_codes[event])
        slot = np.uint64(free[case])
        free[case] += 1
        order[slot], placed[slot] = event, times[event]
    return order, placed


@kernel
def _sort_short_cases(offsets: Ints, tie_breaker: Ints, order: Ints, times: Ints) -> Codes:
    """Marks the long cases that are yet to be sorted.

    An event's place is the number of earlier ones. Counting them has no branch that could be mispredicted.
    """
    is_left = np.zeros(len(offsets) - 1, np.int32)
    own_times = np.empty(_LONGEST_IN_KERNEL + 8, np.int64)
    own_order, n_placed = own_times.copy(), own_times.copy()
    for case in range(len(offsets) - 1):
        first, size = offsets[case], offsets[case + 1] - offsets[case]
        is_unsorted = has_ties = False
        for event in range(np.uint64(first + 1), np.uint64(first + size)):
            is_unsorted |= times[event - np.uint64(1)] > times[event]
            has_ties |= times[event - np.uint64(1)] == times[event]
        if not is_unsorted and not (has_ties and len(tie_breaker) > 0):
            continue
        if size > _LONGEST_IN_KERNEL:
            is_left[case] = 1
            continue
        for index in range(np.uint64(size)):
            at = np.uint64(first) + index
            own_times[index], own_order[index], n_placed[index] = times[at], order[at], 0
        for index in range(np.uint64(size)):
            time, rank = own_times[index], 0
            for other in range(np.uint64(size)):
                rank += own_times[other] < time
            slot = first + rank + n_placed[np.uint64(rank)]
            n_placed[np.uint64(rank)] += 1
            times[np.uint64(slot)] = time
            while (
                slot > first + rank
                and len(tie_breaker) > 0
                and tie_breaker[order[slot - 1]] > tie_breaker[own_order[index]]
            ):
                order[slot] = order[slot - 1]
                slot -= 1
            order[np.uint64(slot)] = own_order[index]
    return is_left

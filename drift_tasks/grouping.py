"""Bring each case's events together, and put the cases in order.

Events are a table of `case`, `activity` (codes), `row` (source order), and perhaps `stream` (codes), `time`
and `sequence`. Cases are a table of `stream`, `key` and `tie` (their order), `case_id`, `trace`, and perhaps
`start`, `end` and `event_times`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.arrays import MICROSECOND, Codes, Ints, factorize, offsets_of, to_arrow, to_numpy
from drift_tasks.compiled import kernel
from drift_tasks.eventlog import EventLog, Ragged, Span
from drift_tasks.hashing import hash_texts
from drift_tasks.settings import ReadSettings

NO_ACTIVITY = -1
"""Stands in for the events of a case that has none."""
ORDER_COLUMNS = ("stream", "key", "tie")

_LONGEST_INSERTION_SORT = 128


class Repeats(NamedTuple):
    """Events at the same moment as an earlier one of their case: with its activity, and with another."""

    duplicates: int = 0
    ties: int = 0


@dataclass(frozen=True)
class Grouping:
    settings: ReadSettings
    source_is_ordered: bool
    started_since: int | None = None
    keep_event_times: bool = False

    def cases_of(self, events: pa.Table) -> tuple[pa.Table, Repeats]:
        """The cases in order. `events` must hold all events of each, in source order."""
        streams = to_numpy(events["stream"]) if "stream" in events.column_names else None
        case_codes = _encode_cases(events["case"], streams)
        activities = to_numpy(events["activity"])
        has_times = "time" in events.column_names
        times = to_numpy(events["time"]) if has_times else np.zeros(len(events), np.int64)
        sequence = to_numpy(events["sequence"]) if "sequence" in events.column_names else None
        order, offsets = _sort_events(case_codes, times, self._tie_breaker(sequence, activities))
        activities = activities[order]

        gap = self.settings.session_gap
        if gap is not None:
            offsets = np.union1d(offsets, np.flatnonzero(np.diff(times) > gap // MICROSECOND) + 1)
        first_events = order[offsets[:-1]]
        starts, ends = times[offsets[:-1]], times[offsets[1:] - 1]
        case_ids = events["case"].take(to_arrow(first_events))
        if gap is not None:
            case_ids = _session_ids(case_ids, starts)

        if has_times and self.settings.order != "file":
            keys = starts if self.settings.order == "start" else ends
        elif self.source_is_ordered or sequence is None:
            keys = np.zeros_like(starts) if self.source_is_ordered else starts
        else:
            keys = sequence[first_events]
        if self.source_is_ordered:
            ties = to_numpy(events["row"])[np.minimum.reduceat(order, offsets[:-1])]
        else:
            ties = hash_texts(case_ids)

        real = activities != NO_ACTIVITY
        columns = {
            "stream": to_arrow(np.zeros(len(starts), np.int32) if streams is None else streams[first_events]),
            "key": to_arrow(keys),
            "tie": to_arrow(ties),
            "case_id": case_ids,
            "trace": Ragged(activities, offsets).keep(real).to_arrow(),
        }
        if has_times:
            columns |= {"start": to_arrow(starts), "end": to_arrow(ends)}
        if has_times and self.keep_event_times:
            columns["event_times"] = Ragged(times, offsets).keep(real).to_arrow()
        kept = (
            np.arange(len(starts))
            if self.started_since is None
            else np.flatnonzero(starts >= self.started_since)
        )
        repeats = Repeats()
        if has_times:
            repeats = Repeats(*_count_repeats(activities, times, _or_none(sequence, order), offsets, kept))
        return sort_cases(pa.table(columns), kept), repeats

    def _tie_breaker(self, sequence: Ints | None, activities: Codes) -> Ints:
        """What orders the events of a case at equal times, before source order. Empty if nothing does."""
        if self.source_is_ordered:
            return np.empty(0, np.int64) if sequence is None else sequence
        # Activity codes follow their names' order.
        ranks = np.zeros(1, np.int64) if sequence is None else np.unique_inverse(sequence).inverse_indices
        return (ranks << 32) + activities


def sort_cases(cases: pa.Table, rows: Ints | None = None) -> pa.Table:
    """These rows, or all, by stream and position."""
    rows = np.arange(len(cases)) if rows is None else rows
    streams, keys, ties = (to_numpy(cases[name])[rows] for name in ORDER_COLUMNS)
    return cases.take(to_arrow(rows[np.lexsort((ties, keys, streams))]))


def stream_spans(cases: pa.Table) -> dict[int, Span]:
    """The rows of each stream among sorted cases."""
    streams = to_numpy(cases["stream"])
    bounds = np.flatnonzero(np.diff(streams, prepend=-1, append=-1)).tolist()
    return {int(streams[start]): Span(start, end) for start, end in pairwise(bounds)}


def to_log(cases: pa.Table, activities: tuple[str, ...]) -> EventLog:
    """The ordered cases of one stream, whose traces hold indices into `activities`."""

    def whole(name: str) -> pa.Array:
        column = cases[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    names = cases.column_names
    return EventLog(
        activities,
        *Ragged.from_arrow(whole("trace")).factorize(),
        whole("case_id"),
        to_numpy(cases["start"]) if "start" in names else None,
        to_numpy(cases["end"]) if "end" in names else None,
        Ragged.from_arrow(whole("event_times")) if "event_times" in names else None,
    )


def _encode_cases(ids: pa.ChunkedArray, streams: Codes | None) -> Codes:
    """Number the cases. One id in two streams names two cases."""
    codes = np.concatenate([to_numpy(chunk.indices) for chunk in ids.dictionary_encode().chunks])
    return codes if streams is None else factorize(streams.astype(np.int64) << 32 | codes)[1]


def _session_ids(keys: pa.ChunkedArray, starts: Ints) -> pa.ChunkedArray:
    """A session is named by its first event's time, which later nights do not change."""
    import pyarrow.compute as pc

    moments = pc.strftime(to_arrow(starts).cast(pa.timestamp("us")), "%Y-%m-%dT%H:%M:%SZ")
    return pc.binary_join_element_wise(keys, pc.replace_substring(moments, ".000000", ""), "@")


def _or_none(values: Ints | None, order: Ints) -> Ints:
    return np.empty(0, np.int64) if values is None else values[order]


def _sort_events(case_codes: Codes, times: Ints, tie_breaker: Ints) -> tuple[Ints, Ints]:
    """The events' indices by case and time, and where each case starts. `times` is reordered to match."""
    offsets = offsets_of(np.bincount(case_codes))
    order, unsorted = np.empty(len(times), np.int64), times.copy()
    _insert_into_cases(case_codes, unsorted, tie_breaker, offsets, order, times)
    for case in np.flatnonzero(np.diff(offsets) > _LONGEST_INSERTION_SORT):
        events = slice(offsets[case], offsets[case + 1])
        keys = (tie_breaker[order[events]], times[events]) if len(tie_breaker) else (times[events],)
        by_time = np.lexsort(keys)
        order[events], times[events] = order[events][by_time], times[events][by_time]
    return order, offsets


@kernel
def _insert_into_cases(
    case_codes: Codes, times: Ints, tie_breaker: Ints, offsets: Ints, order: Ints, sorted_times: Ints
) -> None:
    """A counting sort by case, then a stable insertion sort within each short case."""
    free = offsets.copy()
    for event in range(len(case_codes)):
        slot = free[case_codes[event]]
        free[case_codes[event]] = slot + 1
        order[slot], sorted_times[slot] = event, times[event]
    for case in range(len(offsets) - 1):
        first, end = offsets[case], offsets[case + 1]
        if end - first > _LONGEST_INSERTION_SORT:
            continue
        for unsorted in range(first + 1, end):
            slot, event, time = unsorted, order[unsorted], sorted_times[unsorted]
            while slot > first and (
                sorted_times[slot - 1] > time
                or (
                    sorted_times[slot - 1] == time
                    and len(tie_breaker) > 0
                    and tie_breaker[order[slot - 1]] > tie_breaker[event]
                )
            ):
                order[slot], sorted_times[slot] = order[slot - 1], sorted_times[slot - 1]
                slot -= 1
            order[slot], sorted_times[slot] = event, time


@kernel
def _count_repeats(
    activities: Codes, times: Ints, sequence: Ints, offsets: Ints, cases: Ints
) -> tuple[int, int]:
    seen_at = np.full(activities.max() + 2, -1, np.int64)
    duplicates = ties = 0
    for case in cases:
        moment = offsets[case]
        for event in range(offsets[case], offsets[case + 1]):
            if times[event] != times[moment] or (len(sequence) > 0 and sequence[event] != sequence[moment]):
                moment = event
            elif seen_at[activities[event]] == moment:
                duplicates += 1
            elif event != moment:
                ties += 1
            seen_at[activities[event]] = moment
    return duplicates, ties

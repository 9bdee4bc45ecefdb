"""Brings each case's events together, in order.

Events are a table of `case`, `activity` (codes), `row` (source order), and perhaps `stream` (codes), `time`,
`sequence`, `begin` and attributes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_tasks.log.arrays import MICROSECOND, Codes, Ints, factorize, offsets_of, to_arrow, to_numpy
from drift_tasks.log.compiled import kernel
from drift_tasks.log.duplicates import REPEAT, TIE, kinds_of
from drift_tasks.log.eventlog import Ragged
from drift_tasks.log.hashing import hash_texts
from drift_tasks.pipeline.shuffle.case_table import case_order
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import ATTRIBUTE_PREFIX

NO_ACTIVITY = -1
"""Stands in for the events of a case that has none."""

_LONGEST_INSERTION_SORT = 128


class Repeats(NamedTuple):
    """Events at the same moment as an earlier one of their case: with its activity, and with another."""

    duplicates: int = 0
    ties: int = 0


@dataclass(frozen=True)
class Grouping:
    settings: ReadSettings
    source_is_ordered: bool
    active_since: int | None = None
    keeps_ranks: bool = False
    """Whether `EventLog.seen_at` may be asked of the cases."""

    def cases_of(self, events: pa.Table) -> tuple[pa.Table, Repeats]:
        """A sorted case table. `events` must hold all events of each case, in source order."""
        has_times = "time" in events.column_names
        activities, sequence, streams = (_column(events, name) for name in ("activity", "sequence", "stream"))
        times = to_numpy(events["time"]) if has_times else np.zeros(len(events), np.int64)
        ids, id_codes = _encode(events["case"])
        # One id in two streams names two cases.
        case_codes = factorize(streams.astype(np.int64) << 32 | id_codes)[1] if len(streams) else id_codes
        order, offsets = _sort_events(case_codes, times, self._tie_breaker(sequence, activities))
        if gap := self.settings.session_gap:
            offsets = np.union1d(offsets, np.flatnonzero(np.diff(times) > gap // MICROSECOND) + 1)

        firsts, starts, ends = order[offsets[:-1]], times[offsets[:-1]], times[offsets[1:] - 1]
        case_ids = ids.take(to_arrow(id_codes[firsts]))
        if gap:
            case_ids = _session_ids(case_ids, starts)
        case_streams = streams[firsts] if len(streams) else np.zeros(len(starts), np.int32)
        keys = self._keys(has_times, starts, ends, sequence, firsts)
        ranks = self._ranks(events, order, offsets, case_ids, has_times)
        ties = np.minimum.reduceat(ranks.values, ranks.offsets[:-1])
        kept = np.flatnonzero(ends >= (ends.min() if self.active_since is None else self.active_since))
        kept = kept[case_order(case_streams[kept], keys[kept], ties[kept])]

        rows = Ragged(order, offsets).take(kept)
        traces = Ragged(activities.take(rows.values), rows.offsets)
        is_event = traces.values != NO_ACTIVITY
        rows, traces = rows.keep(is_event), traces.keep(is_event)
        columns = {
            "stream": to_arrow(case_streams[kept]),
            "key": to_arrow(keys[kept]),
            "tie": to_arrow(ties[kept]),
            "case_id": case_ids.take(to_arrow(kept)),
            "trace": traces.to_arrow(),
        }
        for name in events.column_names:
            if name == "begin" or name.startswith(ATTRIBUTE_PREFIX):
                values = Ragged(to_numpy(events[name]).take(rows.values), rows.offsets)
                columns["event_begins" if name == "begin" else name] = values.to_arrow()
        if not has_times:
            return pa.table(columns), Repeats()

        event_times = Ragged(times, offsets).take(kept).keep(is_event)
        columns |= {"start": to_arrow(starts[kept]), "end": to_arrow(ends[kept])}
        columns["event_times"] = event_times.to_arrow()
        if self.keeps_ranks and (self.settings.order == "end" or self._follows_rows(has_times)):
            if not self._follows_rows(has_times):
                ranks = Ragged(np.repeat(ties, np.diff(offsets)), offsets)
            columns["event_ranks"] = ranks.take(kept).to_arrow()
        sequence = sequence[rows.values] if len(sequence) else sequence
        n_activities = int(traces.values.max(initial=0)) + 1
        kinds = kinds_of(traces.values, event_times.values, sequence, rows.offsets, n_activities)
        return pa.table(columns), Repeats(*(int(np.count_nonzero(kinds == kind)) for kind in (REPEAT, TIE)))

    def _tie_breaker(self, sequence: Ints, activities: Codes) -> Ints:
        """What orders the events of a case at equal times, before source order. Empty if nothing does."""
        if self.source_is_ordered:
            return sequence
        ranks = np.unique_inverse(sequence).inverse_indices if len(sequence) else np.zeros(1, np.int64)
        return (ranks << 32) + activities  # Activity codes follow their names' order.

    def _keys(self, has_times: bool, starts: Ints, ends: Ints, sequence: Ints, firsts: Ints) -> Ints:
        if has_times and self.settings.order != "file":
            return starts if self.settings.order == "start" else ends
        if self.source_is_ordered:
            return np.zeros_like(starts)
        return sequence[firsts] if len(sequence) else starts

    def _follows_rows(self, has_times: bool) -> bool:
        return self.source_is_ordered and (self.settings.order == "file" or not has_times)

    def _ranks(
        self, events: pa.Table, order: Ints, offsets: Ints, case_ids: pa.Array, has_times: bool
    ) -> Ragged:
        """A row per case, whose least value breaks ties.

        That is the first event's row, which later events do not change or, where rows come in no order,
        something that is the same every time.
        """
        if self._follows_rows(has_times):
            return Ragged(to_numpy(events["row"])[order], offsets)
        ties = (
            to_numpy(events["row"])[order[offsets[:-1]]] if self.source_is_ordered else hash_texts(case_ids)
        )
        return Ragged(ties, np.arange(len(offsets)))


def _column(events: pa.Table, name: str) -> NDArray[Any]:
    """Empty if the events lack it."""
    return to_numpy(events[name]) if name in events.column_names else np.empty(0, np.int64)


def _encode(ids: pa.ChunkedArray) -> tuple[pa.Array, Codes]:
    chunks = ids.dictionary_encode().chunks
    return chunks[-1].dictionary, np.concatenate([to_numpy(chunk.indices) for chunk in chunks])


def _session_ids(keys: pa.Array, starts: Ints) -> pa.Array:
    """A session is named by its first event's time, which later nights do not change."""
    moments = pc.strftime(to_arrow(starts).cast(pa.timestamp("us")), "%Y-%m-%dT%H:%M:%SZ")
    return pc.binary_join_element_wise(keys, pc.replace_substring(moments, ".000000", ""), "@")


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

"""Brings each case's events together, in order.

Events are a table of `case`, `activity` (codes), `row` (source order), and perhaps `stream` (codes), `time`,
`sequence`, `begin` and attributes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_tasks.log.arrays import MICROSECOND, Codes, Ints, factorize, to_arrow, to_numpy
from drift_tasks.log.eventlog import Ragged
from drift_tasks.log.hashing import factorize_texts, hash_texts
from drift_tasks.pipeline.shuffle.case_table import case_order
from drift_tasks.pipeline.shuffle.event_order import sort_events
from drift_tasks.pipeline.shuffle.repeats import Repeats
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import ATTRIBUTE_PREFIX

NO_ACTIVITY = -1
"""Stands in for the events of a case that has none."""


@dataclass(frozen=True)
class Grouping:
    settings: ReadSettings
    source_is_ordered: bool
    active_since: int | None = None
    keeps_ranks: bool = False
    """Whether `EventLog.seen_at` may be asked of the cases."""
    is_newest_first: bool = False

    def cases_of(self, events: pa.Table) -> tuple[pa.Table, Repeats]:
        """A sorted case table. `events` must hold all events of each case, in source order."""
        has_times = "time" in events.column_names
        if self.is_newest_first:
            events = self._reversed(events)
        activities, sequence, streams = (_column(events, name) for name in ("activity", "sequence", "stream"))
        times = to_numpy(events["time"]) if has_times else np.zeros(len(events), np.int64)
        ids, id_codes = factorize_texts(pa.concat_arrays(events["case"].chunks))
        # One id in two streams names two cases.
        case_codes = factorize(streams.astype(np.int64) << 32 | id_codes)[1] if len(streams) else id_codes
        order, times, offsets = sort_events(case_codes, times, self._tie_breaker(sequence, activities))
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
        return pa.table(columns), Repeats.of(columns["case_id"], traces, event_times.values, sequence)

    def _reversed(self, events: pa.Table) -> pa.Table:
        events = events.take(to_arrow(np.arange(len(events))[::-1]))
        if self.settings.order == "file":
            return events
        return events.set_column(events.column_names.index("row"), "row", to_arrow(-to_numpy(events["row"])))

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
            to_numpy(events["row"].take(to_arrow(order[offsets[:-1]])))
            if self.source_is_ordered
            else hash_texts(case_ids)
        )
        return Ragged(ties, np.arange(len(offsets)))


def _column(events: pa.Table, name: str) -> NDArray[Any]:
    """Empty if the events lack it."""
    return to_numpy(events[name]) if name in events.column_names else np.empty(0, np.int64)


def _session_ids(keys: pa.Array, starts: Ints) -> pa.Array:
    """A session is named by its first event's time, which later nights do not change."""
    moments = pc.strftime(to_arrow(starts).cast(pa.timestamp("us")), "%Y-%m-%dT%H:%M:%SZ")
    return pc.binary_join_element_wise(keys, pc.replace_substring(moments, ".000000", ""), "@")

"""Counts the events that share a moment with an earlier one of their case, for the quality table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Ints, to_arrow, to_datetime, to_numpy
from drift_tasks.log.duplicates import REPEAT, TIE, kinds_of
from drift_tasks.log.ragged import Ragged
from drift_tasks.sources.profile import N_EXAMPLES


class Found(NamedTuple):
    n_events: int = 0
    earliest: tuple[tuple[int, str, int], ...] = ()
    """Time, case id and activity."""

    @classmethod
    def of_parts(cls, parts: Sequence[Found]) -> Found:
        examples = sorted(example for part in parts for example in part.earliest)
        return cls(sum(part.n_events for part in parts), tuple(examples[:N_EXAMPLES]))

    def places(self, activities: Sequence[str]) -> list[str]:
        return [
            f"case {case}, “{activities[activity]}”, {to_datetime(time):%Y-%m-%d %H:%M:%S} UTC"
            for time, case, activity in self.earliest
        ]


class Repeats(NamedTuple):
    """With the earlier event's activity, and with another."""

    duplicates: Found = Found()
    ties: Found = Found()

    @classmethod
    def of(cls, ids: pa.Array, traces: Ragged, times: Ints, sequence: Ints) -> Repeats:
        n_activities = int(traces.values.max(initial=0)) + 1
        kinds = kinds_of(traces.values, times, sequence, traces.offsets, n_activities)
        return cls(*(_found(np.flatnonzero(kinds == kind), ids, traces, times) for kind in (REPEAT, TIE)))


def _found(events: Ints, ids: pa.Array, traces: Ragged, times: Ints) -> Found:
    if not (n_events := len(events)):
        return Found()
    last = min(N_EXAMPLES, n_events) - 1
    events = events[times[events] <= np.partition(times[events], last)[last]]
    cases = ids.take(to_arrow(np.searchsorted(traces.offsets, events, "right") - 1))
    names = ["time", "case", "activity"]
    table = pa.table([to_arrow(times[events]), cases, to_arrow(traces.values[events])], names=names)
    order = pc.sort_indices(table, [(name, "ascending") for name in names])
    earliest = table.take(to_arrow(to_numpy(order)[:N_EXAMPLES])).to_pydict().values()
    return Found(n_events, tuple(zip(*earliest, strict=True)))

"""Cases as an Arrow table, the form in which they are sorted and staged.

Its columns are `stream`, `key` and `tie` (their order), `case_id`, `trace`, and perhaps `start`, `end` and
further lists with a value per event: `event_times`, `event_begins`, `event_ranks` and the attributes.
In a partition, `trace` is a dictionary of variants, so that no later pass has to find them again.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.lazy import LazyMapping
from drift_tasks.log.arrays import Codes, Ints, factorize, to_arrow, to_numpy
from drift_tasks.log.eventlog import Attribute, EventLog, Ragged, Span, View
from drift_tasks.pipeline.shuffle.event_order import order_by
from drift_tasks.sources import ATTRIBUTE_PREFIX

ORDER_COLUMNS = ("stream", "key", "tie")
_CODE = np.dtype(np.int32)


def case_order(streams: NDArray[Any], keys: Ints, ties: Ints) -> Ints:
    order = order_by(keys, ties)
    return order[np.argsort(streams[order], kind="stable")] if streams.any() else order


def sort_cases(cases: pa.Table) -> pa.Table:
    """By stream and position."""
    order = case_order(*(to_numpy(cases[name]) for name in ORDER_COLUMNS))
    if (order[1:] > order[:-1]).all():
        return cases
    columns = [
        Ragged.from_arrow(column).take(order).to_arrow()
        if pa.types.is_large_list(column.type)
        else column.take(to_arrow(order))
        for column in cases.columns
    ]
    return pa.table(columns, names=cases.column_names)


def with_variants(cases: pa.Table) -> pa.Table:
    return cases.set_column(
        cases.column_names.index("trace"), "trace", Ragged.from_arrow(cases["trace"]).encoded()
    )


def variants_of(traces: pa.ChunkedArray) -> tuple[Ragged, Codes]:
    """The distinct traces in order of first appearance, and each case's index among them."""
    if not pa.types.is_dictionary(traces.type):
        return Ragged.from_arrow(traces).factorize()
    parts, codes = [pa.nulls(0, pa.large_binary())], [np.empty(0, np.int32)]
    for chunk in traces.chunks:
        used, own = factorize(to_numpy(chunk.indices))
        codes.append(own + np.int32(sum(map(len, parts))))
        parts.append(chunk.dictionary.take(to_arrow(used)))
    if traces.num_chunks == 1:
        return Ragged.from_bytes(parts[1], _CODE), codes[1]
    variants, merged = Ragged.from_bytes(pa.concat_arrays(parts), _CODE).factorize()
    return variants, merged.take(np.concatenate(codes))


def stream_spans(cases: pa.Table) -> dict[int, Span]:
    """The rows of each stream among sorted cases."""
    streams = to_numpy(cases["stream"])
    bounds = np.flatnonzero(np.diff(streams, prepend=-1, append=-1)).tolist()
    return {int(streams[start]): Span(start, end) for start, end in pairwise(bounds)}


def attribute_columns(cases: pa.Table) -> dict[str, pa.ChunkedArray]:
    """By the name in the source: lists of numbers, or of the hashes of texts."""
    names = (name for name in cases.column_names if name.startswith(ATTRIBUTE_PREFIX))
    return {name.removeprefix(ATTRIBUTE_PREFIX): cases[name] for name in names}


class _RowsOnDemand(Ragged):
    """Most passes over a stream read no event's time."""

    def __init__(self, lists: pa.ChunkedArray) -> None:
        vars(self)["_lists"] = lists

    def __getattr__(self, name: str) -> Any:
        if name not in ("values", "offsets"):
            raise AttributeError(name)
        rows = Ragged.from_arrow(self._lists)
        vars(self).update(vars(rows), _lists=rows.to_arrow())  # A view, so that the original can go.
        return vars(self)[name]

    def __reduce__(self) -> tuple[type, tuple[Any, Ints]]:
        return Ragged, (self.values, self.offsets)


def to_log(
    cases: pa.Table, activities: tuple[str, ...], view: View, of_texts: Callable[[str, Ragged], Attribute]
) -> EventLog:
    """The ordered cases of one stream, whose traces hold indices into `activities`."""
    names, ids, watched = cases.column_names, cases["case_id"], attribute_columns(cases)

    def per_event(name: str) -> Ragged | None:
        return _RowsOnDemand(cases[name]) if name in names else None

    def attribute(name: str) -> Attribute:
        values = Ragged.from_arrow(watched[name])
        return of_texts(name, values) if values.values.dtype == np.int64 else Attribute(values)

    return EventLog(
        activities,
        *variants_of(cases["trace"]),
        ids.chunk(0) if ids.num_chunks == 1 else ids.combine_chunks(),
        to_numpy(cases["start"]) if "start" in names else None,
        to_numpy(cases["end"]) if "end" in names else None,
        per_event("event_times"),
        view=view,
        event_begins=per_event("event_begins"),
        attributes=LazyMapping(watched, attribute),  # Most passes read none.
        event_ranks=per_event("event_ranks"),
    )

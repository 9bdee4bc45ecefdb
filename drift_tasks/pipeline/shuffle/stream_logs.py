"""Turns the cases of many streams into a log each, at a cost per stream of a few slices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Codes, Ints, factorize, offsets_of
from drift_tasks.log.eventlog import Attribute, EventLog, Ragged, View
from drift_tasks.pipeline.shuffle.case_table import to_log

_LOW = 2**32 - 1


def to_logs(
    cases: pa.Table,
    sizes: Sequence[int],
    activities: tuple[str, ...],
    view: View,
    of_texts: Callable[[int, str, Ragged], Attribute],
) -> Iterator[EventLog]:
    """As `to_log` for each run of `sizes` cases, over only the activities that it uses."""
    if len(sizes) == 1:
        log = to_log(cases, activities, view, partial(of_texts, 0))
        yield log.narrowed(log.used_activities())
        return
    whole = to_log(cases, activities, view, lambda _, hashes: Attribute(hashes, ()))
    streams = np.repeat(np.arange(len(sizes)), sizes)
    used, case_variants, variant_bounds = _renumbered(streams, whole.case_variants, len(sizes))
    variants = whole.variants.take(used)
    streams = np.repeat(np.arange(len(sizes)), np.diff(variants.offsets[variant_bounds]))
    used, codes, name_bounds = _renumbered(streams, variants.values, len(sizes), by_value=True)
    variants, names = replace(variants, values=codes), [activities[code] for code in used.tolist()]

    all_bounds = (offsets_of(np.array(sizes)), variant_bounds, name_bounds)
    spans = zip(*(pairwise(bounds.tolist()) for bounds in all_bounds), strict=True)
    for index, ((start, end), own_variants, own_names) in enumerate(spans):
        attributes = {}
        for name, attribute in whole.attributes.items():
            values = attribute.values.between(start, end)
            attributes[name] = Attribute(values) if attribute.names is None else of_texts(index, name, values)
        times, begins, ranks = (
            None if column is None else column.between(start, end)
            for column in (whole.event_times, whole.event_begins, whole.event_ranks)
        )
        yield EventLog(
            tuple(names[slice(*own_names)]),
            variants.between(*own_variants),
            case_variants[start:end],
            whole.case_ids.slice(start, end - start),
            None if whole.start_times is None else whole.start_times[start:end],
            None if whole.end_times is None else whole.end_times[start:end],
            times,
            view=view,
            event_begins=begins,
            attributes=attributes,
            event_ranks=ranks,
        )


def _renumbered(
    streams: Ints, values: Codes, n_streams: int, by_value: bool = False
) -> tuple[Ints, Codes, Ints]:
    """Each stream's distinct values, each value's index among them, and where each stream's begin."""
    distinct, codes = factorize(streams << 32 | values)
    if by_value:
        order = np.argsort(distinct)
        distinct, codes = distinct[order], np.argsort(order).astype(np.int32).take(codes)
    bounds = np.searchsorted(distinct >> 32, np.arange(n_streams + 1))
    return distinct & _LOW, (codes - bounds.take(streams)).astype(np.int32), bounds

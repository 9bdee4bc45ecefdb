"""Turns the cases of many streams into one batch, or into a log each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.log.batch import StreamBatch, owners_of
from drift_tasks.log.eventlog import Attribute, EventLog, Ragged, View
from drift_tasks.pipeline.shuffle.case_table import to_log


def to_batch(cases: pa.Table, sizes: Sequence[int], activities: tuple[str, ...], view: View) -> StreamBatch:
    """Each run of `sizes` cases is a member. It has no attributes, since each stream names its own."""
    return StreamBatch.of(replace(to_log(cases, activities, view, _unnamed), attributes={}), sizes)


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
    batch = StreamBatch.of(to_log(cases, activities, view, _unnamed), sizes)
    whole, variant_bounds = batch.log, batch.variant_bounds
    own_codes = np.arange(len(whole.activities)) - batch.activity_bounds[owners_of(batch.activity_bounds)]
    variants = Ragged(own_codes.astype(np.int32).take(whole.variants.values), whole.variants.offsets)
    case_variants = (whole.case_variants - np.repeat(variant_bounds[:-1], sizes)).astype(np.int32)
    columns = dict(whole.attributes)

    all_bounds = batch.bounds, variant_bounds, batch.activity_bounds
    spans = zip(*(pairwise(bounds.tolist()) for bounds in all_bounds), strict=True)
    for index, ((start, end), own_variants, own_names) in enumerate(spans):
        attributes = {}
        for name, attribute in columns.items():
            values = attribute.values.between(start, end)
            attributes[name] = Attribute(values) if attribute.names is None else of_texts(index, name, values)
        yield EventLog(
            whole.activities[slice(*own_names)],
            variants.between(*own_variants),
            case_variants[start:end],
            whole.case_ids.slice(start, end - start),
            None if whole.start_times is None else whole.start_times[start:end],
            None if whole.end_times is None else whole.end_times[start:end],
            None if whole.event_times is None else whole.event_times.between(start, end),
            view=view,
            event_begins=None if whole.event_begins is None else whole.event_begins.between(start, end),
            attributes=attributes,
            event_ranks=None if whole.event_ranks is None else whole.event_ranks.between(start, end),
        )


def _unnamed(_: str, hashes: Ragged) -> Attribute:
    return Attribute(hashes, ())

"""Bounded parts of a stream, which are the same however it is stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Floats, Ints, offsets_of
from drift_tasks.log.attributes import BLANK, RARE, Attribute
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.log.ragged import Ragged

_GOLDEN = (5**0.5 - 1) / 2


def scattered(positions: Ints) -> Floats:
    """A fraction per position. Steps of the golden ratio spread evenly, and fall in with no rhythm."""
    steps = positions.astype(np.float64) * _GOLDEN
    return np.asarray(steps - np.floor(steps))


def thinned(log: EventLog, share: float) -> EventLog:
    if share >= 1:
        return log
    return log.take(np.flatnonzero(scattered(log.first_position + np.arange(len(log))) < share))


def sample(cases: Cases, share: float, span: Span | None = None) -> EventLog:
    return cases.reduce(partial(thinned, share=share), joined, span)


def joined(*logs: EventLog) -> EventLog:
    """Slices of one stream, one after another."""
    first = logs[0]
    variants, distinct = Ragged.stacked([log.variants for log in logs]).factorize()
    offsets = offsets_of(np.array([len(log.variants) for log in logs]))

    def each(name: str, join: Any) -> Any:
        return None if getattr(first, name) is None else join([getattr(log, name) for log in logs])

    return replace(
        first,
        variants=variants,
        case_variants=np.concatenate(
            [distinct[offsets[i] + log.case_variants] for i, log in enumerate(logs)]
        ),
        event_ranks=None,
        case_ids=each("case_ids", pa.concat_arrays),
        start_times=each("start_times", np.concatenate),
        end_times=each("end_times", np.concatenate),
        event_times=each("event_times", Ragged.stacked),
        event_begins=each("event_begins", Ragged.stacked),
        attributes={
            column: replace(attribute, values=Ragged.stacked([log.attributes[column].values for log in logs]))
            for column, attribute in first.attributes.items()
        },
    )


def end_to_end(first: EventLog, second: EventLog, delay: int | None = None) -> EventLog:
    """Two unrelated logs as one. It has times only if the second is given a `delay`, and what both hold."""
    activities = tuple(sorted({*first.activities, *second.activities}))
    names = {
        column: None if own is None else tuple(sorted({*own, *(second.attribute_names[column] or ())}))
        for column, own in first.attribute_names.items()
        if column in second.attributes and (own is None) == (second.attribute_names[column] is None)
    }

    def aligned(log: EventLog, by: int) -> EventLog:
        attributes = {
            column: Attribute(_recoded(own.values, own.names, names[column]), names[column], own.is_resource)
            for column in names
            for own in [log.attributes[column]]
        }
        variants = _recoded(log.variants, log.activities, activities)
        plain = EventLog(activities, variants, log.case_variants, log.case_ids, attributes=attributes)
        if delay is None or log.start_times is None or log.end_times is None or log.event_times is None:
            return plain
        begins = log.event_begins if first.has_begins and second.has_begins else None
        return replace(
            plain,
            start_times=log.start_times + by,
            end_times=log.end_times + by,
            event_times=Ragged(log.event_times.values + by, log.event_times.offsets),
            event_begins=None if begins is None else Ragged(begins.values + by, begins.offsets),
        )

    return joined(aligned(first, 0), aligned(second, delay or 0))


def _recoded(rows: Ragged, old: Sequence[str] | None, new: Sequence[str] | None) -> Ragged:
    if old is None or new is None:
        return rows
    code_of = {name: code for code, name in enumerate(new)}
    return Ragged(np.array([*map(code_of.get, old), RARE, BLANK], np.int32)[rows.values], rows.offsets)

"""Bounded parts of a stream, which are the same however it is stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Floats, Ints, offsets_of
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.log.ragged import Ragged

_GOLDEN = (5**0.5 - 1) / 2


def scattered(positions: Ints) -> Floats:
    """A fraction per position. Steps of the golden ratio spread evenly, and fall in with no rhythm."""
    return positions * _GOLDEN % 1


def thinned(log: EventLog, share: float) -> EventLog:
    if share >= 1:
        return log
    return log.take(np.flatnonzero(scattered(log.first_position + np.arange(len(log))) < share))


def sample(cases: Cases, share: float, span: Span | None = None) -> EventLog:
    return cases.reduce(partial(thinned, share=share), joined, span)


def joined(*logs: EventLog) -> EventLog:
    """Slices of one stream, one after another."""
    first = logs[0]
    variants, distinct = _stacked([log.variants for log in logs]).factorize()
    offsets = offsets_of(np.array([len(log.variants) for log in logs]))

    def each(name: str, join: Any) -> Any:
        return None if getattr(first, name) is None else join([getattr(log, name) for log in logs])

    return replace(
        first,
        variants=variants,
        case_variants=np.concatenate(
            [distinct[offsets[i] + log.case_variants] for i, log in enumerate(logs)]
        ),
        case_ids=each("case_ids", pa.concat_arrays),
        start_times=each("start_times", np.concatenate),
        end_times=each("end_times", np.concatenate),
        event_times=each("event_times", _stacked),
        event_begins=each("event_begins", _stacked),
        attributes={
            column: replace(attribute, values=_stacked([log.attributes[column].values for log in logs]))
            for column, attribute in first.attributes.items()
        },
    )


def _stacked(parts: Sequence[Ragged]) -> Ragged:
    lengths = np.concatenate([part.lengths for part in parts])
    return Ragged(np.concatenate([part.values for part in parts]), offsets_of(lengths))

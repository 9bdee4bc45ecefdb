"""The two sides of a comparison, from two sources or from one."""

from collections.abc import Sequence

import numpy as np

from drift_tasks.errors import InputError
from drift_tasks.explanation.differing import Comparison, compare_logs
from drift_tasks.log.arrays import to_micros
from drift_tasks.log.duplicates import as_audited
from drift_tasks.log.eventlog import EventLog
from drift_tasks.pipeline.shuffle.reading import read_streams
from drift_tasks.settings import CompareSettings, ReadSettings
from drift_tasks.tables import WHOLE_LOG

_LISTED = 10


def compare_sources(sources: Sequence[object], settings: CompareSettings) -> Comparison:
    if (len(sources) == 2) + (settings.at is not None) + (settings.by is not None) != 1:
        raise InputError("Give two logs, or one log with either at (a time) or by (a column).")
    found = [read_streams(source, settings.only(ReadSettings), settings.by) for source in sources]
    if settings.by:
        sides = _segments(found[0], settings)
    elif settings.at:
        sides = _periods(found[0][WHOLE_LOG], to_micros(settings.at))
    else:
        sides = [streams[WHOLE_LOG] for streams in found]
    return compare_logs(*(as_audited(log)[0] for log in sides))


def _periods(log: EventLog, moment: int) -> list[EventLog]:
    if log.start_times is None:
        raise InputError("This log has no event times, which at needs. Name their column as timestamp.")
    return [log.take(np.flatnonzero(side)) for side in (log.start_times < moment, log.start_times >= moment)]


def _segments(streams: dict[str, EventLog], settings: CompareSettings) -> list[EventLog]:
    names = settings.values or tuple(streams)
    if len(names) != 2 or not streams.keys() >= set(names):
        listed = ", ".join(map(repr, list(streams)[:_LISTED])) + ", …" * (len(streams) > _LISTED)
        raise InputError(f"Choose two values of {settings.by} with values. It has {listed}.")
    return [streams[name] for name in names]

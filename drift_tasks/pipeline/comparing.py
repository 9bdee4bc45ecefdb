"""The two sides of a comparison, from two sources or from one."""

from collections.abc import Sequence

import numpy as np

from drift_tasks.errors import InputError
from drift_tasks.explanation.differing import compare_logs
from drift_tasks.log.arrays import to_micros
from drift_tasks.log.duplicates import as_audited
from drift_tasks.log.eventlog import EventLog
from drift_tasks.pipeline.shuffle.reading import read_streams
from drift_tasks.report.compared import DisplayedComparison
from drift_tasks.settings import CompareSettings, ReadSettings
from drift_tasks.store.masking import masked_record
from drift_tasks.tables import WHOLE_LOG

_LISTED = 10


def compare_sources(sources: Sequence[object], settings: CompareSettings) -> DisplayedComparison:
    if (len(sources) == 2) + (settings.at is not None) + (settings.by is not None) != 1:
        raise InputError("Give two logs, or one log with either at (a time) or by (a column).")
    found = [read_streams(source, settings.only(ReadSettings), settings.by) for source in sources]
    names = _segment_names(found[0], settings) if settings.by else ()
    if names:
        sides = [found[0][name] for name in names]
    elif settings.at:
        sides = _periods(found[0][WHOLE_LOG], to_micros(settings.at))
    else:
        sides = [streams[WHOLE_LOG] for streams in found]
    comparison = compare_logs(*(as_audited(log)[0] for log in sides))
    if settings.mask_case_ids:
        comparison, names = masked_record(comparison), ()
    return DisplayedComparison(**vars(comparison), by=settings.by, values=names)


def _periods(log: EventLog, moment: int) -> list[EventLog]:
    if log.start_times is None:
        raise InputError("This log has no event times, which at needs. Name their column as timestamp.")
    return [log.take(np.flatnonzero(side)) for side in (log.start_times < moment, log.start_times >= moment)]


def _segment_names(streams: dict[str, EventLog], settings: CompareSettings) -> tuple[str, ...]:
    names = settings.values or tuple(streams)
    if len(names) != 2 or not streams.keys() >= set(names):
        listed = ", ".join(map(repr, list(streams)[:_LISTED])) + ", …" * (len(streams) > _LISTED)
        raise InputError(f"Choose two values of {settings.by} with values. It has {listed}.")
    return names

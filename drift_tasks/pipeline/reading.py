"""Reads a whole log into memory, by the same steps as the partition stage but without spilling."""

from dataclasses import replace

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.eventlog import EventLog
from drift_tasks.pipeline.case_table import stream_spans, to_log
from drift_tasks.pipeline.encoding import Census, PieceReader, require_times
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source


def read_streams(place: object, settings: ReadSettings, by: str | None = None) -> dict[str, EventLog]:
    source = open_source(place, settings, by)
    require_times(source, settings)
    readers = [PieceReader(index, source.name) for index in range(len(source.pieces))]
    chunks = [list(reader.read(piece)) for reader, piece in zip(readers, source.pieces, strict=True)]
    census = Census(readers, source, settings)
    events = [recode(chunk) for recode, piece in zip(census.recoders, chunks, strict=True) for chunk in piece]
    del chunks
    logs = {}
    if events:
        cases, _ = replace(census.grouping(), keep_event_times=True).cases_of(pa.concat_tables(events))
        for stream, span in stream_spans(cases).items():
            log = to_log(cases.slice(span.start, span.size), census.activities)
            log = log.narrowed(log.used_activities())
            logs[census.streams[stream]] = replace(log, as_of=census.as_of, order=settings.order)
    if not logs:
        raise InputError(
            f"{source.name} has no case within as_of and lookback. Widen them or leave them out."
        )
    return logs

"""Reads a whole log into memory, by the same steps as the partition stage but without files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import to_arrow, to_numpy
from drift_tasks.log.eventlog import Attribute, EventLog, Ragged
from drift_tasks.log.lexicon import WORDINGS, Wordings
from drift_tasks.pipeline.runtime.runner import open_runner
from drift_tasks.pipeline.shuffle.buckets import scatter_source
from drift_tasks.pipeline.shuffle.case_table import sort_cases, stream_spans
from drift_tasks.pipeline.shuffle.encoding import Census, PieceReader, Recoder, require_times
from drift_tasks.pipeline.shuffle.fragments import require_whole_cases, sample_fragments
from drift_tasks.pipeline.shuffle.grouping import Grouping
from drift_tasks.pipeline.shuffle.narrowing import Portion
from drift_tasks.pipeline.shuffle.stream_logs import to_logs
from drift_tasks.settings import ClusterSettings, ReadSettings
from drift_tasks.sources import Source, open_source
from drift_tasks.sources.limits import require_few_activities
from drift_tasks.sources.renaming import with_shapes, with_templates

type _Grouped = tuple[Census, pa.Table | None, list[pa.Table]]
"""With the sorted cases, and the texts of their attributes' hashes."""


def read_streams(place: object, settings: ReadSettings, by: str | None = None) -> dict[str, EventLog]:
    source = open_source(place, settings, by)
    require_times(source, settings)
    if source.has_contiguous_cases and settings.lookback is None:
        census, cases, found = _group_as_read(source, settings)
    else:
        census, cases, found = _group_in_buckets(source, settings)
    if cases is None or not len(cases):
        raise InputError(census.describe_empty())
    if by and not settings.session_keys:
        require_whole_cases([sample_fragments(cases)], by, source.name)
    wordings = Wordings(pa.concat_tables([pa.Table.from_batches([], WORDINGS), *found]).combine_chunks())

    def of_texts(_: int, name: str, hashes: Ragged) -> Attribute:
        return Attribute.of_stream(hashes, wordings, name == source.resource)

    spans = stream_spans(cases)
    logs = to_logs(cases, [span.size for span in spans.values()], census.activities, census.view, of_texts)
    if source.has_messages:
        logs = (with_templates(with_shapes(log), census.templates) for log in logs)
    streams = {census.streams[stream]: log for stream, log in zip(spans, logs, strict=True)}
    for log in streams.values():
        require_few_activities(len(log.activities), source.name)
    return streams


def _group_in_buckets(source: Source, settings: ReadSettings) -> _Grouped:
    with open_runner(ClusterSettings()) as runner:
        runner.start(None, source.estimated_rows)
        spill, scattered, census = scatter_source(source, settings, None, runner, keeps_shapes=True)
        grouping = replace(census.grouping(), keeps_ranks=True)
        with runner.step("Grouping events into cases"):
            buckets = spill.group(scattered, census.recoders, grouping, None, runner)
    wordings = [parcel.read() for piece in scattered for parcel in piece.wordings]
    del scattered
    return census, _merged([bucket.cases.read() for bucket in buckets]), wordings


def _group_as_read(source: Source, settings: ReadSettings) -> _Grouped:
    """Where a case's events follow one another, they need not all be held before they are grouped."""
    readers = [PieceReader(index, source.name) for index in range(len(source.pieces))]
    grouping = Grouping(settings, source.is_ordered, keeps_ranks=True, is_newest_first=source.is_newest_first)
    parts = [
        [grouping.cases_of(events)[0] for events in _whole_cases(reader.read(piece))]
        for reader, piece in zip(readers, source.pieces, strict=True)
    ]
    census = Census(readers, source, settings, Portion(source.pieces), keeps_shapes=True)
    cases = [
        _recoded(part, recoder)
        for recoder, piece in zip(census.recoders, parts, strict=True)
        for part in piece
    ]
    del parts
    return census, _merged(cases), [reader.hasher.collected() for reader in readers if reader.hasher]


def _merged(parts: list[pa.Table]) -> pa.Table | None:
    return sort_cases(pa.concat_tables(parts)) if parts else None


def _whole_cases(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for chunk in chunks:
        is_last_case = to_numpy(pc.equal(chunk["case"], chunk["case"][-1]).cast(pa.uint8()))
        if last_start := int(np.argmax(is_last_case)):
            yield pa.concat_tables([*held, chunk.slice(0, last_start)])
            held = []
        held.append(chunk.slice(last_start))
    if held:
        yield pa.concat_tables(held)


def _recoded(cases: pa.Table, recoder: Recoder) -> pa.Table:
    traces = Ragged.from_arrow(cases["trace"])
    recoded = {"trace": Ragged(recoder.activities.take(traces.values), traces.offsets).to_arrow()}
    if len(recoder.streams):
        recoded["stream"] = to_arrow(recoder.streams.take(to_numpy(cases["stream"])))
    return pa.table([recoded.get(name, cases[name]) for name in cases.column_names], names=cases.column_names)

"""Chooses the values that each staged stream keeps by name, and finds their texts."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Ragged, Span
from drift_tasks.log.lexicon import ValueCounts, Wordings, codes_among
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.case_table import attribute_columns
from drift_tasks.pipeline.shuffle.parcels import Parcel
from drift_tasks.pipeline.staged_cases import StagedCases
from drift_tasks.pipeline.staging import Partitions, Stream

type ColumnCounts = dict[str, ValueCounts | None]
"""By watched column. One of numbers has none."""


def tally_streams(cases: pa.Table, spans: dict[int, Span]) -> dict[int, ColumnCounts]:
    tallies: dict[int, ColumnCounts] = {stream: {} for stream in spans}
    for name, column in attribute_columns(cases).items():
        hashes = Ragged.from_arrow(column) if pa.types.is_integer(column.type.value_type) else None
        for stream, span in spans.items():
            tallies[stream][name] = None if hashes is None else ValueCounts.of(hashes.flat(*span))
    return tallies


def with_names(
    streams: list[Stream],
    tallies: list[list[ColumnCounts]],
    partitions: Partitions,
    wordings: list[Parcel],
    runner: Runner,
) -> list[Stream]:
    """`tallies` are by stream and part."""
    if not any(parts[0] for parts in tallies):
        return streams
    chosen = [
        {
            name: _commonest([part[name] for part in parts], name, partitions, stream, runner)
            for name in parts[0]
        }
        for stream, parts in zip(streams, tallies, strict=True)
    ]
    wanted = [hashes for columns in chosen for hashes in columns.values() if hashes is not None]
    texts: dict[int, str] = {}
    if wanted:
        for found in runner.map(partial(_texts, np.unique(np.concatenate(wanted))), wordings, quick=True):
            texts |= found

    def names(hashes: Ints | None) -> tuple[str, ...] | None:
        return None if hashes is None else tuple(sorted(map(texts.__getitem__, hashes.tolist())))

    return [
        replace(stream, attribute_names={name: names(hashes) for name, hashes in columns.items()})
        for stream, columns in zip(streams, chosen, strict=True)
    ]


def _commonest(
    parts: list[ValueCounts | None], name: str, partitions: Partitions, stream: Stream, runner: Runner
) -> Ints | None:
    if parts[0] is None:
        return None
    tally = ValueCounts.of_parts([part for part in parts if part])
    if len(parts) > 1 and not tally.is_complete and len(tally.hashes):
        spans = StagedCases(partitions, stream).split(Span(0, stream.n_cases))
        recount = partial(_recount, partitions, stream.first_row, name, tally.hashes)
        tally = replace(tally, counts=np.sum(runner.map(recount, spans), axis=0))
    return tally.commonest()


def _recount(partitions: Partitions, first_row: int, name: str, hashes: Ints, span: Span) -> Ints:
    cases = partitions.read(first_row + span.start, first_row + span.end)
    codes = codes_among(Ragged.from_arrow(attribute_columns(cases)[name]).values, hashes)
    return np.bincount(codes[codes >= 0], minlength=len(hashes))


def _texts(wanted: Ints, wordings: Parcel) -> dict[int, str]:
    return Wordings(wordings.read()).of(wanted)

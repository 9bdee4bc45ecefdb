"""Merges the buckets' sorted cases into partitions that follow each other in stream and position."""

from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

import numpy as np
import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, offsets_of, to_numpy
from drift_tasks.log.eventlog import Ragged
from drift_tasks.log.hashing import hash_rows, hash_texts
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.buckets import Bucket
from drift_tasks.pipeline.shuffle.case_table import ORDER_COLUMNS, attribute_columns, sort_cases, stream_spans
from drift_tasks.pipeline.shuffle.cuts import Keys, choose_cuts, keys_of
from drift_tasks.pipeline.shuffle.encoding import Census
from drift_tasks.pipeline.shuffle.naming import Tallies, tally_streams, with_names
from drift_tasks.pipeline.shuffle.rowfile import read_all, read_rows, write_rows
from drift_tasks.pipeline.staging import Partitions, Stream


@dataclass(frozen=True)
class _Written:
    streams: dict[int, tuple[int, Ints]]
    """By stream code: the number of cases in the partition, and the activities that they use."""
    tallies: dict[int, Tallies]
    checksum: int


def write_partitions(
    buckets: list[Bucket],
    census: Census,
    empty: Partitions,
    wordings: list[Location],
    n_partitions: int,
    runner: Runner,
) -> tuple[Partitions, list[Stream], str | None]:
    """Also returns the streams and, for a log without times, a hash of its content."""
    if not buckets:
        return empty, [], None
    stream_events = np.zeros(len(census.streams), np.int64)
    for bucket in buckets:
        stream_events[: len(bucket.stream_events)] += bucket.stream_events
    cuts = choose_cuts([bucket.sample for bucket in buckets], stream_events, n_partitions)
    files = [bucket.file for bucket in buckets]
    rows = np.array(runner.map(partial(_rows_at, cuts), files, quick=True))
    starts, ends = rows[:, :-1].T, rows[:, 1:].T
    sizes = (ends - starts).sum(axis=1)
    partitions = replace(empty, bounds=offsets_of(sizes[sizes > 0]).tolist())
    tasks = enumerate(zip(starts[sizes > 0], ends[sizes > 0], strict=True))
    written = runner.map(partial(_merge, partitions, files), tasks)

    checksum = sum(partition.checksum for partition in written) % 2**64
    content = repr((checksum, census.activities, census.streams)).encode()
    content_hash = None if partitions.has_times else sha256(content).hexdigest()
    streams = _streams(written, census.streams, stream_events)
    tallies: dict[int, list[Tallies]] = {}
    for partition in written:
        for code, part in partition.tallies.items():
            tallies.setdefault(code, []).append(part)
    return partitions, with_names(streams, list(tallies.values()), partitions, wordings, runner), content_hash


def _rows_at(cuts: Keys, bucket: Location) -> list[int]:
    keys = keys_of(read_all(bucket))
    return [0, *np.searchsorted(keys, cuts).tolist(), len(keys)]


def _merge(partitions: Partitions, buckets: list[Location], task: tuple[int, tuple[Ints, Ints]]) -> _Written:
    index, (starts, ends) = task
    cases = pa.concat_tables(map(read_rows, buckets, starts.tolist(), ends.tolist()))
    if len(buckets) > 1:
        cases = sort_cases(cases)
    write_rows(partitions.file(index), cases.drop_columns(list(ORDER_COLUMNS)))
    traces = Ragged.from_arrow(cases["trace"])
    spans = stream_spans(cases)
    streams = {
        code: (span.size, np.flatnonzero(np.bincount(traces.flat(*span)))) for code, span in spans.items()
    }
    checksum = 0 if partitions.has_times else _checksum(cases, traces, partitions.bounds[index])
    return _Written(streams, tally_streams(cases, spans), checksum)


def _checksum(cases: pa.Table, traces: Ragged, first_row: int) -> int:
    """A sum over the cases, so that it does not depend on the partitions."""
    rows = first_row + np.arange(len(cases))
    lists = [traces, *map(Ragged.from_arrow, attribute_columns(cases).values())]
    facts = np.column_stack(
        [rows, to_numpy(cases["stream"]), hash_texts(cases["case_id"]), *map(hash_rows, lists)]
    )
    return int(
        hash_rows(Ragged(facts.ravel(), np.arange(len(cases) + 1) * facts.shape[1])).sum(dtype=np.uint64)
    )


def _streams(written: list[_Written], names: tuple[str, ...], stream_events: Ints) -> list[Stream]:
    parts: dict[int, list[tuple[int, Ints]]] = {}
    for partition in written:
        for code, part in partition.streams.items():
            parts.setdefault(code, []).append(part)
    streams, first_row = [], 0
    for code, stream_parts in parts.items():
        n_cases = sum(size for size, _ in stream_parts)
        activities = sorted({activity for _, used in stream_parts for activity in used.tolist()})
        streams.append(Stream(names[code], first_row, n_cases, int(stream_events[code]), activities))
        first_row += n_cases
    return streams

"""Merges the buckets' sorted cases into partitions that follow each other in stream and position."""

from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Codes, Ints, factorize, offsets_of, to_numpy
from drift_tasks.log.eventlog import Ragged
from drift_tasks.log.hashing import hash_rows, hash_texts
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.buckets import Bucket, Spill
from drift_tasks.pipeline.shuffle.case_table import (
    ORDER_COLUMNS,
    attribute_columns,
    sort_cases,
    stream_spans,
    variants_of,
    with_variants,
)
from drift_tasks.pipeline.shuffle.cuts import Keys, choose_cuts, keys_of
from drift_tasks.pipeline.shuffle.encoding import Census
from drift_tasks.pipeline.shuffle.naming import ColumnCounts, tally_streams, with_names
from drift_tasks.pipeline.shuffle.parcels import Parcel, fetched
from drift_tasks.pipeline.shuffle.rowfile import write_rows
from drift_tasks.pipeline.staging import Partitions, Stream


@dataclass(frozen=True)
class _Written:
    streams: dict[int, tuple[int, list[int]]]
    """By stream code: the number of cases in the partition, and the activities that they use."""
    tallies: dict[int, ColumnCounts]
    checksum: int


def write_partitions(
    spill: Spill,
    buckets: list[Bucket],
    census: Census,
    empty: Partitions,
    wordings: list[Parcel],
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
    rows = np.array(runner.map(partial(_rows_at, cuts), [bucket.keys for bucket in buckets], quick=True))
    starts, ends = rows[:, :-1].T, rows[:, 1:].T
    sizes = (ends - starts).sum(axis=1)
    starts, ends = starts[sizes > 0], ends[sizes > 0]
    runs = spill.runs(len(starts))
    homes = [home for home, run in enumerate(runs) for _ in run] if spill.most_runs else None
    partitions = replace(empty, bounds=offsets_of(sizes[sizes > 0]).tolist(), homes=homes)
    parcels = [bucket.cases for bucket in buckets]
    tasks = [
        (
            run,
            list(map(Parcel.holding, parcels, starts[run[0]], ends[run[-1]], strict=True)),
            starts[run],
            ends[run],
        )
        for run in runs
    ]
    merged = runner.map(
        partial(_merge_run, partitions), tasks, homes=partitions.homes_of(run[0] for run in runs)
    )
    written = [partition for run in merged for partition in run]

    checksum = sum(partition.checksum for partition in written) % 2**64
    content = repr((checksum, census.activities, census.streams)).encode()
    content_hash = None if partitions.has_times else sha256(content).hexdigest()
    streams = _streams(written, census.streams, stream_events)
    tallies: dict[int, list[ColumnCounts]] = {}
    for partition in written:
        for code, part in partition.tallies.items():
            tallies.setdefault(code, []).append(part)
    return partitions, with_names(streams, list(tallies.values()), partitions, wordings, runner), content_hash


def _rows_at(cuts: Keys, bucket: Parcel) -> list[int]:
    inner = np.searchsorted(keys_of(bucket.read()), cuts).tolist() if len(cuts) else []
    return [0, *inner, int(bucket.row_starts[-1])]


def _merge_run(partitions: Partitions, task: tuple[range, list[Parcel], Ints, Ints]) -> list[_Written]:
    run, buckets, starts, ends = task
    with fetched(buckets) as copies:
        return [
            _merge(partitions, index, list(map(Parcel.rows, copies, own_starts, own_ends, strict=True)))
            for index, own_starts, own_ends in zip(run, starts.tolist(), ends.tolist(), strict=True)
        ]


def _merge(partitions: Partitions, index: int, parts: list[pa.Table]) -> _Written:
    cases = sort_cases(with_variants(pa.concat_tables(parts)))
    write_rows(partitions.file(index), cases.drop_columns(list(ORDER_COLUMNS)), is_read_often=True)
    variants, case_variants = variants_of(cases["trace"])
    spans = stream_spans(cases)
    used = _used_activities(to_numpy(cases["stream"]), variants, case_variants)
    streams = {code: (span.size, used.get(code, [])) for code, span in spans.items()}
    checksum = 0
    if not partitions.has_times:
        checksum = _checksum(cases, hash_rows(variants)[case_variants], partitions.bounds[index])
    return _Written(streams, tally_streams(cases, spans), checksum)


def _used_activities(streams: Codes, variants: Ragged, case_variants: Codes) -> dict[int, list[int]]:
    """By stream, among sorted cases."""
    if streams[0] == streams[-1]:
        return {int(streams[0]): np.flatnonzero(np.bincount(variants.values)).tolist()}
    owners, used = np.divmod(factorize(streams.astype(np.int64) << 32 | case_variants)[0], 2**32)
    traces = variants.take(used)
    owners, used = np.divmod(factorize(np.repeat(owners, traces.lengths) << 32 | traces.values)[0], 2**32)
    pairs = groupby(zip(owners.tolist(), used.tolist(), strict=True), itemgetter(0))
    return {stream: [activity for _, activity in own] for stream, own in pairs}


def _checksum(cases: pa.Table, trace_hashes: Ints, first_row: int) -> int:
    """A sum over the cases, so that it does not depend on the partitions."""
    rows = first_row + np.arange(len(cases))
    lists = map(Ragged.from_arrow, attribute_columns(cases).values())
    facts = np.column_stack(
        [rows, to_numpy(cases["stream"]), hash_texts(cases["case_id"]), trace_hashes, *map(hash_rows, lists)]
    )
    return int(
        hash_rows(Ragged(facts.ravel(), np.arange(len(cases) + 1) * facts.shape[1])).sum(dtype=np.uint64)
    )


def _streams(written: list[_Written], names: tuple[str, ...], stream_events: Ints) -> list[Stream]:
    parts: dict[int, list[tuple[int, list[int]]]] = {}
    for partition in written:
        for code, part in partition.streams.items():
            parts.setdefault(code, []).append(part)
    streams, first_row = [], 0
    for code, stream_parts in parts.items():
        n_cases = sum(size for size, _ in stream_parts)
        activities = sorted({activity for _, used in stream_parts for activity in used})
        streams.append(Stream(names[code], first_row, n_cases, int(stream_events[code]), activities))
        first_row += n_cases
    return streams

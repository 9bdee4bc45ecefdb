"""Groups events into cases out of memory: hash the case ids into buckets, then group each bucket alone."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, to_arrow, to_numpy, view_of
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.case_table import ORDER_COLUMNS
from drift_tasks.pipeline.shuffle.cuts import WorkProfile, sample_of
from drift_tasks.pipeline.shuffle.dealing import deal
from drift_tasks.pipeline.shuffle.encoding import Census, PieceReader, Recoder
from drift_tasks.pipeline.shuffle.fragments import Fragments, sample_fragments
from drift_tasks.pipeline.shuffle.grouping import Grouping
from drift_tasks.pipeline.shuffle.narrowing import Portion, portion_of
from drift_tasks.pipeline.shuffle.parcels import Parcel, fetched
from drift_tasks.pipeline.shuffle.repeats import Repeats
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Piece, Source

_BUCKET_EVENTS = 400_000
_REMOTE_BUCKET_EVENTS = 2_000_000
_MANY_BUCKETS = 128
_LARGEST_BUCKET_EVENTS = 5_000_000
_BATCH_BYTES = 256 << 10
_SMALL_PARCEL_BYTES, _LARGE_PARCEL_BYTES = 8 << 20, 64 << 20
_REMOTE_BATCHES = 128
_FEW_RUNS, _EVENTS_A_RUN = 8, 25_000_000
_MOST_WAVES, _WAVE_BUCKETS_A_WORKER = 6, 4
type _Origin = tuple[int, Recoder]
"""A chunk's first row, and what its codes mean."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive events of a piece. Their rows count from `first_row`, which takes half the bytes."""

    first_row: int
    waves: list[Parcel]
    """Each has a batch for every bucket of its wave."""


@dataclass(frozen=True)
class Scattered:
    reader: PieceReader
    chunks: list[Chunk]
    wordings: list[Parcel]
    """The texts of the hashes, if any are watched."""


@dataclass(frozen=True)
class Bucket:
    cases: Parcel
    keys: Parcel
    stream_events: Ints
    """By stream code."""
    sample: WorkProfile
    repeats: Repeats
    fragments: Fragments | None


@dataclass(frozen=True)
class Spill:
    folder: Location | None
    """Without one, everything stays in memory."""
    n_buckets: int
    most_runs: int | None
    """In an object store: how many tasks read from each file, so that requests grow only as the log does."""
    n_waves: int
    """On a disk, buckets are grouped in waves, and the cases of each take the place of the events before."""

    @classmethod
    def of(cls, folder: Location | None, n_events: int, n_workers: int) -> Spill:
        """Small buckets stay in the processor's cache, but too many make each spilled batch tiny."""
        is_remote = folder is not None and not folder.is_local
        size = _REMOTE_BUCKET_EVENTS if is_remote else _BUCKET_EVENTS
        n_buckets = max(min(n_events // size + 1, _MANY_BUCKETS), n_events // _LARGEST_BUCKET_EVENTS)
        if is_remote:
            return cls(folder, n_buckets, min(n_workers, max(_FEW_RUNS, n_events // _EVENTS_A_RUN)), 1)
        n_waves = min(n_buckets // (_WAVE_BUCKETS_A_WORKER * n_workers), _MOST_WAVES)
        if n_waves < 2 or folder is None:
            return cls(folder, n_buckets, None, 1)
        step = n_waves * n_workers  # No worker idles at the end of a wave.
        return cls(folder, -(-n_buckets // step) * step, None, n_waves)

    def runs(self, n_items: int) -> list[range]:
        """The consecutive buckets, or partitions, of each task."""
        return _ranges(n_items, min(self.most_runs or n_items, n_items))

    def scatter(self, source_name: str, numbered_piece: tuple[int, Piece]) -> Scattered:
        index, piece = numbered_piece
        reader = PieceReader(index, source_name)
        scattered = Scattered(reader, [], [])
        n_bytes = _LARGE_PARCEL_BYTES if self.most_runs else self.n_buckets * _BATCH_BYTES
        for events in reader.read(piece, min(max(n_bytes, _SMALL_PARCEL_BYTES), _LARGE_PARCEL_BYTES)):
            name = f"{index}-{len(scattered.chunks)}"
            may_travel = not index and not scattered.chunks
            batches = deal(_compact(events, reader), self.n_buckets)
            waves = [
                self._write(f"wave-{wave}/{name}", batches[buckets.start : buckets.stop], may_travel)
                for wave, buckets in enumerate(_ranges(self.n_buckets, self.n_waves))
            ]
            scattered.chunks.append(Chunk(events["row"][0].as_py(), waves))
            if reader.hasher and len(texts := reader.hasher.collected().combine_chunks()):
                scattered.wordings.append(self._write(f"wordings-{name}", texts.to_batches(), may_travel))
        reader.hasher = None
        return scattered

    def group(
        self,
        scattered: Sequence[Scattered],
        recoders: Sequence[Recoder],
        grouping: Grouping,
        until: int | None,
        runner: Runner,
    ) -> list[Bucket]:
        """Those that have cases. Events after `until` are left out."""
        chunks = [(chunk, recoders[piece.reader.index]) for piece in scattered for chunk in piece.chunks]
        origins = [(chunk.first_row, recoder) for chunk, recoder in chunks]
        found = []
        with ThreadPoolExecutor(1) as remover:  # What it fails to remove goes with the whole folder.
            for wave, buckets in enumerate(_ranges(self.n_buckets, self.n_waves)):
                tasks = [
                    (
                        buckets[run.start : run.stop],
                        [c.waves[wave].batches(run.start, run.stop) for c, _ in chunks],
                    )
                    for run in self.runs(len(buckets))
                ]
                found += runner.map(partial(self._group_run, origins, grouping, until), tasks)
                if self.folder is not None and self.folder.is_local:
                    remover.submit((self.folder / f"wave-{wave}").remove_folder)
        return [bucket for buckets in found for bucket in buckets]

    def _group_run(
        self, origins: list[_Origin], grouping: Grouping, until: int | None, task: tuple[range, list[Parcel]]
    ) -> list[Bucket]:
        run, parcels = task
        buckets = []
        with fetched(parcels) as copies:
            for index, number in enumerate(run):
                parts = [parcel.batch(index) for parcel in copies]
                if any(map(len, parts)) and len(events := _restored(parts, origins, until)):
                    cases, repeats = grouping.cases_of(events)
                    if len(cases):
                        buckets.append(self._bucket(number, cases, repeats, "stream" in events.column_names))
        return buckets

    def _bucket(self, number: int, cases: pa.Table, repeats: Repeats, is_split: bool) -> Bucket:
        lengths = np.concatenate([np.diff(to_numpy(chunk.offsets)) for chunk in cases["trace"].chunks])
        # A file on disk is mapped, so there a part of a batch costs no more than that part.
        batch_rows = -(-len(cases) // _REMOTE_BATCHES) if self.most_runs and self.n_buckets > 1 else None
        return Bucket(
            self._write(f"cases-{number}", cases.to_batches(batch_rows)),
            self._write(f"keys-{number}", cases.select(ORDER_COLUMNS).to_batches()),
            np.bincount(to_numpy(cases["stream"]), lengths).astype(np.int64),
            sample_of(cases, lengths),
            repeats,
            sample_fragments(cases) if is_split else None,
        )

    def _write(self, name: str, batches: list[pa.RecordBatch], may_travel: bool = True) -> Parcel:
        """A small log needs no files."""
        travels = may_travel and self.n_buckets == 1 and sum(b.nbytes for b in batches) < _SMALL_PARCEL_BYTES
        return Parcel.write(None if travels or self.folder is None else self.folder / name, batches)


def scatter_source(
    source: Source,
    settings: ReadSettings,
    folder: Location | None,
    runner: Runner,
    for_check: bool = False,
    templates: Sequence[str] = (),
    keeps_shapes: bool = False,
) -> tuple[Spill, list[Scattered], Census]:
    """Read as much of a source as its `lookback` needs. A check needs old cases too."""
    whole = Portion(source.pieces)
    with runner.step("Reading events"):
        for portion in (whole if for_check else portion_of(source, settings, runner.map), whole):
            spill = Spill.of(folder, portion.estimated_rows, runner.n_workers)
            scattered = runner.map(partial(spill.scatter, source.name), enumerate(portion.pieces))
            readers = [piece.reader for piece in scattered]
            census = Census(readers, source, settings, portion, templates, keeps_shapes)
            if portion.covers(census.view.since):
                break
    return spill, scattered, census


def _ranges(n_items: int, n_ranges: int) -> list[range]:
    return [range(*ends) for ends in pairwise(n_items * index // n_ranges for index in range(n_ranges + 1))]


def _compact(events: pa.Table, reader: PieceReader) -> pa.Table:
    """Most of a spill's cost is by the byte."""
    columns = dict(zip(events.column_names, events.columns, strict=True))
    for name, codes in (("activity", reader.activities), ("stream", reader.streams)):
        if name in columns and len(codes) < 128:
            columns[name] = columns[name].cast(pa.int8(), safe=False)
    columns["row"] = to_arrow(np.arange(len(events), dtype=np.int32))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _restored(parts: list[pa.RecordBatch], origins: list[_Origin], until: int | None) -> pa.Table:
    """A bucket's events from each chunk, with the whole log's codes and rows."""
    columns = {}
    for name in parts[0].schema.names:
        pieces = [
            (part.column(name), *origin) for part, origin in zip(parts, origins, strict=True) if len(part)
        ]
        if name == "row":
            values = [view_of(rows) + np.int64(first_row) for rows, first_row, _ in pieces]
        elif name in ("activity", "stream"):
            values = [recoder.of(name, view_of(codes)) for codes, _, recoder in pieces]
        else:
            columns[name] = pa.chunked_array([column for column, *_ in pieces])
            continue
        columns[name] = to_arrow(np.concatenate(values))
    events = pa.Table.from_arrays(list(columns.values()), list(columns))
    return (
        events if until is None else events.take(to_arrow(np.flatnonzero(to_numpy(events["time"]) <= until)))
    )

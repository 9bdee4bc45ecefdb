"""Groups events into cases out of memory: hash the case ids into buckets, then group each bucket alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, to_arrow, to_numpy
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.case_table import ORDER_COLUMNS
from drift_tasks.pipeline.shuffle.cuts import WorkProfile, sample_of
from drift_tasks.pipeline.shuffle.dealing import deal
from drift_tasks.pipeline.shuffle.encoding import PieceReader, Recoder
from drift_tasks.pipeline.shuffle.fragments import Fragments, sample_fragments
from drift_tasks.pipeline.shuffle.grouping import Grouping
from drift_tasks.pipeline.shuffle.parcels import Parcel, fetched
from drift_tasks.pipeline.shuffle.repeats import Repeats
from drift_tasks.sources import Piece

_BUCKET_EVENTS = 400_000
_REMOTE_BUCKET_EVENTS = 2_000_000
_MANY_BUCKETS = 256
_LARGEST_BUCKET_EVENTS = 5_000_000
_BATCH_BYTES = 256 << 10
_SMALL_PARCEL_BYTES, _LARGE_PARCEL_BYTES = 8 << 20, 64 << 20
_REMOTE_BATCHES = 128
_FEW_RUNS, _EVENTS_A_RUN = 8, 25_000_000


@dataclass(frozen=True)
class Scattered:
    reader: PieceReader
    events: list[Parcel]
    """Each has a batch for every bucket."""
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
    folder: Location
    n_buckets: int
    most_runs: int | None
    """In an object store: how many tasks read from each file, so that requests grow only as the log does."""

    @classmethod
    def of(cls, folder: Location, n_events: int, n_workers: int) -> "Spill":
        """Small buckets stay in the processor's cache, but too many make each spilled batch tiny."""
        size = _BUCKET_EVENTS if folder.is_local else _REMOTE_BUCKET_EVENTS
        n_buckets = max(min(n_events // size + 1, _MANY_BUCKETS), n_events // _LARGEST_BUCKET_EVENTS)
        most_runs = min(n_workers, max(_FEW_RUNS, n_events // _EVENTS_A_RUN))
        return cls(folder, n_buckets, None if folder.is_local else most_runs)

    def runs(self, n_items: int) -> list[range]:
        """The consecutive buckets, or partitions, of each task."""
        n_runs = min(self.most_runs or n_items, n_items)
        return [range(*run) for run in pairwise(n_items * index // n_runs for index in range(n_runs + 1))]

    def scatter(self, source_name: str, numbered_piece: tuple[int, Piece]) -> Scattered:
        index, piece = numbered_piece
        reader = PieceReader(index, source_name)
        scattered = Scattered(reader, [], [])
        n_bytes = _LARGE_PARCEL_BYTES if self.most_runs else self.n_buckets * _BATCH_BYTES
        for events in reader.read(piece, min(max(n_bytes, _SMALL_PARCEL_BYTES), _LARGE_PARCEL_BYTES)):
            name = f"{index}-{len(scattered.events)}"
            may_travel = not index and not scattered.events
            scattered.events.append(self._write(f"events-{name}", deal(events, self.n_buckets), may_travel))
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
        parcels = [parcel for piece in scattered for parcel in piece.events]
        recoders = [recoders[piece.reader.index] for piece in scattered for _ in piece.events]
        tasks = [
            (run, [parcel.batches(run.start, run.stop) for parcel in parcels])
            for run in self.runs(self.n_buckets)
        ]
        results = runner.map(partial(self._group_run, recoders, grouping, until), tasks)
        return [bucket for buckets in results for bucket in buckets]

    def _group_run(
        self, recoders: list[Recoder], grouping: Grouping, until: int | None, task: tuple[range, list[Parcel]]
    ) -> list[Bucket]:
        run, parcels = task
        buckets = []
        with fetched(parcels) as copies:
            for index, number in enumerate(run):
                if parts := list(_events_of(index, copies, recoders, until)):
                    cases, repeats = grouping.cases_of(pa.concat_tables(parts))
                    if len(cases):
                        buckets.append(
                            self._bucket(number, cases, repeats, "stream" in parts[0].column_names)
                        )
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
        return Parcel.write(None if travels else self.folder / name, batches)


def _events_of(
    index: int, parcels: list[Parcel], recoders: list[Recoder], until: int | None
) -> Iterator[pa.Table]:
    for parcel, recode in zip(parcels, recoders, strict=True):
        events = parcel.batches(index, index + 1).read()
        if until is not None:
            events = events.take(to_arrow(np.flatnonzero(to_numpy(events["time"]) <= until)))
        if len(events):
            yield recode(events)

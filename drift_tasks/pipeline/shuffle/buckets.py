"""Groups events into cases out of memory: hash the case ids into buckets, then group each bucket alone."""

from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, offsets_of, to_arrow, to_numpy
from drift_tasks.log.hashing import hash_texts
from drift_tasks.log.lexicon import WORDINGS
from drift_tasks.pipeline.shuffle.cuts import WorkProfile, sample_of
from drift_tasks.pipeline.shuffle.encoding import CHUNK_ROWS, PieceReader, Recoder
from drift_tasks.pipeline.shuffle.fragments import Fragments, sample_fragments
from drift_tasks.pipeline.shuffle.grouping import Grouping, Repeats
from drift_tasks.pipeline.shuffle.rowfile import open_reader, open_writer, write_rows
from drift_tasks.sources import Piece

_BUCKET_EVENTS = 500_000
_MANY_BUCKETS = 256
_LARGEST_BUCKET_EVENTS = 5_000_000
_SPILLED_BATCH_ROWS = 3000


def count_buckets(n_events: int) -> int:
    """Small buckets stay in the processor's cache, but too many make each spilled batch tiny."""
    return max(min(n_events // _BUCKET_EVENTS + 1, _MANY_BUCKETS), n_events // _LARGEST_BUCKET_EVENTS)


@dataclass(frozen=True)
class Bucket:
    file: Location
    n_cases: int
    stream_events: Ints
    """By stream code."""
    sample: WorkProfile
    repeats: Repeats
    fragments: Fragments | None


@dataclass(frozen=True)
class Spill:
    """A file per piece of the source. Of its batches, every `n_buckets`-th belongs to one bucket."""

    folder: Location
    n_buckets: int

    def scatter(self, source_name: str, numbered_piece: tuple[int, Piece]) -> PieceReader:
        index, piece = numbered_piece
        reader = PieceReader(index, source_name)
        with ExitStack() as files:
            writer = wordings = None
            for events in reader.read(piece, self._chunk_rows):
                writer = writer or files.enter_context(open_writer(self._piece_file(index), events.schema))
                for batch in self._by_bucket(events.combine_chunks().to_batches()[0]):
                    writer.write_batch(batch)
                if reader.hasher:
                    wordings = wordings or files.enter_context(
                        open_writer(self._wordings_file(index), WORDINGS)
                    )
                    wordings.write_table(reader.hasher.collected().combine_chunks())
        reader.hasher = None
        return reader

    def group(
        self, recoders: dict[int, Recoder], grouping: Grouping, until: int | None, bucket: int
    ) -> Bucket | None:
        """`recoders` names the pieces that had events. Those after `until` are left out."""
        pieces = []
        for piece, recode in recoders.items():
            reader = open_reader(self._piece_file(piece))
            batches = map(reader.get_batch, range(bucket, reader.num_record_batches, self.n_buckets))
            pieces.append(recode(pa.Table.from_batches(batches, reader.schema)))
        if until is not None:
            pieces = [
                events.take(to_arrow(np.flatnonzero(to_numpy(events["time"]) <= until))) for events in pieces
            ]
        if not any(map(len, pieces)):
            return None
        cases, repeats = grouping.cases_of(pa.concat_tables(pieces))
        if not len(cases):
            return None
        file = self.folder / f"bucket-{bucket}.arrow"
        write_rows(file, cases)
        lengths = np.concatenate([np.diff(to_numpy(chunk.offsets)) for chunk in cases["trace"].chunks])
        stream_events = np.bincount(to_numpy(cases["stream"]), lengths).astype(np.int64)
        fragments = sample_fragments(cases) if "stream" in pieces[0].column_names else None
        return Bucket(file, len(cases), stream_events, sample_of(cases, lengths), repeats, fragments)

    def wordings(self, readers: list[PieceReader]) -> list[Location]:
        """The files with the texts of the hashes, if any are watched."""
        return [self._wordings_file(reader.index) for reader in readers if reader.n_events]

    def _wordings_file(self, piece: int) -> Location:
        return self.folder / f"wordings-{piece}.arrow"

    @property
    def _chunk_rows(self) -> int:
        return max(CHUNK_ROWS, min(self.n_buckets, _MANY_BUCKETS) * _SPILLED_BATCH_ROWS)

    def _by_bucket(self, events: pa.RecordBatch) -> list[pa.RecordBatch]:
        if self.n_buckets == 1:
            return [events]
        # NumPy's stable sort of 16-bit numbers is a radix sort.
        buckets = ((hash_texts(events["case"]) >> 31) * self.n_buckets >> 32).astype(np.uint16)
        events = events.take(to_arrow(np.argsort(buckets, kind="stable")))
        bounds = offsets_of(np.bincount(buckets, minlength=self.n_buckets)).tolist()
        return [events.slice(start, end - start) for start, end in pairwise(bounds)]

    def _piece_file(self, piece: int) -> Location:
        return self.folder / f"piece-{piece}.arrow"

"""Reads of Parquet that cost far less than its events: statistics, one column, or chosen rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drift_tasks.log.arrays import Bools, Ints, offsets_of, to_arrow
from drift_tasks.log.hashing import hash_texts
from drift_tasks.log.strays import ActiveHours
from drift_tasks.sources import Piece
from drift_tasks.sources.events import Interpretation
from drift_tasks.sources.ids import case_ids
from drift_tasks.sources.parquet import ParquetReader
from drift_tasks.sources.rows import Reader, Rows, Select
from drift_tasks.sources.source import HiveReader
from drift_tasks.sources.times import EARLIEST, LATEST

_REQUESTS_AT_ONCE = 16


def can_skim(piece: Piece) -> bool:
    columns = piece.interpretation.columns  # A message's templates are learned from all rows.
    inner = (reader.reader if isinstance(reader, HiveReader) else reader for reader in piece.readers)
    is_parquet = all(isinstance(reader, ParquetReader) and not reader.file.codec for reader in inner)
    return is_parquet and columns.allows_bounds and not columns.message


class _Footer(NamedTuple):
    schema: pa.Schema
    groups: list[pq.RowGroupMetaData]


@dataclass(frozen=True)
class Shelf:
    """Consecutive row groups with one schema. They are taken together, since files may be many and small."""

    readers: tuple[Reader, ...]
    interpretation: Interpretation
    spellings: dict[str, str]
    sizes: Ints
    earliest: Ints
    latest: Ints
    """A group without a readable time reaches over all time."""

    @classmethod
    def survey(cls, piece: Piece, counts_hours: bool) -> tuple[list[Shelf], ActiveHours] | None:
        """None unless the files themselves hold the times and the case ids."""
        columns, shelves, hours = piece.interpretation.columns, [], []
        readers = [reader for reader in piece.readers if reader.estimated_rows]
        footers = _each(_footer, readers, readers)
        for schema, run in groupby(zip(readers, footers, strict=True), lambda pair: pair[1].schema):
            own, own_footers = zip(*run, strict=True)
            spellings = columns.spellings([*schema.names, *_parquet(own[0]).file.partition], own[0])
            if any(spellings.get(name or "") not in schema.names for name in (columns.time, *columns.keys)):
                return None
            groups = [group for footer in own_footers for group in footer.groups]
            sizes = np.array([group.num_rows for group in groups], np.int64)
            shelf = cls(own, piece.interpretation, spellings, sizes, 0 * sizes + EARLIEST, 0 * sizes + LATEST)
            extremes = (
                None if counts_hours else _extremes(groups, schema.field(spellings[columns.time or ""]))
            )
            if extremes is None:
                hours.append(shelf._date_by_reading())
            else:
                shelf.earliest[:], shelf.latest[:] = (
                    piece.interpretation.times.read(extremes).micros.reshape(-1, 2).T
                )
            shelves.append(shelf)
        return shelves, ActiveHours.of_parts(hours)

    def times(self, wanted: Bools) -> tuple[Ints, Bools]:
        """Of each row of the wanted groups: its time, and whether it has a usable one."""
        name = self.interpretation.columns.time or ""
        times = self.interpretation.times.read(self._read(wanted, [name]).columns[name])
        return times.micros, times.is_read & (times.micros >= EARLIEST) & (times.micros < LATEST)

    def hashes(self, wanted: Bools) -> Ints:
        """Of the case id of each row of the wanted groups."""
        columns = self.interpretation.columns
        return hash_texts(case_ids(self._read(wanted, columns.keys), columns.key_choices)[0])

    def readers_of(self, is_chosen: Bools) -> Iterator[Reader]:
        """Readers of only the chosen rows, which keep their numbers."""
        bounds = offsets_of(self.sizes)
        holds_chosen = np.diff(np.searchsorted(np.flatnonzero(is_chosen), bounds)) > 0
        for reader, base, own in self._having(holds_chosen):
            parquet, start, end = (
                _parquet(reader),
                int(bounds[base + own[0]]),
                int(bounds[base + own[-1] + 1]),
            )
            parquet = replace(
                parquet,
                row_groups=parquet.row_groups[own[0] : own[-1] + 1],
                first_row=parquet.first_row + start - int(bounds[base]),
                estimated_rows=end - start,
            )
            chosen = _ChosenRows.of(parquet, is_chosen[start:end])
            yield replace(reader, reader=chosen) if isinstance(reader, HiveReader) else chosen

    def _date_by_reading(self) -> ActiveHours:
        times, is_read = self.times(self.sizes > 0)
        bounds = offsets_of(self.sizes)
        if not is_read.all():
            times, bounds = times[is_read], offsets_of(is_read)[bounds]
        if not (dated := np.diff(bounds) > 0).any():
            return ActiveHours.of_parts([])
        self.earliest[dated] = np.minimum.reduceat(times, bounds[:-1][dated])
        self.latest[dated] = np.maximum.reduceat(times, bounds[:-1][dated])
        return ActiveHours.of(times)

    def _having(self, wanted: Bools) -> Iterator[tuple[Reader, int, list[int]]]:
        """Each reader that has wanted groups, where its own begin on the shelf, and which those are."""
        base, flags = 0, wanted.tolist()
        for reader in self.readers:
            n_groups = len(_parquet(reader).row_groups)
            if own := [index for index in range(n_groups) if flags[base + index]]:
                yield reader, base, own
            base += n_groups

    def _read(self, wanted: Bools, names: Sequence[str]) -> Rows:
        spelled = [self.spellings[name] for name in names]

        def read(having: tuple[Reader, int, list[int]]) -> pa.Table:
            parquet = _parquet(having[0])
            with parquet.file.open_raw() as stream:
                file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
                groups = [parquet.row_groups[index] for index in having[2]]
                return file.read_row_groups(groups, spelled, use_threads=False)

        table = pa.concat_tables(_each(read, self._having(wanted), self.readers))
        columns = {name: table[self.spellings[name]].combine_chunks() for name in names}
        return Rows(columns, lambda _: f"{self.readers[0]} or a file after it")


@dataclass(frozen=True)
class _ChosenRows:
    reader: Reader
    bits: bytes
    estimated_rows: int

    @classmethod
    def of(cls, reader: Reader, is_chosen: Bools) -> Reader:
        if is_chosen.all():
            return reader
        return cls(reader, np.packbits(is_chosen).tobytes(), int(is_chosen.sum()))

    def __str__(self) -> str:
        return str(self.reader)

    def sample(self) -> Rows:
        return self.reader.sample()

    def read(self, select: Select) -> Iterator[Rows]:
        is_chosen = np.unpackbits(np.frombuffer(self.bits, np.uint8))
        for rows in self.reader.read(select):
            chosen, is_chosen = np.flatnonzero(is_chosen[: len(rows)]), is_chosen[len(rows) :]
            if len(chosen):
                yield rows if len(chosen) == len(rows) else rows.take(chosen)


def _parquet(reader: Reader) -> ParquetReader:
    inner = reader.reader if isinstance(reader, HiveReader) else reader
    assert isinstance(inner, ParquetReader)
    return inner


def _each[Result](
    function: Callable[..., Result], items: Iterable[object], readers: Sequence[Reader]
) -> list[Result]:
    """An object store answers slowly, but many requests at once."""
    if not readers or _parquet(readers[0]).file.location.is_local:
        return list(map(function, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(function, items))


def _footer(reader: Reader) -> _Footer:
    parquet = _parquet(reader)
    with parquet.file.open_raw() as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
    return _Footer(file.schema_arrow, list(map(file.metadata.row_group, parquet.row_groups)))


def _extremes(groups: list[pq.RowGroupMetaData], field: pa.Field) -> pa.Array | None:
    """The least and greatest value of each group, if the footers have them and they order as times do."""
    if not (pa.types.is_timestamp(field.type) or pa.types.is_date32(field.type)):
        return None
    index = [groups[0].column(index).path_in_schema for index in range(groups[0].num_columns)].index(
        field.name
    )
    found = [group.column(index).statistics for group in groups]
    if not all(each is not None and each.has_min_max and each.physical_type != "INT96" for each in found):
        return None
    # Arrow gives a column the unit in which it is stored.
    values = np.array([(each.min_raw, each.max_raw) for each in found], f"i{field.type.byte_width}")
    return to_arrow(values.ravel()).view(field.type)

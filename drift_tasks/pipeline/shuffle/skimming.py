"""Reads of Parquet that cost far less than its events: statistics, one column, or chosen rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drift_tasks.log.arrays import Bools, Ints, offsets_of, to_arrow
from drift_tasks.log.hashing import hash_texts
from drift_tasks.log.strays import ActiveHours
from drift_tasks.sources.events import Interpretation
from drift_tasks.sources.ids import case_ids
from drift_tasks.sources.parquet import ParquetReader
from drift_tasks.sources.rows import Reader, Rows, Select
from drift_tasks.sources.source import HiveReader
from drift_tasks.sources.times import EARLIEST, LATEST

_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class RowGroups(NamedTuple):
    bounds: Ints
    """The row at which each starts, and the number of rows."""
    earliest: Ints
    latest: Ints
    """One without a readable time reaches over all time."""


def parquet_of(reader: Reader) -> ParquetReader | None:
    inner = reader.reader if isinstance(reader, HiveReader) else reader
    return inner if isinstance(inner, ParquetReader) and not inner.file.codec else None


@dataclass(frozen=True)
class Skimmer:
    parquet: ParquetReader
    interpretation: Interpretation

    def survey(self, counts_hours: bool) -> tuple[RowGroups, list[ActiveHours]] | None:
        """None unless the file itself holds the times and the case ids."""
        with self.parquet.file.open_raw() as stream:
            footer = pq.ParquetFile(stream)
        columns, schema = self.interpretation.columns, footer.schema_arrow
        spelled = columns.spellings([*schema.names, *self.parquet.file.partition], self.parquet)
        if not columns.time or any(
            spelled.get(name) not in schema.names for name in (columns.time, *columns.keys)
        ):
            return None
        groups = [footer.metadata.row_group(group) for group in self.parquet.row_groups]
        bounds = offsets_of(np.array([group.num_rows for group in groups], np.int64))
        if not counts_hours:
            extremes = _extremes(groups, schema.field(spelled[columns.time]))
            if extremes is not None:
                return RowGroups(
                    bounds, *self.interpretation.times.read(extremes).micros.reshape(-1, 2).T
                ), []
        earliest, latest, hours = np.full(len(groups), EARLIEST), np.full(len(groups), LATEST), []
        times, is_read = self.times(self.parquet)
        for group, rows in enumerate(map(slice, bounds[:-1], bounds[1:])):
            if len(own := times[rows] if is_read[rows].all() else times[rows][is_read[rows]]):
                hours.append(ActiveHours.of(own))
                earliest[group], latest[group] = own.min(), hours[-1].lasts[-1]
        return RowGroups(bounds, earliest, latest), hours

    def times(self, reader: ParquetReader) -> tuple[Ints, Bools]:
        """Each row's time, and whether it has a usable one."""
        name = self.interpretation.columns.time or ""
        parts = [self.interpretation.times.read(rows.columns[name]) for rows in self._read(reader, [name])]
        times = np.concatenate([part.micros for part in parts])
        is_read = np.concatenate([part.is_read for part in parts])
        return times, is_read & (times >= EARLIEST) & (times < LATEST)

    def hashes(self, reader: ParquetReader) -> Ints:
        """Of each row's case id."""
        columns = self.interpretation.columns
        ids = (case_ids(rows, columns.key_choices)[0] for rows in self._read(reader, columns.keys))
        return np.concatenate(list(map(hash_texts, ids)))

    def around(self, groups: RowGroups, wanted: Bools) -> tuple[ParquetReader, slice]:
        """A reader from the first wanted row group to the last, and its rows."""
        first, last = np.flatnonzero(wanted)[[0, -1]].tolist()
        start, end = int(groups.bounds[first]), int(groups.bounds[last + 1])
        reader = replace(
            self.parquet,
            row_groups=self.parquet.row_groups[first : last + 1],
            first_row=self.parquet.first_row + start,
            estimated_rows=end - start,
        )
        return reader, slice(start, end)

    def _read(self, reader: ParquetReader, names: Sequence[str]) -> Iterator[Rows]:
        spelled: dict[str, str] = {}

        def select(present: Sequence[str]) -> dict[str, bool]:
            spelled.update(self.interpretation.columns.spellings([*present, *reader.file.partition], reader))
            return {spelled[name]: False for name in names}

        for rows in reader.read(select):
            yield replace(rows, columns={name: rows.columns[spelled[name]] for name in names})


@dataclass(frozen=True)
class ChosenRows:
    """A reader that hands on only some of its rows."""

    reader: Reader
    bits: bytes
    estimated_rows: int

    @classmethod
    def of(cls, reader: Reader, is_chosen: Bools) -> Reader:
        return (
            reader if is_chosen.all() else cls(reader, np.packbits(is_chosen).tobytes(), int(is_chosen.sum()))
        )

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


def _extremes(groups: list[pq.RowGroupMetaData], field: pa.Field) -> pa.Array | None:
    """The least and greatest value of each group, if the footer has them and their order is that of time."""
    if not groups or not (pa.types.is_timestamp(field.type) or pa.types.is_date32(field.type)):
        return None
    paths = [groups[0].column(index).path_in_schema for index in range(groups[0].num_columns)]
    found = [group.column(paths.index(field.name)).statistics for group in groups]
    if not all(each is not None and each.has_min_max and each.physical_type != "INT96" for each in found):
        return None
    values = to_arrow(np.array([(each.min_raw, each.max_raw) for each in found]).ravel())
    if pa.types.is_date32(field.type):
        return values.cast(pa.int32()).view(field.type)
    return values.view(
        pa.timestamp(_UNITS[json.loads(found[0].logical_type.to_json())["timeUnit"]], field.type.tz)
    )

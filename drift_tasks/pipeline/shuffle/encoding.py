"""Turns a source's batches into events with integer activities and streams."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import MICROSECOND, Codes, filled_with, to_arrow, to_datetime, to_micros, to_numpy
from drift_tasks.log.eventlog import View
from drift_tasks.log.lexicon import TextHasher
from drift_tasks.log.strays import ActiveHours
from drift_tasks.pipeline.shuffle.grouping import NO_ACTIVITY, Grouping
from drift_tasks.pipeline.shuffle.narrowing import Portion
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import ATTRIBUTE_PREFIX, Piece, Profile, Source
from drift_tasks.sources.gate import require_usable
from drift_tasks.sources.limits import require_few_activities, require_few_shapes
from drift_tasks.sources.templates import name_shapes
from drift_tasks.tables import WHOLE_LOG

MAX_STREAMS = 100_000
_MAX_ACTIVITIES_OF_ALL_STREAMS = 250_000
_ROW_BITS = 40
_CHUNK_BYTES = 8 << 20


class Vocabulary:
    """Numbers names in order of first appearance."""

    def __init__(self) -> None:
        self._names = pa.nulls(0, pa.string())

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        yield from self._names.to_pylist()

    def encode(self, column: pa.DictionaryArray) -> Codes:
        """Each row's number. Names of the column's dictionary that no row uses get none."""
        known = pc.index_in(column.dictionary, self._names)
        codes = known.take(column.indices)
        if codes.null_count > column.null_count:
            new = column.dictionary.take(column.indices.filter(codes.is_null()).drop_null().unique())
            self._names = pa.concat_arrays([self._names, new.unique()])
            codes = pc.index_in(column.dictionary, self._names).take(column.indices)
        return filled_with(codes, NO_ACTIVITY)


@dataclass
class PieceReader:
    """Reads one piece. Its codes follow first appearance, until `Census` gives the whole log's."""

    index: int
    source_name: str
    profile: Profile = field(default_factory=Profile)
    activities: Vocabulary = field(default_factory=Vocabulary)
    streams: Vocabulary = field(default_factory=Vocabulary)
    n_events: int = 0
    hours: ActiveHours = field(default_factory=lambda: ActiveHours.of_parts([]))
    hasher: TextHasher | None = None
    """Only while a piece with watched texts is read."""

    def read(self, piece: Piece, chunk_bytes: int = _CHUNK_BYTES) -> Iterator[pa.Table]:
        """Chunks of events in source order, large enough to be worth a spill."""
        batches: list[pa.RecordBatch] = []
        n_bytes, hours = 0, [self.hours]
        for batch in filter(len, piece.read(self.profile)):
            batches.append(self._encode(batch))
            if "time" in batch.schema.names:
                hours.append(ActiveHours.of(to_numpy(batch["time"])))
            if piece.interpretation.columns.message:
                require_few_shapes(len(self.activities), self.source_name)
            else:
                _require_few_activities(len(self.activities), len(self.streams) > 0, self.source_name)
            if (n_bytes := n_bytes + batches[-1].nbytes) >= chunk_bytes:
                yield pa.Table.from_batches(batches)
                batches, n_bytes, hours = [], 0, [ActiveHours.of_parts(hours)]
        self.hours = ActiveHours.of_parts(hours)
        if batches:
            yield pa.Table.from_batches(batches)

    def _encode(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns["activity"] = to_arrow(self.activities.encode(columns["activity"]))
        if "stream" in columns:
            columns["stream"] = to_arrow(self.streams.encode(columns["stream"]))
        _require_few_streams(len(self.streams), self.source_name)
        if "begin" in columns:
            columns["begin"] = to_arrow(filled_with(columns["begin"], to_numpy(columns["time"])))
        for name, column in columns.items():
            if name.startswith(ATTRIBUTE_PREFIX):
                columns[name] = to_arrow(self._numbers(column))
        first_row = (self.index << _ROW_BITS) + self.n_events
        columns["row"] = to_arrow(np.arange(first_row, first_row + len(batch)))
        self.n_events += len(batch)
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _numbers(self, attribute: pa.Array) -> NDArray[Any]:
        if pa.types.is_floating(attribute.type):
            return filled_with(attribute, np.nan)
        self.hasher = self.hasher or TextHasher()
        return self.hasher(attribute)


@dataclass(frozen=True)
class Recoder:
    """From one piece's codes to the whole log's."""

    activities: Codes
    streams: Codes

    def of(self, column: str, codes: NDArray[Any]) -> Codes:
        return (self.activities if column == "activity" else self.streams).take(codes)


class Census:
    """What reading all pieces found. Names are sorted, so their codes do not depend on the pieces."""

    def __init__(
        self,
        readers: list[PieceReader],
        source: Source,
        settings: ReadSettings,
        portion: Portion,
        templates: Sequence[str] = (),
        keeps_shapes: bool = False,
    ) -> None:
        """Messages are named by the known `templates` and by new ones, unless the caller `keeps_shapes`."""
        skipped = Profile(n_rows=portion.n_skipped, n_left_out=portion.n_skipped)
        self.profile = sum((reader.profile for reader in readers), skipped)
        require_usable(self.profile, source, settings)
        self.n_events = sum(reader.n_events for reader in readers)
        read = _sorted_union(reader.activities for reader in readers)
        names, self.templates = dict(zip(read, read, strict=True)), tuple(templates)
        self.streams = _sorted_union(reader.streams for reader in readers) or (WHOLE_LOG,)
        _require_few_streams(len(self.streams), source.name)
        if source.has_messages:
            require_few_shapes(len(read), source.name)
            fitted, self.templates = name_shapes(read, templates)
            require_few_activities(len(set(fitted.values())), source.name)
            names = names if keeps_shapes else fitted
        else:
            _require_few_activities(len(read), bool(source.interpretation.columns.stream), source.name)
        self.activities = tuple(sorted(set(names.values())))
        activity_codes = {name: code for code, name in enumerate(self.activities)}
        stream_codes = {name: code for code, name in enumerate(self.streams)}
        self.recoders = [
            # The appended code is the one that index -1, an event without an activity, picks.
            Recoder(
                np.array(
                    [*(activity_codes[names[name]] for name in reader.activities), NO_ACTIVITY], np.int32
                ),
                np.array([*map(stream_codes.get, reader.streams)], np.int32),
            )
            for reader in readers
        ]
        hours = portion.completed(ActiveHours.of_parts([reader.hours for reader in readers]))
        lookback = settings.lookback // MICROSECOND if settings.lookback else None
        self.newest = None
        if len(hours.lasts):
            self.newest = int(hours.lasts[-1]) if settings.as_of else hours.last_plausible(lookback)
        self.strays = hours if self.newest is None else hours.after(self.newest)
        as_of = to_micros(settings.as_of) if settings.as_of else self.newest
        since = None if as_of is None or lookback is None else as_of - lookback
        self.view = View(settings.order, as_of, since)
        self._source, self._settings = source, settings

    def describe_empty(self) -> str:
        """Why no case was found."""
        as_of, since, newest = (
            moment and f"{to_datetime(moment):%Y-%m-%d %H:%M}"
            for moment in (self.view.as_of, self.view.since, self.newest)
        )
        name = self._source.name
        if as_of is None:
            return f"{name} has no events that its settings keep."
        window = f"{name} has no event {f'from {since} ' if since else 'up '}to {as_of} UTC."
        if newest is None:
            return f"{window} Check that the feed is running, or give a later as_of."
        return (
            f"{window} Its newest is at {newest}. Check that the feed is running, or give that time as as_of."
        )

    def grouping(self, for_check: bool = False) -> Grouping:
        """A check keeps old cases, since their awaited steps may have become overdue."""
        source, since = self._source, None if for_check else self.view.since
        return Grouping(self._settings, source.is_ordered, since, is_newest_first=source.is_newest_first)


def require_times(source: Source, settings: ReadSettings) -> None:
    for name in ("lookback", "session_gap"):
        if getattr(settings, name) is not None and not source.has_times:
            raise InputError(
                f"{source.name} has no event times, which {name} needs. Name their column as timestamp."
            )


def _sorted_union(vocabularies: Iterable[Vocabulary]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*vocabularies)))


def _require_few_activities(n_activities: int, is_split: bool, source_name: str) -> None:
    """The limit holds for each stream, which is known only once the cases are grouped."""
    if not is_split or n_activities > _MAX_ACTIVITIES_OF_ALL_STREAMS:
        require_few_activities(n_activities, source_name)


def _require_few_streams(n_streams: int, source_name: str) -> None:
    if n_streams > MAX_STREAMS:
        raise InputError(
            f"{source_name} splits into more than {MAX_STREAMS:,} streams. Give as `by` a column with fewer "
            "values, such as a process, tenant or host."
        )

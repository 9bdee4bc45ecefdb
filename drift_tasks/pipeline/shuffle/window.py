"""Narrows Parquet to the rows that a lookback needs, so that a night costs its window and not the history.

Those are the row groups that reach into the window and, of the older ones, the rows of cases that do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from drift_tasks.log.arrays import DAY, HOUR, MICROSECOND, Bools, Ints, factorize, to_micros
from drift_tasks.log.strays import ActiveHours
from drift_tasks.pipeline.shuffle.skimming import ChosenRows, RowGroups, Skimmer, parquet_of
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Piece, Source
from drift_tasks.sources.rows import Reader
from drift_tasks.sources.source import HiveReader

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_FEWEST_ROWS = 500_000
_LARGEST_SHARE = 0.6
"""Where more of the rows reach into the window, a full read is as fast."""
_NEVER = 2**62


@dataclass(frozen=True)
class Excerpt:
    """What is to be read of a source."""

    pieces: list[Piece]
    n_skipped: int = 0
    since: int | None = None
    """Every case that has an event from this hour on is whole. None if all are."""
    earlier: ActiveHours | None = None
    """What is known of the times before that."""

    @property
    def estimated_rows(self) -> int:
        return sum(reader.estimated_rows for piece in self.pieces for reader in piece.readers)

    def covers(self, since: int | None) -> bool:
        """Rows that reading left out may have set the end of the log too late."""
        return self.since is None or (since is not None and since >= self.since)

    def completed(self, hours: ActiveHours) -> ActiveHours:
        if self.since is None or self.earlier is None:
            return hours
        return ActiveHours.of_parts([self.earlier, hours.after(self.since - 1)])


class _Period(NamedTuple):
    since: int
    until: int
    linked_until: int
    """A case may reach back before the period if it has an event from `since` to this time."""

    def recent(self, groups: RowGroups) -> Bools:
        return (groups.latest >= self.since) & (groups.earliest <= self.until)


_Surveyed = tuple[Piece, list[RowGroups]]


def excerpt_of(source: Source, settings: ReadSettings, run: Map = map) -> Excerpt:
    whole = Excerpt(source.pieces)
    if (
        not settings.lookback
        or source.estimated_rows < _FEWEST_ROWS
        or not all(map(_can_skim, source.pieces))
    ):
        return whole
    surveys = list(run(partial(_survey, settings.as_of is None), source.pieces))
    if None in surveys:
        return whole
    groups = [each for own, _ in surveys for each in own]
    lookback = settings.lookback // MICROSECOND
    if settings.as_of:
        until = to_micros(settings.as_of)
        since = (until - lookback) // HOUR * HOUR
        latest = np.concatenate([each.latest for each in groups])
        hours = ActiveHours.of(latest[latest < since]) if (latest < since).any() else ActiveHours.of_parts([])
    else:
        until, hours = _NEVER, ActiveHours.of_parts([hours for _, hours in surveys])
        if not len(hours.lasts):
            return whole
        since = (hours.last_plausible(lookback) - lookback - min(lookback // 4, 4 * DAY)) // HOUR * HOUR
    gap = settings.session_gap
    period = _Period(since, until, since + gap // MICROSECOND if gap else until)
    n_recent = sum(int(np.diff(each.bounds) @ period.recent(each)) for each in groups)
    if n_recent > _LARGEST_SHARE * source.estimated_rows:
        return whole
    surveyed = [(piece, own) for piece, (own, _) in zip(source.pieces, surveys, strict=True)]
    recent = [(piece, own) for piece, own in surveyed if any(period.recent(each).any() for each in own)]
    linked = np.sort(np.concatenate([np.empty(0, np.int64), *run(partial(_linked, period), recent)]))
    pieces = [piece for piece in run(partial(_narrowed, period, linked), surveyed) if piece.readers]
    excerpt = Excerpt(pieces, 0, since, hours.before(since))
    return replace(excerpt, n_skipped=source.estimated_rows - excerpt.estimated_rows)


def _can_skim(piece: Piece) -> bool:
    columns = piece.interpretation.columns  # A message's templates are learned from all rows.
    return columns.allows_bounds and not columns.message and all(map(parquet_of, piece.readers))


def _skimmers(piece: Piece) -> list[Skimmer]:
    return [Skimmer(parquet, piece.interpretation) for parquet in map(parquet_of, piece.readers) if parquet]


def _survey(counts_hours: bool, piece: Piece) -> tuple[list[RowGroups], ActiveHours] | None:
    surveys = [survey for skimmer in _skimmers(piece) if (survey := skimmer.survey(counts_hours))]
    if len(surveys) < len(piece.readers):
        return None
    hours = ActiveHours.of_parts(list(chain.from_iterable(hours for _, hours in surveys)))
    return [groups for groups, _ in surveys], hours


def _linked(period: _Period, surveyed: _Surveyed) -> Ints:
    """The hashes of the case ids whose earlier rows are needed."""
    found = [np.empty(0, np.int64)]
    for skimmer, groups in zip(_skimmers(surveyed[0]), surveyed[1], strict=True):
        if (wanted := period.recent(groups) & (groups.earliest <= period.linked_until)).any():
            reader, _ = skimmer.around(groups, wanted)
            times, is_read = skimmer.times(reader)
            is_linking = is_read & (times >= period.since) & (times <= period.linked_until)
            found.append(skimmer.hashes(reader)[is_linking])
    return factorize(np.concatenate(found))[0]


def _narrowed(period: _Period, linked: Ints, surveyed: _Surveyed) -> Piece:
    piece, readers = surveyed[0], []
    # A look at one byte rules out nearly all other ids.
    sieve = np.zeros(1 << min(len(linked).bit_length() + 5, 26), np.bool_)
    sieve[linked & (len(sieve) - 1)] = True
    for reader, skimmer, groups in zip(piece.readers, _skimmers(piece), surveyed[1], strict=True):
        sizes = np.diff(groups.bounds)
        is_chosen = np.repeat(period.recent(groups), sizes)
        if len(linked) and (is_old := groups.latest < period.since).any():
            older, rows = skimmer.around(groups, is_old)
            hashes = skimmer.hashes(older)
            likely = np.flatnonzero(sieve.take(hashes & (len(sieve) - 1)))
            is_linked = linked.take(np.searchsorted(linked, hashes[likely]), mode="clip") == hashes[likely]
            is_chosen[rows][likely[is_linked]] = True
        if is_chosen.any():
            holds_chosen = np.diff(np.searchsorted(np.flatnonzero(is_chosen), groups.bounds)) > 0
            parquet, rows = skimmer.around(groups, holds_chosen)
            chosen: Reader = ChosenRows.of(parquet, is_chosen[rows])
            readers.append(replace(reader, reader=chosen) if isinstance(reader, HiveReader) else chosen)
    return replace(piece, readers=tuple(readers))

"""Narrows Parquet to the rows that a lookback needs, so that a night costs its window and not the history.

Those are the row groups that reach into the window and, of the older ones, the rows of cases that do.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from drift_tasks.log.arrays import DAY, HOUR, MICROSECOND, Bools, Ints, factorize, to_micros
from drift_tasks.log.strays import ActiveHours
from drift_tasks.pipeline.shuffle.skimming import Shelf, can_skim
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Piece, Source
from drift_tasks.sources.rows import Reader

type Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_FEWEST_ROWS = 500_000
_ROWS_A_FILE = 5000
"""Opening a file costs as much as reading this many."""
_LARGEST_SHARE = 0.6
"""Where more of the rows reach into the window, a full read is as fast."""
_NEVER = 2**62


@dataclass(frozen=True)
class Portion:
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

    def recent(self, shelf: Shelf) -> Bools:
        return (shelf.latest >= self.since) & (shelf.earliest <= self.until) & (shelf.sizes > 0)


def portion_of(source: Source, settings: ReadSettings, run: Map = map) -> Portion:
    whole = Portion(source.pieces)
    is_small = source.estimated_rows + _ROWS_A_FILE * len(source.readers) < _FEWEST_ROWS
    if not settings.lookback or is_small or not all(map(can_skim, source.pieces)):
        return whole
    surveys = list(run(partial(Shelf.survey, counts_hours=settings.as_of is None), source.pieces))
    if None in surveys:
        return whole
    shelves = [shelf for own, _ in surveys for shelf in own]
    lookback = settings.lookback // MICROSECOND
    if settings.as_of:
        until = to_micros(settings.as_of)
        since = (until - lookback) // HOUR * HOUR
        latest = np.concatenate([shelf.latest for shelf in shelves])
        hours = ActiveHours.of(latest[latest < since]) if (latest < since).any() else ActiveHours.of_parts([])
    else:
        until, hours = _NEVER, ActiveHours.of_parts([hours for _, hours in surveys])
        if not len(hours.lasts):
            return whole
        since = (hours.last_plausible(lookback) - lookback - min(lookback // 4, 4 * DAY)) // HOUR * HOUR
    gap = settings.session_gap
    period = _Period(since, until, since + gap // MICROSECOND if gap else until)
    if (
        sum(int(shelf.sizes @ period.recent(shelf)) for shelf in shelves)
        > _LARGEST_SHARE * source.estimated_rows
    ):
        return whole
    recent = [shelf for shelf in shelves if period.recent(shelf).any()]
    linked = np.sort(np.concatenate([np.empty(0, np.int64), *run(partial(_linked, period), recent)]))
    chosen = run(partial(_chosen, period, linked), [own for own, _ in surveys])
    pieces = [replace(piece, readers=own) for piece, own in zip(source.pieces, chosen, strict=True) if own]
    portion = Portion(pieces, 0, since, hours.before(since))
    return replace(portion, n_skipped=source.estimated_rows - portion.estimated_rows)


def _linked(period: _Period, shelf: Shelf) -> Ints:
    """The hashes of the case ids whose earlier rows are needed."""
    if not (wanted := period.recent(shelf) & (shelf.earliest <= period.linked_until)).any():
        return np.empty(0, np.int64)
    times, is_read = shelf.times(wanted)
    return factorize(
        shelf.hashes(wanted)[is_read & (times >= period.since) & (times <= period.linked_until)]
    )[0]


def _chosen(period: _Period, linked: Ints, shelves: list[Shelf]) -> tuple[Reader, ...]:
    readers: list[Reader] = []
    # A look at one byte rules out nearly all other ids.
    sieve = np.zeros(1 << min(len(linked).bit_length() + 5, 26), np.bool_)
    sieve[linked & (len(sieve) - 1)] = True
    for shelf in shelves:
        is_chosen = np.repeat(period.recent(shelf), shelf.sizes)
        if len(linked) and (is_old := (shelf.latest < period.since) & (shelf.sizes > 0)).any():
            hashes = shelf.hashes(is_old)
            is_linked = sieve.take(hashes & (len(sieve) - 1))
            likely = hashes[is_linked]
            is_linked[is_linked.copy()] = linked.take(np.searchsorted(linked, likely), mode="clip") == likely
            is_chosen[np.repeat(is_old, shelf.sizes)] = is_linked
        readers += shelf.readers_of(is_chosen)
    return tuple(readers)

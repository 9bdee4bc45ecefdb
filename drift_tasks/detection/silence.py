"""When a stream has been quiet for too long, judged by its own usual gaps.

Gaps are counted in open hours: the hours of the week in which the stream is ever active. So an office's
weekend is no gap at all, and its feed is missed within days of dying.
"""

import numpy as np

from drift_tasks.log.arrays import HOUR, Bools, Ints, factorize
from drift_tasks.log.batch import StreamBatch, ascending_within, bounds_of, owners_of, ranks_among

_DAY = 24
_WEEK = 7 * _DAY
_HISTORY = 52 * _WEEK
# Hours count from 1970, which began on a Thursday.
_IS_WEEKEND = np.isin(np.arange(_WEEK) // _DAY, (2, 3))
_HOUR_BITS = 40
"""Enough for any hour, before 1970 too."""

_MIN_CASES = 50
_MIN_DAYS = 10
"""A stream is judged once it has that many cases, or this many active days."""
_LOADING_DELAY = 4
"""The hours by which rows may be late without the feed being dead."""


def silent_after_each(batch: StreamBatch, since: int | None = None) -> list[int | None]:
    """By member, the time after which it is silent unless more events come; None if it has too few to tell.

    Give `since` if only some of the cases from before that time are present.
    """
    if not batch.cases.has_times:
        return [None] * len(batch)
    owners, hours = _active_hours(batch)
    if since is not None:
        owners, hours = owners[hours >= since // HOUR], hours[hours >= since // HOUR]
    opens_day = (np.diff(owners, prepend=-1) != 0) | (np.diff(hours // _DAY, prepend=0) != 0)
    n_days = np.bincount(owners[opens_day], minlength=len(batch))
    can_tell = n_days >= np.where(batch.sizes < _MIN_CASES, _MIN_DAYS, 1)
    latest = hours[bounds_of(owners, len(batch))[1:][owners] - 1]
    kept = can_tell[owners] & (hours > latest - _HISTORY)
    bounds = np.unique(bounds_of(owners[kept], len(batch)))  # Of the members that can tell.
    deadlines = iter(_deadlines(hours[kept], bounds).tolist() if kept.any() else ())
    return [next(deadlines) if tells else None for tells in can_tell.tolist()]


def _active_hours(batch: StreamBatch) -> tuple[Ints, Ints]:
    """Each member with each hour in which one of its cases starts or ends, in order."""
    keys = np.sort(factorize(np.concatenate(batch.map(_hour_keys)))[0])
    owners, hours = np.divmod(keys + 2 ** (_HOUR_BITS - 1), 2**_HOUR_BITS)
    return owners, hours - 2 ** (_HOUR_BITS - 1)


def _hour_keys(batch: StreamBatch) -> Ints:
    hours = np.array([batch.log.start_times, batch.log.end_times]) // HOUR
    return factorize((hours + (owners_of(batch.bounds) << _HOUR_BITS)).ravel())[0]


def _deadlines(hours: Ints, bounds: Ints) -> Ints:
    """Of streams whose active hours lie between these bounds."""
    owners, firsts, lasts = owners_of(bounds), hours[bounds[:-1]], hours[bounds[1:] - 1]
    is_open = _is_open(owners, hours, firsts, lasts)
    open_until = np.cumsum(is_open, axis=1, dtype=np.int64)
    n_open, spans = open_until[:, -1], lasts - firsts + 1
    # A clock that runs only in open hours.
    ticks = hours // _WEEK * n_open[owners] + open_until[owners, hours % _WEEK] - 1
    gaps = np.delete(np.diff(ticks), bounds[1:-1] - 1)
    unusual = _unusual_gaps(gaps, bounds - np.arange(len(bounds)), spans // _WEEK)
    patience = np.maximum(unusual, _least_patience(open_until, spans))
    weeks, ticks_into_week = np.divmod(ticks[bounds[1:] - 1] + patience, n_open)
    last_hours: Ints = weeks * _WEEK + np.argmax(open_until > ticks_into_week[:, None], axis=1)
    return (last_hours + 1 + _LOADING_DELAY) * HOUR


def _is_open(owners: Ints, hours: Ints, firsts: Ints, lasts: Ints) -> Bools:
    """By stream and hour of the week. Where a short history lacks the weekend, that counts as closed."""
    is_covered = (np.arange(_WEEK) - firsts[:, None]) % _WEEK < (lasts - firsts)[:, None]
    is_open: Bools = ~(is_covered | _IS_WEEKEND)
    is_open[owners, hours % _WEEK] = True
    return is_open


def _unusual_gaps(gaps: Ints, bounds: Ints, n_weeks: Ints) -> Ints:
    owners, n_gaps = owners_of(bounds), np.diff(bounds)
    # A gap that comes less than every three weeks was an outage, and must not excuse the next one.
    n_usual = n_gaps - np.minimum(n_weeks // 3, n_gaps // 20)
    is_usual = ranks_among(owners) < n_usual[owners]
    usual, owners = gaps[ascending_within(bounds, gaps)][is_usual], owners[is_usual]
    longest = np.zeros(len(n_gaps), np.int64)
    np.maximum.at(longest, owners, usual)
    means = np.bincount(owners, usual, len(n_gaps)) / np.maximum(n_usual, 1)
    variances = np.bincount(owners, (usual - means[owners]) ** 2, len(n_gaps)) / np.maximum(n_usual, 1)
    # The second bound holds where arrivals are random and too few for the longest gap to have shown.
    unusual: Ints = np.maximum(2 * longest, means + 12 * np.sqrt(variances)).astype(np.int64)
    return unusual


def _least_patience(open_until: Ints, spans: Ints) -> Ints:
    """`open_until` counts a stream's open hours up to each hour of the week."""
    n_open = open_until[:, -1:]
    half_a_week = (n_open[:, 0] + 1) // 2
    running = np.hstack([open_until, n_open + open_until[:, :_DAY]])
    # One that takes weekends off takes public holidays too, up to two in a row.
    takes_days_off = (running[:, _DAY:] == running[:, :-_DAY]).any(axis=1)
    has_shown_rhythm = spans >= _WEEK
    return np.where(has_shown_rhythm, half_a_week * takes_days_off, np.minimum(half_a_week, _DAY))

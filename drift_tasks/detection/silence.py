"""When a stream has been quiet for too long, judged by its own usual gaps.

Gaps are counted in open hours: the hours of the week in which the stream is ever active. So an office's
weekend is no gap at all, and its feed is missed within days of dying.
"""

import numpy as np

from drift_tasks.log.arrays import HOUR, Bools, Ints, factorize
from drift_tasks.log.eventlog import Cases, EventLog, Span

_DAY = 24
_WEEK = 7 * _DAY
_HISTORY = 52 * _WEEK
# Hours count from 1970, which began on a Thursday.
_IS_WEEKEND = np.isin(np.arange(_WEEK) // _DAY, (2, 3))

_MIN_CASES = 50
_MIN_DAYS = 10
_LOADING_DELAY = 4
"""The hours by which rows may be late without the feed being dead."""


def silent_after(cases: Cases, since: int | None = None) -> int | None:
    """The time after which the stream is silent unless more events come; None if it has too few to tell.

    Give `since` if only some of the cases from before that time are present.
    """
    if not cases.has_times or 2 * len(cases) < _MIN_DAYS:
        return None
    hours = np.unique(np.concatenate(cases.map(_active_hours, cases.split(Span(0, len(cases))))))
    if since is not None:
        hours = hours[hours >= since // HOUR]
    if not len(hours) or (len(cases) < _MIN_CASES and len(np.unique(hours // _DAY)) < _MIN_DAYS):
        return None
    hours = hours[hours > hours[-1] - _HISTORY]
    open_hours = np.flatnonzero(_is_open(hours))
    ticks = hours // _WEEK * len(open_hours) + np.searchsorted(open_hours, hours % _WEEK)
    span = int(hours[-1] - hours[0]) + 1
    patience = max(_unusual_gap(np.diff(ticks), span // _WEEK), _least_patience(open_hours, span))
    week, index = divmod(int(ticks[-1]) + patience, len(open_hours))
    return (week * _WEEK + int(open_hours[index]) + 1 + _LOADING_DELAY) * HOUR


def _active_hours(log: EventLog) -> Ints:
    assert log.start_times is not None and log.end_times is not None
    hours = np.concatenate([log.start_times, log.end_times]) // HOUR
    return hours if len(log) < 1000 else factorize(hours)[0]


def _is_open(hours: Ints) -> Bools:
    """Of the hours that a short history has not covered, those of a weekend are taken to be closed."""
    is_open = ~_IS_WEEKEND
    is_open[np.arange(hours[0], min(hours[-1], hours[0] + _WEEK)) % _WEEK] = False
    is_open[hours % _WEEK] = True
    return is_open


def _unusual_gap(gaps: Ints, n_weeks: int) -> int:
    # A gap that comes less than every three weeks was an outage, and must not excuse the next one.
    n_outages = min(n_weeks // 3, len(gaps) // 20)
    usual = np.sort(gaps)[: len(gaps) - n_outages]
    if not len(usual):
        return 0
    # The second bound holds where arrivals are random and too few for the longest gap to have shown.
    return int(max(2 * usual[-1], usual.mean() + 12 * usual.std()))


def _least_patience(open_hours: Ints, span: int) -> int:
    half_a_week = (len(open_hours) + 1) // 2
    if span < _WEEK:  # The stream has yet to show its rhythm.
        return min(half_a_week, _DAY)
    # One that takes weekends off takes public holidays too, up to two in a row.
    takes_days_off = np.diff(open_hours, append=open_hours[0] + _WEEK).max() > _DAY
    return half_a_week if takes_days_off else 0

"""The years that syslog leaves out of its dates.

Lines are in order, give or take a month. The last one is in the latest year that the file's own time allows.
"""

import calendar
import time
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Ints, text_array, to_arrow, to_datetime
from drift_tasks.sources.spellings import SECOND
from drift_tasks.sources.vectors import from_mask, integers, text_scalar

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
YEARLESS = rf"^(?:{'|'.join(_MONTHS)}) [ \d]?\d \d\d:\d\d:\d\d(?:[.,]\d+)?"
# Days are numbered as if every month had 31.
_MONTH, _YEAR, _LEAP_DAY = 31, 12 * 31, 31 + 28
_NO_DAY = -1
_SLACK_SECONDS = 2 * 86_400  # For zones and clocks.


class Calendar(NamedTuple):
    column: str
    day: int
    """Of the line before, counted from the year 0."""

    @classmethod
    def of_stretches(cls, column: str, days: Sequence[Ints], modified: float | None) -> list[Self]:
        """Given the days of the year that each stretch of a file shows, from its first line on."""
        days = [of_one[of_one != _NO_DAY] for of_one in days]
        in_year = np.concatenate(days)
        counted = _counted(in_year, int(in_year[0]))
        latest = to_datetime(int((modified or time.time()) + _SLACK_SECONDS) * SECOND).date()
        n_years = (_number(latest) - int(counted.max())) // _YEAR
        leap_years = set((counted[in_year == _LEAP_DAY] // _YEAR).tolist())
        # A 29 February in the log moves it back to the nearest year that has one.
        n_years -= next((n for n in range(4) if all(calendar.isleap(y + n_years - n) for y in leap_years)), 0)
        firsts = np.minimum(np.cumsum([0, *map(len, days[:-1])]), len(counted) - 1)
        return [cls(column, int(day) + n_years * _YEAR) for day in counted[firsts]]

    def with_years(self, times: pa.Array) -> tuple[pa.Array, Self]:
        """In ISO 8601, and the calendar for the lines that follow. Times of another spelling stay."""
        days = days_of(times)
        if not (is_yearless := days != _NO_DAY).any():
            return times, self
        counted = np.full(len(days), self.day)
        counted[is_yearless] = _counted(days[is_yearless], self.day)
        distinct, codes = np.unique(counted, return_inverse=True)
        dates = [
            f"{day // _YEAR}-{day % _YEAR // _MONTH + 1:02}-{day % _MONTH + 1:02}"
            for day in distinct.tolist()
        ]
        clocks = pc.ascii_ltrim(pc.utf8_slice_codeunits(times, len("Jan 31")), " ")
        whole = pc.binary_join_element_wise(text_array(dates).take(to_arrow(codes)), clocks, text_scalar(" "))
        following = self._replace(day=int(counted[is_yearless][-1]))
        return pc.if_else(from_mask(is_yearless), whole, times), following


def days_of(times: pa.Array) -> Ints:
    """Each time's day of the year."""
    heads = pc.utf8_slice_codeunits(times, 0, len("Jan 31 12:")).dictionary_encode()
    days = []
    for head in heads.dictionary.to_pylist():
        month, day, hour = [*head.split(), "", "", ""][:3]
        is_date = month in _MONTHS and day.isdecimal() and 1 <= int(day) <= _MONTH and ":" in hour
        days.append(_MONTHS.index(month) * _MONTH + int(day) - 1 if is_date else _NO_DAY)
    return np.array(days, np.int64)[integers(heads.indices)]


def _counted(days: Ints, previous: int) -> Ints:
    """A step back of up to a month is disorder. Any other goes forward, perhaps into the next year."""
    steps = (np.diff(days, prepend=previous % _YEAR) + _MONTH) % _YEAR - _MONTH
    return np.asarray(previous + np.cumsum(steps))


def _number(day: date) -> int:
    return day.year * _YEAR + (day.month - 1) * _MONTH + day.day - 1

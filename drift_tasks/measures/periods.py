"""The stretches of calendar time in which measures are counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from drift_tasks.log.arrays import DAY, HOUR, Ints
from drift_tasks.log.eventlog import EventLog
from drift_tasks.measures.quantiles import quantile

SECOND = 1_000_000
MINUTE = 60 * SECOND
_NAMES = {
    SECOND: "a second",
    10 * SECOND: "in 10 seconds",
    MINUTE: "a minute",
    10 * MINUTE: "in 10 minutes",
    HOUR: "an hour",
    DAY: "a day",
    7 * DAY: "a week",
}
_FEWEST, _MOST = 16, 6000
_STRAY = 0.01
"""This share of the events may lie far back without lengthening the periods."""


class Window(NamedTuple):
    """Before a change, from `start` to `split`, and after it until `end`."""

    start: int
    split: int
    end: int

    @property
    def longer_side(self) -> int:
        return max(self.split - self.start, self.end - self.split)


@dataclass(frozen=True)
class Periods:
    start: int
    length: int
    n: int
    first_time: int
    """Of the stream's events, those before `lookback` included."""
    last_time: int
    """Nothing is known after the last event, however late `as_of` is: the feed may lag or be dead."""
    seen_from: int
    """Where `lookback` or the stream begins."""

    @classmethod
    def of(cls, sample: EventLog, first_time: int, last_time: int) -> Self:
        """Days where there are enough of them, since a day holds a whole turn of office hours."""
        assert sample.event_times is not None
        times, since = sample.event_times.values, max(first_time, sample.view.since or first_time)
        span = last_time - max(since, int(quantile(times, _STRAY)))
        fitting = [length for length in _NAMES if length <= DAY and _FEWEST * length <= span]
        length = 7 * DAY if span > _MOST * DAY else max(fitting, default=SECOND)
        end = last_time // length + 1
        first = min(max(since // length, end - _MOST), end - 1)
        return cls(first * length, length, end - first, first_time, last_time, since)

    @property
    def span(self) -> int:
        return self.n * self.length

    @property
    def is_sliding(self) -> bool:
        """Whether `lookback` hides the stream's beginning."""
        return self.first_time < self.seen_from

    @property
    def each(self) -> str:
        return _NAMES[self.length]

    def index(self, moments: Any) -> Ints:
        indices: Ints = (moments - self.start) // self.length
        return indices

    def moment(self, index: int) -> int:
        return self.start + index * self.length

    def window(self, indices: Window) -> Window:
        return Window(*map(self.moment, indices))

    def whole_until(self, moments: Any) -> Ints:
        """The end of the last period that is over by then. A part of a day has its own mix of hours."""
        ends: Ints = (moments + self.length // 50) // self.length * self.length
        return ends

    @property
    def turn(self) -> int:
        """The periods after which the rhythm repeats. Without one, a week's worth of days serves as well."""
        return 24 if self.length == HOUR and self.span > DAY else 7

    @cached_property
    def strata(self) -> Ints:
        """Periods that are alike: the same weekday, or the same hour of a weekday or of a weekend."""
        starts = self.start + np.arange(self.n) * self.length
        weekdays = (starts // DAY + 3) % 7
        if self.length == DAY:
            return weekdays
        if self.length > DAY or self.span <= DAY:
            return np.zeros(self.n, np.int64)
        return np.unique(starts % DAY // HOUR * 2 + (weekdays >= 5), return_inverse=True)[1]

"""A log's events side by side, each with what came next. A running case is as good as a finished one."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog
from drift_tasks.log.sampling import scattered
from drift_tasks.measures.periods import Periods
from drift_tasks.measures.relations import EDGE

_USUAL_WAITS = 0.995
_STRAY_OPENINGS = 0.03
_CERTAIN = 5


@dataclass(frozen=True, eq=False)
class Steps:
    """Each case also has a step for its start, whose activity is `EDGE`."""

    log: EventLog
    periods: Periods
    coverage: float
    """The share of the stream's cases that the log holds."""
    case: Ints
    event: Ints
    """The index among the log's events. A start has that of its first event."""
    activity: Ints
    time: Ints
    following: Ints
    """The next activity, or `EDGE` if none has come."""
    wait: Ints
    """Until the next activity began, or until the stream's last event."""
    counts: Bools
    """A case counts once per activity and period, or a single busy one could fill a period."""

    @classmethod
    def of(cls, log: EventLog, periods: Periods, coverage: float = 1.0) -> Steps:
        assert log.event_times is not None
        traces, times = log.variants.take(log.case_variants), log.event_times.values
        columns = np.empty((6, len(times) + np.count_nonzero(traces.lengths)), np.int64)
        counts = np.empty(columns.shape[1], np.bool_)
        begins = times if log.event_begins is None else log.event_begins.values
        clock = periods.start, periods.length, periods.last_time
        _unroll(traces.values, traces.offsets, times, begins, clock, len(log.activities), columns, counts)
        case, event, activity, time, following, wait = columns
        return cls(log, periods, coverage, case, event, activity, time, following, wait, counts)

    def only(self, wanted: Bools | Ints) -> Steps:
        columns = {field.name: getattr(self, field.name)[wanted] for field in fields(self)[3:]}
        return replace(self, **columns)

    def name(self, activity: int) -> str | None:
        return None if activity == EDGE else self.log.activities[activity]

    def values(self, attribute: str) -> NDArray[Any]:
        values: NDArray[Any] = self.log.attributes[attribute].values.values[self.event]
        return values

    def within(self, start: int, end: int) -> Bools:
        return (self.time >= start) & (self.time < end)

    @cached_property
    def is_start(self) -> Bools:
        is_start: Bools = self.activity == EDGE
        return is_start

    def positions(self, n_cases: int) -> Ints:
        """Of the sampled cases, in a stream of this many."""
        return np.flatnonzero(scattered(np.arange(n_cases)) < self.coverage)

    @cached_property
    def period(self) -> Ints:
        return self.periods.index(self.time)

    @cached_property
    def last_of_case(self) -> Ints:
        """For each start, the case's last step."""
        return np.flatnonzero(np.diff(self.case, append=-1))

    @cached_property
    def lasted(self) -> Ints:
        """For each start, the time from it to the case's last event so far."""
        return np.asarray(self.time[self.last_of_case] - self.time[self.is_start])

    @cached_property
    def true_starts_from(self) -> int:
        """A table that drops its old rows begins with cases that lack their heads. This is when they end."""
        first, n_activities = self.periods.first_time, len(self.log.activities)
        waits = self.wait[~self.is_start & (self.following != EDGE)]
        if not len(waits):
            return first
        order = np.argsort(self.time[self.is_start], kind="stable")
        openers, starts = self.following[self.is_start][order], self.time[self.is_start][order]
        n_opened = np.bincount(openers, minlength=n_activities)
        n_occurred = np.bincount(self.activity[~self.is_start], minlength=n_activities)
        is_odd = (2 * n_opened < n_occurred)[openers] & (n_opened[openers] < n_opened.max())
        usual = is_odd[len(is_odd) // 2 :].mean()
        excess = np.cumsum(is_odd - (2 * usual + _STRAY_OPENINGS))
        if excess.max() < _CERTAIN:
            return first
        # The last of them trail off for about as long again.
        return first + int(min(2 * (starts[excess.argmax()] - first), np.quantile(waits, _USUAL_WAITS)))


@kernel
def _unroll(
    activities: Ints,
    offsets: Ints,
    times: Ints,
    begins: Ints,
    clock: tuple[int, int, int],
    n_activities: int,
    columns: Ints,
    counts: Bools,
) -> None:
    start, length, last_time = clock
    last_case, last_period, step = np.full(n_activities, -1), np.zeros(n_activities, np.int64), 0
    for case in range(len(offsets) - 1):
        first, end = offsets[case], offsets[case + 1]
        for event in range(first - 1, end if end > first else first - 1):
            own = max(event, first)
            activity, time = EDGE if event < first else activities[event], times[own]
            columns[0, step], columns[1, step], columns[2, step], columns[3, step] = case, own, activity, time
            columns[4, step] = activities[event + 1] if event + 1 < end else EDGE
            columns[5, step] = max((begins[event + 1] if event + 1 < end else last_time) - time, 0)
            counts[step] = time >= start
            if activity != EDGE:
                period = (time - start) // length
                counts[step] &= last_case[activity] != case or last_period[activity] != period
                last_case[activity], last_period[activity] = case, period
            step += 1

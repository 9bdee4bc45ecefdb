"""A log's events side by side, each with what came next. A running case is as good as a finished one."""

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
from drift_tasks.measures.quantiles import quantile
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

    def only(self, wanted: Bools | Ints | slice) -> Steps:
        return replace(self, **{field.name: getattr(self, field.name)[wanted] for field in fields(self)[3:]})

    def name(self, activity: int) -> str | None:
        return None if activity == EDGE else self.log.activities[activity]

    def values(self, attribute: str) -> NDArray[Any]:
        values: NDArray[Any] = self.log.attributes[attribute].values.values[self.event]
        return values

    @cached_property
    def is_start(self) -> Bools:
        is_start: Bools = self.activity == EDGE
        return is_start

    @cached_property
    def is_counted_event(self) -> Bools:
        return self.counts & ~self.is_start

    def visits(self, activity: int) -> Ints:
        """The steps of an activity, or with `EDGE` the starts."""
        if activity not in self._visits:
            self._visits[activity] = (self.activity == activity).nonzero()[0]
        return self._visits[activity]

    @cached_property
    def _visits(self) -> dict[int, Ints]:
        return {}

    def during(self, steps: Ints, start: int, end: int) -> Ints:
        """Those of these steps that fall in this time."""
        times = self.time[steps]
        return steps[(times >= start) & (times < end)]

    def first_per_case(self, steps: Ints) -> Ints:
        """Of these steps, which are in order."""
        cases, is_first = self.case[steps], np.ones(len(steps), np.bool_)
        is_first[1:] = cases[1:] > cases[:-1]
        return steps[is_first]

    @cached_property
    def start_time(self) -> Ints:
        """For each start."""
        return self.time[self.visits(EDGE)]

    def positions(self, n_cases: int) -> Ints:
        """Of the sampled cases, in a stream of this many."""
        positions = np.arange(n_cases)
        return positions if self.coverage >= 1 else positions[scattered(positions) < self.coverage]

    @cached_property
    def period(self) -> Ints:
        return self.periods.index(self.time)

    @cached_property
    def last_of_case(self) -> Ints:
        """For each start, the case's last step."""
        ends: Ints = np.append(self.visits(EDGE), len(self.case))
        return ends[1:] - 1

    @cached_property
    def lasted(self) -> Ints:
        """For each start, the time from it to the case's last event so far."""
        return np.asarray(self.time[self.last_of_case] - self.start_time)

    @cached_property
    def true_starts_from(self) -> int:
        """A table that drops its old rows begins with cases that lack their heads. This is when they end."""
        first, n_activities = self.periods.first_time, len(self.log.activities)
        if not len(self.start_time):
            return first
        order = self.start_time.argsort(kind="stable")
        openers = self.following[self.visits(EDGE)[order]]
        n_opened = np.bincount(openers, minlength=n_activities)
        n_occurred = np.bincount(self.activity - EDGE, minlength=n_activities + 1)[1:]
        is_odd = (2 * n_opened < n_occurred)[openers] & (n_opened[openers] < n_opened.max())
        later = is_odd[len(is_odd) // 2 :]
        excess = (is_odd - (2 * np.count_nonzero(later) / len(later) + _STRAY_OPENINGS)).cumsum()
        if excess.max() < _CERTAIN:
            return first
        # Odd openers also occur within cases, so there are waits.
        waits = self.wait[~self.is_start & (self.following != EDGE)]
        # The last of them trail off for about as long again.
        last = self.start_time[order[excess.argmax()]]
        return first + int(min(2 * (last - first), quantile(waits, _USUAL_WAITS)))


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

"""How long a case may keep a check waiting, judged from how long the awaited step usually takes."""

import math
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from drift_tasks.log.arrays import MICROSECOND, Bools, Codes, Ints, factorize, offsets_of
from drift_tasks.log.eventlog import Cases, EventLog, Span, cases_holding

LATENESS = timedelta(days=3)
"""How long after its event a row may land in the source."""
ANY_STEP = -1

_NEARLY_ALL = 0.99
_FEWEST_WAITS = 20
_ENDING = 0.9
"""An activity ends cases if this share of its events are the last of theirs."""
_MOST_WAITS = 4096
_SAMPLES, _SAMPLE_EVENTS = 8, 2**16
_RECENT_CASES = 1000


@dataclass(frozen=True)
class Patience:
    """For a stream whose longest case duration was stated. A deadline has passed if it is before `now`."""

    now: int
    longest: int
    """No deadline is later than this after its case's last event."""

    def closing_times(self, log: EventLog) -> Ints:
        """When each case counts as finished."""
        assert log.start_times is not None
        return log.start_times + self.longest

    def deadlines(self, log: EventLog, cases: Ints, events: Codes, awaited: Codes) -> Ints:
        """Until when these events of these cases may wait for an activity, or for `ANY_STEP`."""
        return self.closing_times(log)[cases]


@dataclass(frozen=True)
class _LearnedPatience(Patience):
    waits: _Waits

    def closing_times(self, log: EventLog) -> Ints:
        assert log.end_times is not None
        lasts = np.append(log.variants.values, 0)[log.variants.offsets[1:] - 1] * (log.variants.lengths > 0)
        distinct, index = factorize(lasts)
        idle = np.array([self.waits.after(code) for code in distinct.tolist()], np.int64)
        closing: Ints = log.end_times + idle[index][log.case_variants]
        return closing

    def deadlines(self, log: EventLog, cases: Ints, events: Codes, awaited: Codes) -> Ints:
        assert log.event_times is not None
        deadlines, named = self.closing_times(log)[cases], np.flatnonzero(awaited != ANY_STEP)
        cases, events = cases[named], events[named]
        triggers = log.variants.values[log.variants.offsets[log.case_variants[cases]] + events]
        pairs, index = factorize(triggers.astype(np.int64) << 32 | awaited[named])
        seen = [self.waits.between(*divmod(pair, 2**32)) for pair in pairs.tolist()]
        limits, is_known = np.array(seen, np.int64).reshape(-1, 2)[index].T
        own = log.event_times.values[log.event_times.offsets[cases] + events] + limits
        deadlines[named] = np.where(is_known, own, np.maximum(own, deadlines[named]))
        return deadlines


def patience_for(cases: Cases, max_case_duration: timedelta | None = None) -> Patience | None:
    """None for a log without times, whose cases are all finished."""
    if not cases.has_times or not len(cases):
        return None
    last = last_time(cases)
    as_of = last if cases.view.as_of is None else cases.view.as_of
    if max_case_duration is not None:
        return Patience(as_of, max_case_duration // MICROSECOND)
    pieces = [piece for span in _sample_spans(cases) for piece in cases.split(span)]
    activities, times, lengths = map(np.concatenate, zip(*cases.map(_events, pieces), strict=True))
    bounds = offsets_of(lengths[lengths > 0])
    starts, ends = times[bounds[:-1]], times[bounds[1:] - 1]
    waits = _Waits(activities, times, np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
    return _LearnedPatience(
        _loaded_until(as_of, last, starts), 3 * int((ends - starts).max(initial=0)), waits
    )


def last_time(cases: Cases) -> int:
    return cases.reduce(_last_time, max)


def unfinished(log: EventLog, patience: Patience | None) -> Bools:
    """Which cases may still go on."""
    return np.zeros(len(log), np.bool_) if patience is None else patience.closing_times(log) >= patience.now


def _sample_spans(cases: Cases) -> list[Span]:
    """A sample of a stream from its first case to its last, or all of a small one."""
    size = cases_holding(cases, _SAMPLE_EVENTS)
    if len(cases) <= _SAMPLES * size:
        return [Span(0, len(cases))]
    starts = (index * (len(cases) - size) // (_SAMPLES - 1) for index in range(_SAMPLES))
    return [Span(start, start + size) for start in starts]


def _loaded_until(as_of: int, last: int, starts: Ints) -> int:
    """After an unusual silence the newest rows are probably late, and with them the awaited steps."""
    longest_pause = int(np.diff(np.sort(starts)[-_RECENT_CASES:]).max(initial=0))
    return last if 2 * longest_pause < as_of - last <= LATENESS // MICROSECOND else as_of


@dataclass(frozen=True)
class _Waits:
    """The events of a sample of cases, laid end to end."""

    activities: Codes
    times: Ints
    cases: Codes

    def after(self, activity: int) -> int:
        """How long a case may be idle after this activity. With few examples, as long as after any."""
        events = self._events_of(activity)
        if len(events) and self._is_ending[activity]:  # The few that are reopened must not hold up the rest.
            return self._after_any
        waits = self._until(events, events + 1)
        limit = _limit(waits, len(events))
        return limit if len(waits) >= _FEWEST_WAITS else max(limit, self._after_any)

    def between(self, trigger: int, awaited: int) -> tuple[int, bool]:
        """How long one activity may wait for another, and whether there were enough examples to tell."""
        events, answers = self._events_of(trigger), self._events_of(awaited)
        events = events[:: len(events) // _MOST_WAITS + 1]
        following = np.searchsorted(answers, events, side="right")
        answered = following < len(answers)
        waits = self._until(events[answered], answers[following[answered]])
        return _limit(waits, len(events)), len(waits) >= _FEWEST_WAITS

    @cached_property
    def _is_ending(self) -> Bools:
        is_last = np.diff(self.cases, append=-1) != 0
        is_ending: Bools = np.bincount(self.activities, is_last) >= _ENDING * np.bincount(self.activities)
        return is_ending

    @cached_property
    def _after_any(self) -> int:
        waits = np.diff(self.times)[(np.diff(self.cases) == 0) & ~self._is_ending[self.activities[:-1]]]
        return _limit(waits, len(waits))

    @cached_property
    def _by_activity(self) -> tuple[Ints, Ints]:
        return np.argsort(self.activities, kind="stable"), offsets_of(np.bincount(self.activities))

    def _events_of(self, activity: int) -> Ints:
        order, bounds = self._by_activity
        return order[bounds[activity] : bounds[activity + 1]] if activity + 1 < len(bounds) else order[:0]

    def _until(self, events: Ints, later: Ints) -> Ints:
        exists = later < len(self.cases)
        events, later = events[exists], later[exists]
        waits: Ints = (self.times[later] - self.times[events])[self.cases[later] == self.cases[events]]
        return waits


def _limit(waits: Ints, n_chances: int) -> int:
    """The 99th percentile, plus its distance from the median as room for the waits not yet seen."""
    if not len(waits):
        return 0
    waits = np.sort(waits)
    slow = int(waits[math.ceil(_NEARLY_ALL * len(waits)) - 1])
    if n_chances >= 5:  # One slow case or stray time must not set the limit alone.
        slow = min(slow, 3 * int(waits[:-1].max(initial=0)))
    return slow + max(slow - int(waits[len(waits) // 2]), slow // 10)


def _last_time(log: EventLog) -> int:
    assert log.end_times is not None
    return int(log.end_times.max())


def _events(log: EventLog) -> tuple[Codes, Ints, Ints]:
    assert log.event_times is not None
    return log.variants.take(log.case_variants).values, log.event_times.values, log.event_times.lengths

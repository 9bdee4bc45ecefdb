"""Bursts: minutes in which an ordinary activity occurs far more often than in its usual busiest minute.

Each case of a burst may look normal, as when a password is tried once from each of 500 addresses.
"""

import math
import operator
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import DAY, Bools, Codes, Ints, text_array, to_numpy
from drift_tasks.log.eventlog import Cases, EventLog
from drift_tasks.screening.overdue import last_time
from drift_tasks.statistics.comparison import Floor, compare
from drift_tasks.statistics.counts import Sums

_MINUTE = 60_000_000
_MINUTES_AN_HOUR, _MINUTES_A_DAY = 60, 1440
_REGULAR = 0.1
"""A level is usual if this share of the days reached it, as a weekly job's does, and at least two days."""
_FLOOR = Floor(ratio=3.0)
_FALSE_ALARMS_A_DAY = 0.01
_REMEMBERED = 28 * DAY
_MOST_TALLIED, _N_BUCKETS = 4_000_000, 8_388_593  # A prime.
"""A long log has nearly as many pairs of an activity and a minute as events, so they are first hashed."""
_PAUSE = 10
"""Minutes of calm that do not end a burst."""


class Burst(NamedTuple):
    activity: str
    start: int
    end: int
    peak: int
    usual: int
    n_events: int = 0
    n_cases: int = 0

    @property
    def summary(self) -> str:
        minutes = (self.end - self.start) // _MINUTE
        pace = "a minute" if minutes == 1 else f"{minutes:,} minutes, up to {self.peak:,} in one"
        usual = f"A busy minute normally has {self.usual:,}."
        return f"A burst: “{self.activity}” occurred {self.n_events:,} times in {pace}. {usual}"


class _PerMinute(NamedTuple):
    keys: Ints
    """Sorted. The activity is in the high bits, and the minute, made positive, in the low ones."""
    counts: Ints

    @property
    def activities(self) -> Ints:
        return self.keys >> 33

    @property
    def minutes(self) -> Ints:
        return self.keys % 2**33 - 2**32


def usual_peaks(cases: Cases, without: tuple[str, ...] = ()) -> dict[str, int]:
    """Per activity, the events of its usual busiest minute. An attack in the period does not set it."""
    if not cases.has_times or not cases.n_events:
        return {}
    since = last_time(cases) - _REMEMBERED
    tally = cases.reduce(partial(_per_minute, since, without=without), _added)
    if not len(tally.keys):
        return {}
    minutes = tally.minutes - tally.minutes.min()
    span = int(minutes.max()) + 1
    length = next((length for length in (_MINUTES_A_DAY, _MINUTES_AN_HOUR) if span >= 2 * length), span)
    rank = max(min(2, span // length), math.ceil(_REGULAR * span / length))
    firsts = np.flatnonzero(np.diff(tally.activities << 33 | minutes // length, prepend=-1))
    activities, peaks = tally.activities[firsts], np.maximum.reduceat(tally.counts, firsts)
    order = np.lexsort((-peaks, activities))
    chosen = order[np.arange(len(order)) - np.searchsorted(activities, activities) == rank - 1]
    usual = np.ones(len(cases.activities), np.int64)
    usual[activities[chosen]] = peaks[chosen]
    return dict(zip(cases.activities, usual.tolist(), strict=True))


def find_bursts(cases: Cases, peaks: Mapping[str, int], since: int | None = None) -> list[Burst]:
    """In order of time, those of the activities in `peaks` that lasted until `since` or later."""
    if not peaks or not cases.has_times or not cases.n_events:
        return []
    bar = math.log(len(peaks) * _MINUTES_A_DAY / _FALSE_ALARMS_A_DAY)
    crowded = None
    if since is None and cases.n_events > _MOST_TALLIED:
        # An event adds at most log 2 to the evidence, so the other buckets hold no burst.
        crowded = cases.reduce(_per_bucket, operator.add) > bar / math.log(2)
    tally = cases.reduce(
        partial(_per_minute, None if since is None else since - DAY, crowded=crowded), _added
    )
    usual = np.array([peaks.get(name, 0) for name in cases.activities], np.int64)[tally.activities]
    high = np.flatnonzero((usual > 0) & (tally.counts > usual))
    # Each microsecond of a minute is a trial, which an event may hit.
    trials = np.full((1, 1), float(_MINUTE))
    before, after = (Sums(hits[None, high].astype(float), trials) for hits in (usual, tally.counts))
    high = high[compare(before, after, _FLOOR).evidence > bar]
    if not len(high):
        return []
    bursts = []
    for run in np.split(high, np.flatnonzero(np.diff(tally.keys[high]) > _PAUSE + 1) + 1):
        own = _PerMinute(tally.keys[run], tally.counts[run])
        start, end = int(own.minutes[0]) * _MINUTE, int(own.minutes[-1] + 1) * _MINUTE
        if since is None or end > since:
            name = cases.activities[own.activities[0]]
            bursts.append(Burst(name, start, end, int(own.counts.max()), peaks[name]))
    sizes = cases.reduce(partial(_sizes, bursts), operator.add).T.tolist() if bursts else []
    bursts = [burst._replace(n_events=n, n_cases=m) for burst, (n, m) in zip(bursts, sizes, strict=True)]
    return sorted(bursts, key=lambda burst: (burst.start, -burst.n_events, burst.activity))


def has_id_in(log: EventLog, case_ids: tuple[str, ...]) -> Bools:
    return to_numpy(pc.is_in(log.case_ids.cast(pa.string()), text_array(case_ids)).cast(pa.uint8())) > 0


def _keys(activities: Codes | Ints, times: Ints) -> Ints:
    return activities.astype(np.int64) << 33 | times // _MINUTE + 2**32


def _event_keys(log: EventLog) -> Ints:
    assert log.event_times is not None
    return _keys(log.variants.take(log.case_variants).values, log.event_times.values)


def _per_minute(
    since: int | None, log: EventLog, without: tuple[str, ...] = (), crowded: Bools | None = None
) -> _PerMinute:
    if since is not None:
        assert log.end_times is not None
        log = log.take(np.flatnonzero((log.end_times >= since) & ~has_id_in(log, without)))
    assert log.event_times is not None
    keys = _event_keys(log)
    keys = keys if since is None else keys[log.event_times.values >= since]
    keys = keys if crowded is None else keys[crowded[keys % _N_BUCKETS]]
    return _PerMinute(*np.unique(keys, return_counts=True))


def _per_bucket(log: EventLog) -> Codes:
    return np.bincount(_event_keys(log) % _N_BUCKETS, minlength=_N_BUCKETS).astype(np.int32)


def _added(first: _PerMinute, second: _PerMinute) -> _PerMinute:
    keys, index = np.unique(np.concatenate([first.keys, second.keys]), return_inverse=True)
    counts = np.bincount(index, np.concatenate([first.counts, second.counts]))
    return _PerMinute(keys, counts.astype(np.int64))


def _sizes(bursts: list[Burst], log: EventLog) -> Ints:
    """The events and the cases of each. `bursts` are by activity and then by time, as keys are."""
    assert log.event_times is not None
    code_of = {name: code for code, name in enumerate(log.activities)}
    codes = np.repeat([code_of[burst.activity] for burst in bursts], 2)
    edges = _keys(codes, np.array([(burst.start, burst.end) for burst in bursts]).ravel())
    slots = np.searchsorted(edges, _event_keys(log), side="right")
    inside = np.flatnonzero(slots % 2)
    case = np.searchsorted(log.event_times.offsets, inside, side="right") - 1
    burst, n = slots[inside] // 2, len(bursts)
    return np.array([np.bincount(each, minlength=n) for each in (burst, np.unique(case * n + burst) % n)])

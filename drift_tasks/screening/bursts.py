"""Bursts: minutes in which an ordinary activity occurs far more often than in its usual busiest minute.

Each case of a burst may look normal, as when a password is tried once from each of 500 addresses.
"""

import math
import operator
from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Codes, Ints, text_array, to_numpy
from drift_tasks.log.eventlog import Cases, EventLog
from drift_tasks.screening.overdue import last_time
from drift_tasks.statistics.comparison import Floor, compare
from drift_tasks.statistics.counts import Sums

_MINUTE = 60_000_000
_HOUR, _DAY = 60, 1440
_REGULAR = 0.1
"""A level is usual if this share of the days reached it, as a weekly job does, and at least two."""
_FLOOR = Floor(ratio=3.0)
_FALSE_ALARMS_A_DAY = 0.01
_REMEMBERED = 28 * _DAY
_MOST_TALLIED, _N_BUCKETS = 4_000_000, 8_388_593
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


def usual_peaks(cases: Cases, without: Collection[str] = ()) -> dict[str, int]:
    """Per activity, the events of its usual busiest minute. An attack in the period does not set it."""
    if not cases.has_times or not cases.n_events:
        return {}
    since = last_time(cases) - _REMEMBERED * _MINUTE
    tally = cases.reduce(partial(_per_minute, since, without=tuple(without)), _added)
    if not len(tally.keys):
        return {}
    minutes = tally.minutes - tally.minutes.min()
    span = int(minutes.max()) + 1
    length = next((length for length in (_DAY, _HOUR) if span >= 2 * length), span)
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
    bar = math.log(len(peaks) * _DAY / _FALSE_ALARMS_A_DAY)
    crowded = None
    if since is None and cases.n_events > _MOST_TALLIED:
        # An event adds at most log 2 to the evidence, so the other buckets hold no burst.
        crowded = cases.reduce(_per_bucket, operator.add) > bar / math.log(2)
    tally = cases.reduce(partial(_per_minute, since and since - _DAY * _MINUTE, crowded=crowded), _added)
    usual = np.array([peaks.get(name, 0) for name in cases.activities], np.int64)[tally.activities]
    high = np.flatnonzero((usual > 0) & (tally.counts > usual))
    # Each microsecond of a minute is a trial, which an event may hit.
    trials = np.full((1, 1), float(_MINUTE))
    before, after = (Sums(hits[None, high].astype(float), trials) for hits in (usual, tally.counts))
    high = high[compare(before, after, _FLOOR).evidence > bar]
    bursts = []
    for run in (
        np.split(high, np.flatnonzero(np.diff(tally.keys[high]) > _PAUSE + 1) + 1) if len(high) else ()
    ):
        own = _PerMinute(tally.keys[run], tally.counts[run])
        start, end = int(own.minutes[0]) * _MINUTE, int(own.minutes[-1] + 1) * _MINUTE
        if since is None or end > since:
            name = cases.activities[own.activities[0]]
            bursts.append(Burst(name, start, end, int(own.counts.max()), peaks[name]))
    sizes = cases.reduce(partial(_sizes, bursts), operator.add).T.tolist() if bursts else []
    bursts = [burst._replace(n_events=n, n_cases=m) for burst, (n, m) in zip(bursts, sizes, strict=True)]
    return sorted(bursts, key=lambda burst: (burst.start, -burst.n_events, burst.activity))


def _keys(activities: Codes | Ints, times: Ints) -> Ints:
    return activities.astype(np.int64) << 33 | times // _MINUTE + 2**32


def _event_keys(log: EventLog) -> Ints:
    assert log.event_times is not None
    return _keys(log.variants.take(log.case_variants).values, log.event_times.values)


def _per_minute(
    since: int | None, log: EventLog, without: tuple[str, ...] = (), crowded: Bools | None = None
) -> _PerMinute:
    assert log.end_times is not None
    if since is not None:
        is_left_out = pc.is_in(log.case_ids.cast(pa.string()), text_array(without)).cast(pa.uint8())
        log = log.take(np.flatnonzero((log.end_times >= since) & (to_numpy(is_left_out) == 0)))
    assert log.event_times is not None
    keys = _event_keys(log)
    keys = keys if since is None else keys[log.event_times.values >= since]
    return _PerMinute(
        *np.unique(keys if crowded is None else keys[crowded[_buckets(keys)]], return_counts=True)
    )


def _buckets(keys: Ints) -> Ints:
    return keys % _N_BUCKETS


def _per_bucket(log: EventLog) -> Codes:
    return np.bincount(_buckets(_event_keys(log)), minlength=_N_BUCKETS).astype(np.int32)


def _added(first: _PerMinute, second: _PerMinute) -> _PerMinute:
    keys, index = np.unique(np.concatenate([first.keys, second.keys]), return_inverse=True)
    return _PerMinute(
        keys, np.bincount(index, np.concatenate([first.counts, second.counts])).astype(np.int64)
    )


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

"""Tells rows that a feed delivered twice from steps that the process repeats.

A repeat is an event with the case, activity and time of an earlier one. Where times are coarse, real logs
have many, of certain activities and at a steady rate. A loader repeats rows whatever their activity.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import DAY, HOUR, Bools, Codes, Floats, Ints, factorize, offsets_of, to_datetime
from drift_tasks.log.batch import StreamBatch, count_within
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Cases, EventLog, Ragged

TIE, REPEAT = 1, 2
"""The kinds of event beside 0. A tie has the time of an earlier event of its case, but not its activity."""
_MINUTE = HOUR // 60
_BLOCKS = 200
_MOST_STRETCHES = 5
_FEWEST_CASES = 5
_LEAST_EVIDENCE = 12
"""As a log-likelihood ratio. Detection asks more of a single activity, so it cannot see the rows first."""
_LEAST_RISE, _RISE_OF_ONE_ACTIVITY = 3, 30
_CASES_TO_REPORT, _SHARE_TO_REPORT = 20, 0.005
_LONGER_THAN_A_BATCH = 3 * DAY
_EARLIEST, _LATEST = -(2**62), 2**62


@dataclass(frozen=True)
class Duplication:
    changed_at: int
    ended_at: int | None
    n_rows: int
    n_cases: int
    share: float
    """Of the events meanwhile."""
    is_material: bool
    """A few cases that stutter, or one batch of one step, are counted once but wake nobody."""

    @property
    def summary(self) -> str:
        start = f"{to_datetime(self.changed_at):%Y-%m-%d}"
        when = (
            f"Since {start}"
            if self.ended_at is None
            else f"From {start} to {to_datetime(self.ended_at):%Y-%m-%d}"
        )
        return (
            f"{when}, {self.n_rows:,} rows ({100 * self.share:.3g}%) are duplicates of others, with the same "
            "case, activity and time. Each was counted once. Check whether the feed delivers rows twice."
        )


def as_audited(log: EventLog) -> tuple[EventLog, list[Duplication]]:
    """A log in memory as an audit would stage it: without stray times, and without duplicated rows."""
    if log.end_times is None or log.event_times is None or not len(log):
        return log, []
    if log.view.as_of is not None and log.end_times.max() > log.view.as_of:
        log = log.seen_at(log.view.as_of, log.view.since)
    found = find_duplications(log)
    return without_repeats(log) if found else log, within_view(found, log)


def within_view(found: list[Duplication], cases: Cases) -> list[Duplication]:
    """Those to report. The older cases of a window reach back before it."""
    since = cases.view.since
    found = [each for each in found if each.is_material]
    return [each for each in found if since is None or each.ended_at is None or each.ended_at >= since]


def without_repeats(log: EventLog) -> EventLog:
    assert log.event_times is not None
    activities, kinds = _kinds(log)
    events = Ragged(np.arange(len(kinds)), log.event_times.offsets).keep(kinds != REPEAT)
    kept = log.at(np.arange(len(log)), events, Ragged(activities[events.values], events.offsets))
    return replace(kept, first_position=log.first_position)


def count_repeats(batch: StreamBatch) -> Ints:
    """By member."""
    counts: Ints = np.sum(batch.map(_repeats_in_piece), axis=0)
    return counts


def _repeats_in_piece(batch: StreamBatch) -> Ints:
    assert batch.log.event_times is not None
    return count_within(_kinds(batch.log)[1] == REPEAT, batch.log.event_times.offsets[batch.bounds])


def find_duplications(cases: Cases) -> list[Duplication]:
    return duplications_of_each(StreamBatch.of_one(cases)).get(0, []) if cases.has_times else []


def duplications_of_each(batch: StreamBatch) -> dict[int, list[Duplication]]:
    """By member that has any. The members must have times."""
    suspects = np.flatnonzero(count_repeats(batch) >= _FEWEST_CASES).tolist()
    return {member: found for member in suspects if (found := _duplications(batch.member(member)))}


def _duplications(cases: Cases) -> list[Duplication]:
    hours, counts = cases.reduce(_by_hour, _add_hours)
    # Blocks of about equally many events.
    firsts = np.unique(offsets_of(counts[0])[:-1] * _BLOCKS // counts[0].sum(), return_index=True)[1]
    blocks = np.add.reduceat(counts, firsts, axis=1)
    bounds = [_EARLIEST, *(hours[firsts[1:]] * HOUR).tolist(), _LATEST]
    found: list[Duplication] = []
    while len(found) < _MOST_STRETCHES and (stretch := _likeliest_stretch(*blocks)):
        start, end = stretch
        facts = cases.reduce(partial(_Stretch.of, bounds[start], bounds[end]), _Stretch.plus)
        if not facts.is_rise():
            break
        found.append(facts.duplication())
        blocks[:, start:end] = 0
    if found:
        return sorted(found, key=lambda each: each.changed_at)
    facts = cases.reduce(partial(_Stretch.of, _EARLIEST, _LATEST), _Stretch.plus)
    return [facts.duplication()] if facts.is_throughout() else []


class _Stretch(NamedTuple):
    """What happened inside and outside a stretch of time. It adds up over the pieces of a stream."""

    inside: Ints
    """By kind of event and activity."""
    outside: Ints
    n_cases: int
    """Those with a repeat inside."""
    n_with_seconds: int
    """The repeats inside whose time is no whole minute."""
    first: int
    """The time of the first repeat."""
    last: int
    n_later: int
    """The events after the stretch."""

    @classmethod
    def of(cls, start: int, end: int, log: EventLog) -> _Stretch:
        assert log.event_times is not None
        times, (activities, kinds) = log.event_times.values, _kinds(log)
        is_inside = (times >= start) & (times < end)
        cells = (is_inside * 3 + kinds) * len(log.activities) + activities
        outside, inside = np.bincount(cells, minlength=6 * len(log.activities)).reshape(2, 3, -1)
        repeats = np.flatnonzero(is_inside & (kinds == REPEAT))
        return cls(
            inside,
            outside,
            len(np.unique(np.searchsorted(log.event_times.offsets, repeats, "right"))),
            int(np.count_nonzero(times[repeats] % _MINUTE)),
            int(times[repeats].min(initial=_LATEST)),
            int(times[repeats].max(initial=_EARLIEST)),
            int(np.count_nonzero(times >= end)),
        )

    def plus(self, other: _Stretch) -> _Stretch:
        sums: list[Any] = [mine + theirs for mine, theirs in zip(self, other, strict=True)]  # type: ignore[operator]
        return _Stretch(*sums)._replace(first=min(self.first, other.first), last=max(self.last, other.last))

    def is_rise(self) -> bool:
        """Most activities repeat far more than elsewhere or, to the second, any does."""
        has_risen = _rates(self.inside) > _LEAST_RISE * _rates(self.outside)
        is_broad = has_risen.sum() > 1 and self._share(has_risen) > 0.5
        n_repeats = self.inside[REPEAT]
        is_exact = self._has_fine_clock() and 2 * self.n_with_seconds > n_repeats.sum()
        is_new = _rates(self.inside) > _RISE_OF_ONE_ACTIVITY * _rates(self.outside)
        return self.n_cases >= _FEWEST_CASES and bool(
            is_broad or (is_exact and 2 * n_repeats[is_new].sum() > n_repeats.sum())
        )

    def is_throughout(self) -> bool:
        """All activities repeat alike, although different ones hardly ever share a time."""
        ratios = _rates(self.inside) * self.inside.sum() / self.inside[REPEAT].sum()
        is_alike = (ratios > 0.5) & (ratios < 2)
        is_broad = is_alike.sum() > 2 and self._share(is_alike) > 0.8
        return self.n_cases >= _FEWEST_CASES and bool(is_broad) and self._has_fine_clock()

    def duplication(self) -> Duplication:
        n_rows = int(self.inside[REPEAT].sum())
        share = n_rows / int(self.inside.sum())
        has_ended = self.n_later * share > _LEAST_EVIDENCE
        n_repeated, n_present = int((self.inside[REPEAT] > 0).sum()), int(self.inside.any(axis=0).sum())
        is_spread = n_repeated >= min(3, n_present) or self.last - self.first > _LONGER_THAN_A_BATCH
        is_material = self.n_cases >= _CASES_TO_REPORT and share >= _SHARE_TO_REPORT and bool(is_spread)
        return Duplication(
            self.first, self.last if has_ended else None, n_rows, self.n_cases, share, is_material
        )

    def _share(self, activities: Bools) -> float:
        return float(self.inside[:, activities].sum() / self.inside.sum())

    def _has_fine_clock(self) -> bool:
        return bool(10 * self.inside[TIE].sum() <= self.inside[REPEAT].sum())


def _rates(counts: Ints) -> Floats:
    rates: Floats = counts[REPEAT] / np.maximum(counts.sum(axis=0), 1)
    return rates


def _likeliest_stretch(events: Ints, repeats: Ints) -> tuple[int, int] | None:
    """The blocks in which repeats are most clearly commoner than in the rest."""
    starts, ends = np.triu_indices(len(events) + 1, 1)
    n, k = (offsets_of(counts)[ends] - offsets_of(counts)[starts] for counts in (events, repeats))
    n_all, k_all = events.sum(keepdims=True), repeats.sum(keepdims=True)
    evidence = _likelihood(k, n) + _likelihood(k_all - k, n_all - n) - _likelihood(k_all, n_all)
    best = int(np.argmax(np.where(k * n_all > k_all * n, evidence, -1)))
    is_clear = evidence[best] >= _LEAST_EVIDENCE and k[best] * n_all > k_all * n[best]
    return (int(starts[best]), int(ends[best])) if is_clear else None


def _likelihood(hits: Ints, trials: Ints) -> Floats:
    parts = np.array([hits, trials - hits])
    total: Floats = (parts * np.log(np.maximum(parts, 1) / np.maximum(trials, 1))).sum(axis=0)
    return total


def _by_hour(log: EventLog) -> tuple[Ints, Ints]:
    """The hours with events, and in each the numbers of events and of repeats."""
    assert log.event_times is not None
    return _summed(log.event_times.values // HOUR, [None, _kinds(log)[1] == REPEAT])


def _add_hours(first: tuple[Ints, Ints], second: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    return _summed(np.concatenate([first[0], second[0]]), list(np.hstack([first[1], second[1]])))


def _summed(hours: Ints, weights: list[Any]) -> tuple[Ints, Ints]:
    distinct, codes = factorize(hours)
    order = np.argsort(distinct)
    return distinct[order], np.array([np.bincount(codes, each)[order] for each in weights], np.int64)


def _kinds(log: EventLog) -> tuple[Codes, NDArray[np.int8]]:
    """Each event's activity, and whether it is a repeat, or ties with another activity."""
    assert log.event_times is not None
    activities, times = log.variants.take(log.case_variants).values, log.event_times
    no_sequence = np.empty(0, np.int64)
    return activities, kinds_of(activities, times.values, no_sequence, times.offsets, len(log.activities))


@kernel
def kinds_of(
    activities: Codes, times: Ints, sequence: Ints, offsets: Ints, n_activities: int
) -> NDArray[np.int8]:
    """Events with different numbers in `sequence`, unless it is empty, are at different moments."""
    kinds = np.zeros(len(activities), np.int8)
    seen_at = np.full(n_activities, -1, np.int64)
    for case in range(len(offsets) - 1):
        moment = offsets[case]
        for event in range(offsets[case], offsets[case + 1]):
            if times[event] != times[moment] or (len(sequence) > 0 and sequence[event] != sequence[moment]):
                moment = event
            elif seen_at[activities[event]] == moment:
                kinds[event] = REPEAT
            elif event != moment:
                kinds[event] = TIE
            seen_at[activities[event]] = moment
    return kinds

"""The counts from which every rule's metrics follow. They add up over partitions, so mining is exact."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from drift_tasks.arrays import Codes, Ints
from drift_tasks.compiled import kernel
from drift_tasks.errors import InputError
from drift_tasks.eventlog import Cases, EventLog, Span

Counts = TypeVar("Counts")

MAX_PAIRED_ACTIVITIES = 5_000
_BYTES_IN_FLIGHT = 2**29
_NEVER = 2**31 - 1
_NONE = -1


@dataclass(frozen=True)
class Cohort:
    """The finished cases of a span."""

    cases: Cases
    spans: list[Span]
    pending_since: int | None

    @classmethod
    def of(cls, cases: Cases, span: Span | None = None, pending_since: int | None = None) -> Cohort:
        span = span or Span(0, len(cases))
        if isinstance(cases, EventLog):  # Cut once, rather than in every pass.
            log = _finished(cases.slice(span), pending_since)
            return cls(log, [Span(0, len(log))], None)
        return cls(cases, cases.split(span) or [span], pending_since)

    def total(
        self, count: Callable[[EventLog], Counts], add: Callable[[Counts, Counts], Counts], size: int = 1
    ) -> Counts:
        """Count each partition and add up in order, holding only so many results of `size` bytes at a time."""
        task = partial(_count_finished, count, self.pending_since)
        step = max(2, _BYTES_IN_FLIGHT // max(size, 1))
        rounds = (self.cases.map(task, self.spans[i : i + step]) for i in range(0, len(self.spans), step))
        return reduce(add, map(partial(reduce, add), rounds))


def _finished(log: EventLog, pending_since: int | None) -> EventLog:
    if pending_since is None:
        return log
    pending = log.pending(pending_since)
    return log.take(np.flatnonzero(~pending)) if pending.any() else log


def _count_finished(count: Callable[[EventLog], Counts], pending_since: int | None, log: EventLog) -> Counts:
    return count(_finished(log, pending_since))


class ActivityCounts(NamedTuple):
    """Per activity, numbers of cases."""

    n_cases: int
    codes: Codes
    """The activities that occur, in order of first appearance."""
    cases: Codes
    starts: Codes
    ends: Codes
    least: Codes
    """The fewest occurrences in a case that has any."""
    most: Codes

    def take(self, indices: NDArray[Any]) -> ActivityCounts:
        return ActivityCounts(self.n_cases, *(column[indices] for column in self[1:]))


def count_activities(cohort: Cohort) -> ActivityCounts:
    """The counts of the activities that occur, in order of first appearance."""
    by_code = count_by_code(cohort)
    return ActivityCounts(by_code.n_cases, by_code.codes, *(column[by_code.codes] for column in by_code[2:]))


def count_by_code(cohort: Cohort) -> ActivityCounts:
    return cohort.total(_activities_of, _add_activities)


def _activities_of(log: EventLog) -> ActivityCounts:
    table = np.zeros((5, len(log.activities)), np.int32)
    table[3] = _NEVER
    appearance = _scan_activities(log.variants.values, log.variants.offsets, log.variant_counts, table)
    return ActivityCounts(len(log), appearance, *table)


def _add_activities(earlier: ActivityCounts, later: ActivityCounts) -> ActivityCounts:
    return ActivityCounts(
        earlier.n_cases + later.n_cases,
        np.concatenate([earlier.codes, later.codes[earlier.cases[later.codes] == 0]]),
        earlier.cases + later.cases,
        earlier.starts + later.starts,
        earlier.ends + later.ends,
        np.minimum(earlier.least, later.least),
        np.maximum(earlier.most, later.most),
    )


@kernel
def _scan_activities(codes: Codes, offsets: Ints, weights: Ints, table: Codes) -> Codes:
    cases, starts, ends, least, most = table[0], table[1], table[2], table[3], table[4]
    occurrences = np.zeros(len(cases), np.int32)
    present, appearance = np.zeros(len(cases) + 1, np.int32), np.zeros(len(cases), np.int32)
    n_seen = 0
    for variant in range(len(weights)):
        trace, weight = codes[offsets[variant] : offsets[variant + 1]], weights[variant]
        n_present = 0
        for a in trace:
            present[n_present] = a
            n_present += occurrences[a] == 0
            occurrences[a] += 1
        for a in present[:n_present]:
            if cases[a] == 0:
                appearance[n_seen] = a
                n_seen += 1
            cases[a] += weight
            least[a], most[a] = min(least[a], occurrences[a]), max(most[a], occurrences[a])
            occurrences[a] = 0
        if len(trace):
            starts[trace[0]] += weight
            ends[trace[-1]] += weight
    return appearance[:n_seen]


class PairCounts(NamedTuple):
    """Numbers of cases that hold both the row's activity A and the column's activity B."""

    ends_first: Codes
    """The first A is before the first B, and the last A before the last B."""
    ends_last: Codes
    """The first A is before the first B, and the last A after the last B."""
    chain_response: Codes
    """Every A is directly followed by B."""
    chain_precedence: Codes
    """Some A is not the first event, and every such A directly follows B."""
    surround: Codes
    chain_succession: Codes
    only_opens: Codes
    """The only A is the first event. The diagonal counts such cases whatever else they hold."""


def count_pairs(cohort: Cohort, codes: Codes) -> PairCounts:
    """The counts for all pairs of the given activities."""
    require_few(len(codes))
    size = 4 * len(PairCounts._fields) * len(codes) ** 2
    return PairCounts(*cohort.total(partial(_pairs_of, codes), _add_in_place, size))


def require_few(n_activities: int) -> None:
    if n_activities > MAX_PAIRED_ACTIVITIES:
        raise InputError(
            f"Rules would pair {n_activities:,} activities, and the limit is {MAX_PAIRED_ACTIVITIES:,}. "
            "Raise the support, or if the activities are free text, map them to event types first."
        )


def indices_of(codes: Codes, log: EventLog) -> Codes:
    """Each activity's index among the chosen codes, or one past the last."""
    indices = np.full(len(log.activities), len(codes), np.int32)
    indices[codes[codes < len(indices)]] = np.flatnonzero(codes < len(indices))
    return indices


def _add_in_place(total: Codes, more: Codes) -> Codes:
    return np.add(total, more, out=total if total.flags.writeable else None)


def _pairs_of(codes: Codes, log: EventLog) -> Codes:
    table = np.zeros((len(PairCounts._fields), len(codes), len(codes)), np.int32)
    _scan_pairs(log.variants.values, log.variants.offsets, log.variant_counts, indices_of(codes, log), table)
    return table


@kernel
def _scan_pairs(codes: Codes, offsets: Ints, weights: Ints, indices: Codes, table: Codes) -> None:
    other = table.shape[1]
    present, lasts = np.zeros(other + 1, np.int32), np.zeros(other + 1, np.int32)
    last, successor, predecessor = (
        np.full(other + 1, _NONE, np.int32),
        np.zeros(other + 1, np.int32),
        np.zeros(other + 1, np.int32),
    )
    for variant in range(len(weights)):
        trace, weight = codes[offsets[variant] : offsets[variant + 1]], weights[variant]
        n_present, before = 0, _NONE
        for event in range(len(trace)):
            a = indices[trace[event]]
            after = indices[trace[event + 1]] if event + 1 < len(trace) else other
            if last[a] == _NONE:
                present[n_present] = a
                n_present += a != other
                successor[a], predecessor[a] = after, before
            else:
                successor[a] = after if successor[a] == after else other
                predecessor[a] = before if predecessor[a] == before or predecessor[a] == _NONE else other
            last[a], before = event, a
        for i in range(n_present):
            lasts[i] = last[present[i]]
        for i in range(n_present):
            a = present[i]
            for j in range(i + 1, n_present):
                table[np.uint32(lasts[j] < lasts[i]), np.uint32(a), np.uint32(present[j])] += weight
            _add_chains(table, a, successor[a], predecessor, weight)
            if predecessor[a] == _NONE:
                for b in present[:n_present]:
                    table[6, a, b] += weight
            last[a] = _NONE


@kernel
def _add_chains(table: Codes, a: int, after: int, predecessor: Codes, weight: int) -> None:
    other, before = table.shape[1], predecessor[a]
    if before != other and before != _NONE:
        table[3, a, before] += weight
    if after != other:
        table[2, a, after] += weight
        table[4, a, after] += weight * (before == after or before == _NONE)
        table[5, a, after] += weight * (predecessor[after] == a)

"""Counts per activity. They add up over partitions, so mining is exact."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Codes, Ints
from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining.cohort import Cohort

_NEVER = 2**31 - 1


class ActivityCounts(NamedTuple):
    """Per activity, numbers of cases."""

    codes: Codes
    n_cases: Codes
    """All those of its member of the batch."""
    cases: Codes
    starts: Codes
    ends: Codes
    least: Codes
    """The fewest occurrences in a case that has any."""
    most: Codes

    def take(self, indices: NDArray[Any] | slice) -> ActivityCounts:
        return ActivityCounts(*(column[indices] for column in self))

    def commonest_first(self) -> ActivityCounts:
        return self.take(np.argsort(-self.cases, kind="stable"))


def count_activities(cohort: Cohort, codes: Codes | None = None) -> ActivityCounts:
    """The counts of these activities; by default of those that occur, in order of first appearance."""
    by_code = cohort.total(_activities_of, _add_activities)
    codes = by_code.codes if codes is None else codes
    return ActivityCounts(codes, *(column[codes] for column in by_code[1:]))


def _activities_of(batch: StreamBatch) -> ActivityCounts:
    """Counts by code, with a spare for names that the log lacks. `codes` is the order of appearance."""
    log, sizes = batch.log, batch.sizes
    n_cases = np.append(np.repeat(sizes, np.diff(batch.activity_bounds)), sizes[-1]).astype(np.int32)
    table = np.zeros((5, len(n_cases)), np.int32)
    cases, starts, ends, least, most = table
    least[:] = _NEVER
    appearance = _scan_activities(log.variants.values, log.variants.offsets, log.variant_counts, table)
    return ActivityCounts(appearance, n_cases, cases, starts, ends, least, most)


def _add_activities(earlier: ActivityCounts, later: ActivityCounts) -> ActivityCounts:
    return ActivityCounts(
        np.concatenate([earlier.codes, later.codes[earlier.cases[later.codes] == 0]]),
        earlier.n_cases + later.n_cases,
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


def count_at_least(cohort: Cohort, codes: Codes, thresholds: Ints) -> Ints:
    """Per rising threshold (row) and activity (column), the cases with at least that many occurrences."""
    return cohort.total(partial(_at_least_of, codes, thresholds), np.add)


def _at_least_of(codes: Codes, thresholds: Ints, batch: StreamBatch) -> Ints:
    log, table = batch.log, np.zeros((len(codes) + 1, len(thresholds)), np.int64)
    traces = log.variants.values, log.variants.offsets
    _scan_at_least(*traces, log.variant_counts, indices_of(codes, log), thresholds, table)
    return table[:-1].T


@kernel
def _scan_at_least(
    codes: Codes, offsets: Ints, weights: Ints, indices: Codes, thresholds: Ints, table: Ints
) -> None:
    occurrences, reached = np.zeros(len(table), np.int64), np.zeros(len(table), np.int64)
    for variant in range(len(weights)):
        trace = codes[offsets[variant] : offsets[variant + 1]]
        for code in trace:
            a = indices[code]
            occurrences[a] += 1
            if reached[a] < len(thresholds) and occurrences[a] == thresholds[reached[a]]:
                table[a, reached[a]] += weights[variant]
                reached[a] += 1
        for code in trace:
            occurrences[indices[code]] = reached[indices[code]] = 0


def indices_of(codes: Codes, log: EventLog) -> Codes:
    """Each activity's index in its row of chosen codes, or one past the last."""
    indices = np.full(len(log.activities) + 1, codes.shape[-1], np.int32)
    indices[codes] = np.arange(codes.shape[-1])
    return indices

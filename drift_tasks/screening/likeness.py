"""How far a case lies from the nearest normal one, by how often each activity occurs in it.

The distance is weighted Jaccard on `log(1 + count) * (1 + idf)`, in units of `1 / FAR`. Terms are rounded to
sixteenths, so their sums are exact in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes, Ints, offsets_of
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Ragged
from drift_tasks.mining.norms import Prototype

FAR = 10_000
type Terms = NDArray[np.float32]


class Bags(NamedTuple):
    """Per row, some activities and how often each occurs."""

    activities: Codes
    counts: Codes
    offsets: Ints

    @classmethod
    def of_traces(cls, traces: Ragged, n_activities: int) -> Bags:
        activities, counts = np.empty((2, len(traces.values) + 1), np.int32)
        offsets = np.zeros(len(traces) + 1, np.int64)
        _count(traces.values, traces.offsets, np.zeros(n_activities, np.int32), activities, counts, offsets)
        return cls(activities[: offsets[-1]], counts[: offsets[-1]], offsets)

    @classmethod
    def of_prototypes(cls, prototypes: Sequence[Prototype]) -> Bags:
        return cls(
            np.array([code for prototype in prototypes for code in prototype.activities], np.int32),
            np.array([count for prototype in prototypes for count in prototype.counts], np.int32),
            offsets_of(np.array([len(prototype.counts) for prototype in prototypes], np.int64)),
        )

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def rows(self) -> Ints:
        """Each entry's row."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.offsets))

    def take(self, rows: Ints) -> Bags:
        activities, counts = (Ragged(values, self.offsets).take(rows) for values in self[:2])
        return Bags(activities.values.copy(), counts.values.copy(), counts.offsets)

    def distinct(self) -> tuple[Bags, Codes]:
        """The distinct bags in order of first appearance, and each row's index among them."""
        order = np.lexsort((self.activities, self.rows))
        entries = (self.activities.astype(np.int64) << 32 | self.counts)[order]
        bags, index = Ragged(entries, self.offsets).factorize()
        return Bags((bags.values >> 32).astype(np.int32), bags.values.astype(np.int32), bags.offsets), index

    def count_of(self, marked: Bools) -> Ints:
        """Per row, how many of its activities are marked."""
        if not marked.any():
            return np.zeros(self.n_rows, np.int64)
        return np.diff(offsets_of(marked[self.activities])[self.offsets])


@dataclass(frozen=True)
class Neighbourhood:
    """Prototypes that bags are compared with. Activities past those of `cases_with` weigh as the rarest."""

    prototypes: Bags
    penalties: Codes
    cases_with: Ints
    n_cases: int

    def distances(self, bags: Bags, unfinished: Bools | None = None) -> Codes:
        """To the nearest prototype, with its penalty. What an unfinished case lacks does not count yet."""
        return self._search(bags, unfinished, as_index=False)

    def nearest(self, bags: Bags, unfinished: Bools) -> Codes:
        """The index of that prototype."""
        return self._search(bags, unfinished, as_index=True)

    def between_prototypes(self) -> Codes:
        own, distances = self.prototypes, np.empty((len(self.penalties),) * 2, np.int32)
        _all_distances(
            self._table_rows(own), self.terms(own), own.offsets, self._table, self.penalties, distances
        )
        return distances

    def stored_prototypes(self) -> tuple[Prototype, ...]:
        activities, counts, offsets = (values.tolist() for values in self.prototypes)
        return tuple(
            Prototype(activities=activities[start:end], counts=counts[start:end], penalty=penalty)
            for (start, end), penalty in zip(pairwise(offsets), self.penalties.tolist(), strict=True)
        )

    def terms(self, bags: Bags) -> Terms:
        weights = 16 * (1 + np.log((self.n_cases + 1) / (np.append(self.cases_with, 0) + 1)))
        return _terms(self._table_rows(bags), bags.counts, weights)

    def _search(self, bags: Bags, unfinished: Bools | None, as_index: bool) -> Codes:
        unfinished = np.zeros(bags.n_rows, np.bool_) if unfinished is None else unfinished
        rows, terms = self._table_rows(bags), self.terms(bags)
        return _search(rows, terms, bags.offsets, unfinished, self._table, self.penalties, as_index)

    def _table_rows(self, bags: Bags) -> Codes:
        return np.minimum(bags.activities, len(self.cases_with))

    @cached_property
    def _table(self) -> Terms:
        """A column per prototype. A row per activity, then one of zeros for the unknown, then the totals."""
        own = self.prototypes
        table = np.zeros((len(self.cases_with) + 2, own.n_rows), np.float32)
        table[own.activities, own.rows] = terms = self.terms(own)
        table[-1] = np.bincount(own.rows, terms, own.n_rows)
        return table


@kernel
def _count(codes: Codes, offsets: Ints, tally: Codes, activities: Codes, counts: Codes, ends: Ints) -> None:
    used = 0
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            activities[used] = code
            used += tally[code] == 0
            tally[code] += 1
        for entry in range(ends[row], used):
            counts[entry], tally[activities[entry]] = tally[activities[entry]], 0
        ends[row + 1] = used


@kernel
def _terms(activities: Codes, counts: Codes, weights: NDArray[np.float64]) -> Terms:
    terms, logs = np.empty(len(counts), np.float32), np.log1p(np.arange(256))
    for entry, count in enumerate(counts):
        terms[entry] = np.rint(
            (logs[count] if count < len(logs) else np.log1p(count)) * weights[activities[entry]]
        )
    return terms


@kernel
def _search(
    activities: Codes,
    terms: Terms,
    offsets: Ints,
    unfinished: Bools,
    table: Terms,
    penalties: Codes,
    as_index: bool,
) -> Codes:
    found = np.empty(len(unfinished), np.int32)
    shared, distances = np.empty(len(penalties), np.float32), np.empty(len(penalties), np.int32)
    for row in range(len(found)):
        own = slice(offsets[row], offsets[row + 1])
        least = _compare(activities[own], terms[own], unfinished[row], table, penalties, shared, distances)
        found[row] = np.argmin(distances) if as_index else least
    return found


@kernel
def _all_distances(
    activities: Codes, terms: Terms, offsets: Ints, table: Terms, penalties: Codes, distances: Codes
) -> None:
    shared = np.empty(len(penalties), np.float32)
    for row in range(len(distances)):
        own = slice(offsets[row], offsets[row + 1])
        _compare(activities[own], terms[own], False, table, penalties, shared, distances[row])


@kernel
def _compare(
    activities: Codes,
    terms: Terms,
    unfinished: bool,
    table: Terms,
    penalties: Codes,
    shared: Terms,
    out: Codes,
) -> int:
    """One bag against all prototypes, in loops that compile to vector instructions."""
    shared[:], total, totals, last = 0, terms.sum(), table[-1], len(terms) - 1
    for i in range(0, len(terms), 4):  # Four at a time, since storing the sums is what costs.
        k, m, n = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = terms[i], terms[k] * (k > i), terms[m] * (m > k), terms[n] * (n > m)
        p, q, r, s = table[activities[i]], table[activities[k]], table[activities[m]], table[activities[n]]
        for j in range(len(shared)):
            shared[j] += (min(a, p[j]) + min(b, q[j])) + (min(c, r[j]) + min(d, s[j]))
    least, kept = np.int32(2**31 - 1), totals if unfinished else shared
    for j in range(len(shared)):
        union = total + totals[j] - shared[j]
        distance = np.divide(np.float32(FAR) * (union - kept[j]), max(union, np.float32(1)))
        out[j] = np.int32(distance) + penalties[j]
        least = min(least, out[j])
    return int(least)

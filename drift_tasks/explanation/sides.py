"""The cases on the two sides of a change, and how the shares of their features differ."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Bools, Floats, Ints, offsets_of
from drift_tasks.log.eventlog import Cases, EventLog, Ragged, Span

MIN_SAMPLE = 50
"""However long cases are, a bound on events leaves this many."""
N_EXAMPLES = 3
_FALSE_LINE_RATE = 0.02
_MOSTLY = 0.85
_MARGIN = 0.15
"""At both ends of a side, this share of cases may be touched by a change whose position is inexact."""


@dataclass(frozen=True, eq=False)
class Shifts:
    """Per feature, the share of cases that show it on each side."""

    before: Floats
    after: Floats
    strength: Floats
    """The log-likelihood ratio of two shares against one."""

    @property
    def rose(self) -> Bools:
        return self.after > self.before

    @property
    def high(self) -> Floats:
        return np.maximum(self.before, self.after)

    @property
    def size(self) -> Floats:
        return np.abs(self.after - self.before)

    @property
    def significant(self) -> Bools:
        bar: float = np.log(max(len(self.strength), 1) / _FALSE_LINE_RATE)
        return self.strength > bar


@dataclass(frozen=True, eq=False)
class Sides:
    log: EventLog
    """The cases before the change, then those after it."""
    n_before: int
    pending: Bools

    @classmethod
    def read(
        cls, cases: Cases, before: Sequence[Span], after: Sequence[Span], pending_since: int | None
    ) -> Sides:
        logs = [cases.slice(span) for span in (*before, *after)]
        pending = np.concatenate([log.pending(pending_since) for log in logs])
        return cls(_joined(logs), sum(span.size for span in before), pending)

    @cached_property
    def is_after(self) -> Bools:
        return np.arange(len(self.log)) >= self.n_before

    @cached_property
    def cases_before(self) -> Bools:
        """The finished ones; where all are pending, so are all those after, and they compare fairly."""
        finished = ~self.is_after & ~self.pending
        return finished if finished.any() else ~self.is_after

    @cached_property
    def cases_after(self) -> Bools:
        return self.is_after & ~self.pending

    def weights(self, cases: Bools) -> Ints:
        """How many of these cases each variant has."""
        return np.bincount(self.log.case_variants[cases], minlength=len(self.log.variants))

    def shifts(self, count: Callable[[Ints], Ints], lasting: Bools | None = None) -> Shifts:
        """Compare features, which `count` sums over weighted variants.

        A `lasting` feature stays once a case shows it, so pending cases can prove that it rose.
        """
        before, n_before = count(self.weights(self.cases_before)), int(self.cases_before.sum())
        after = count(self.weights(self.cases_after))
        n_after = np.full(len(after), self.cases_after.sum())
        if lasting is not None and self.pending.any():
            seen, n_seen = count(self.weights(self.is_after)), len(self.log) - self.n_before
            proven = lasting & (seen * n_before > before * n_seen) & (seen * n_after >= after * n_seen)
            after, n_after = np.where(proven, seen, after), np.where(proven, n_seen, n_after)
        pooled = _log_likelihood(before + after, n_before + n_after)
        strength = _log_likelihood(before, n_before) + _log_likelihood(after, n_after) - pooled
        share = before / n_before
        return Shifts(share, np.where(n_after > 0, after / np.maximum(n_after, 1), share), strength)

    def settled_shares(self, count: Callable[[Ints], Ints]) -> tuple[Floats, Floats]:
        """The shares before and after, without the cases that lie close to a change."""
        before, after = (self.weights(_core(cases)) for cases in (self.cases_before, self.cases_after))
        return count(before) / max(before.sum(), 1), count(after) / max(after.sum(), 1)

    def examples(self, variants: Bools, *, after: bool) -> tuple[str, ...]:
        """The ids of a few cases of these variants on one side, next to the change."""
        found = np.flatnonzero(variants[self.log.case_variants] & (self.is_after == after))
        if len(finished := found[~self.pending[found]]):
            found = finished
        nearest = found[:N_EXAMPLES] if after else found[-N_EXAMPLES:]
        return tuple(self.log.case_ids[index].as_py() for index in nearest.tolist())


def mostly_within(parts: Bools, whole: Bools, log: EventLog) -> Bools:
    """For each set of variants in `parts`, whether nearly all of its cases lie in `whole`."""
    return np.asarray(parts @ (log.variant_counts * whole) >= _MOSTLY * (parts @ log.variant_counts))


def _log_likelihood(hits: Ints, n: Ints | int) -> Floats:
    def term(k: Ints) -> Floats:
        return np.asarray(k * np.log(np.maximum(k, 1) / np.maximum(n, 1)))

    return term(hits) + term(n - hits)


def _core(cases: Bools) -> Bools:
    rank, n = np.cumsum(cases), int(cases.sum())
    margin = int(_MARGIN * n)
    return cases & (rank > margin) & (rank <= n - margin)


def _joined(logs: Sequence[EventLog]) -> EventLog:
    rows = [log.variants for log in logs]
    stacked = Ragged(
        np.concatenate([row.values for row in rows]),
        offsets_of(np.concatenate([row.lengths for row in rows])),
    )
    variants, distinct = stacked.factorize()
    firsts = offsets_of(np.array([len(row) for row in rows]))
    case_variants = [distinct[first + log.case_variants] for first, log in zip(firsts, logs, strict=False)]
    ids = pa.concat_arrays([log.case_ids for log in logs])
    return EventLog(logs[0].activities, variants, np.concatenate(case_variants), ids)

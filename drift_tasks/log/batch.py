"""Many small streams as one log, since a call to NumPy or Arrow costs more than a small stream's data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, offsets_of
from drift_tasks.log.eventlog import Cases, EventLog, Ragged, Span

MOST_BATCHED = 50_000
"""Events, and cases, in a batch of several members. No sample is smaller, so such a batch is never cut."""

_LOW = 2**32 - 1


@dataclass(frozen=True, eq=False)
class StreamBatch:
    """Consecutive runs of cases, its members, each of which has activity codes and variants of its own.

    So whatever is counted by activity is counted by member. A large stream or regime is a batch of one.

    >>> batch = StreamBatch.of(EventLog.from_traces(["AB", "B", "B", "BC"]), [2, 2])
    >>> batch.cases.activities, batch.activity_bounds.tolist(), batch.variant_bounds.tolist()
    (('A', 'B', 'B', 'C'), [0, 2, 4], [0, 2, 4])
    """

    cases: Cases
    bounds: Ints
    """The position at which each member starts, and at which the last ends."""
    activity_bounds: Ints

    @classmethod
    def of_one(cls, cases: Cases, span: Span | None = None) -> StreamBatch:
        return cls(cases, np.array(span or (0, len(cases))), np.array([0, len(cases.activities)]))

    @classmethod
    def of(cls, log: EventLog, sizes: Sequence[int]) -> StreamBatch:
        """Each run of `sizes` cases is a member, with only the activities that it uses."""
        bounds = offsets_of(np.array(sizes))
        distinct, case_variants = factorize(owners_of(bounds) << 32 | log.case_variants)
        variants = log.variants.take(distinct & _LOW)
        used, codes = _numbered(np.repeat(distinct >> 32, variants.lengths) << 32 | variants.values)
        log = replace(
            log,
            activities=tuple(map(log.activities.__getitem__, (used & _LOW).tolist())),
            variants=Ragged(codes, variants.offsets),
            case_variants=case_variants,
        )
        return cls(log, bounds, bounds_of(used >> 32, len(sizes)))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def span(self) -> Span:
        return Span(int(self.bounds[0]), int(self.bounds[-1]))

    @property
    def sizes(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def log(self) -> EventLog:
        """Of a batch in memory, such as `map` hands out."""
        assert isinstance(self.cases, EventLog) and self.span == (0, len(self.cases))
        return self.cases

    @property
    def variant_bounds(self) -> Ints:
        """Variants are numbered by first appearance, so a member's begin with that of its first case."""
        bounds = np.full(len(self.bounds), len(self.log.variants))
        has_more = self.bounds < len(self.log)
        bounds[has_more] = self.log.case_variants[self.bounds[has_more]]
        return bounds

    def member(self, index: int) -> Cases:
        span = Span(*self.bounds[index : index + 2].tolist())
        return self.cases if span.size == len(self.cases) else self.cases.slice(span)

    def owners(self, activities: NDArray[Any]) -> Ints:
        """The member that each of these codes belongs to."""
        return np.searchsorted(self.activity_bounds, activities, "right") - 1

    def pending(self, pending_since: Sequence[int | None]) -> Bools:
        """As `EventLog.pending`, given each member's time."""
        starts = self.log.start_times
        if starts is None or pending_since[0] is None:
            return np.zeros(len(self.log), np.bool_)
        return starts >= np.repeat(np.array(pending_since), self.sizes)

    def pieces(self) -> list[Span]:
        return self.cases.split(self.span) or [self.span]

    def map[Result](
        self, function: Callable[[StreamBatch], Result], spans: Sequence[Span] | None = None
    ) -> list[Result]:
        """As `Cases.map`, by default over all pieces. Each comes as a batch in memory."""
        spans = self.pieces() if spans is None else spans
        assert len(self) == 1 or spans == [self.span]
        return self.cases.map(partial(_of_piece, function, self.bounds[1:-1], self.activity_bounds), spans)


def owners_of(bounds: Ints) -> Ints:
    """For each item between the bounds, the index of its run."""
    return np.repeat(np.arange(len(bounds) - 1), bounds[1:] - bounds[:-1])


def bounds_of(owners: Ints, n_runs: int) -> Ints:
    """The inverse of `owners_of`."""
    return np.searchsorted(owners, np.arange(n_runs + 1))


def ranks_among(owners: Ints) -> Ints:
    """Each item's index within its run."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


def ascending_within(bounds: Ints, values: Ints) -> Ints:
    """The order that sorts each run. Equal values may swap."""
    order = np.argsort(values)
    return order[np.argsort(owners_of(bounds)[order], kind="stable")]


def count_within(chosen: Bools, bounds: Ints) -> Ints:
    """How many items of each run are chosen."""
    return np.diff(np.searchsorted(np.flatnonzero(chosen), bounds))


def _of_piece[Result](
    function: Callable[[StreamBatch], Result], cuts: Ints, activity_bounds: Ints, log: EventLog
) -> Result:
    return function(StreamBatch(log, np.concatenate([[0], cuts, [len(log)]]), activity_bounds))


def _numbered(values: Ints) -> tuple[Ints, Codes]:
    """As `np.unique` with its inverse, but sorts only the distinct values."""
    distinct, codes = factorize(values)
    order = np.argsort(distinct)
    return distinct[order], np.argsort(order).astype(np.int32).take(codes)

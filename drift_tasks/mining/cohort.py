"""The cases that rules are learned from, and sums over their partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np

from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.eventlog import Cases, EventLog, Span

_BYTES_IN_FLIGHT = 2**28


@dataclass(frozen=True)
class Cohort:
    """The finished cases of each member of a batch."""

    batch: StreamBatch
    pending_since: Sequence[int | None]

    @classmethod
    def of(cls, cases: Cases, span: Span | None = None, pending_since: int | None = None) -> Cohort:
        return cls.of_batch(StreamBatch.of_one(cases, span), [pending_since])

    @classmethod
    def of_batch(cls, batch: StreamBatch, pending_since: Sequence[int | None]) -> Cohort:
        if isinstance(batch.cases, EventLog):  # Cut once, rather than in every pass.
            (finished,) = batch.map(partial(_finished, pending_since), [batch.span])
            return cls(finished, [None] * len(batch))
        return cls(batch, pending_since)

    @property
    def cases(self) -> Cases:
        return self.batch.cases

    def total[Counts](
        self, count: Callable[[StreamBatch], Counts], add: Callable[[Counts, Counts], Counts], size: int = 0
    ) -> Counts:
        """Count each partition and add up in order, holding only a few large results of `size` bytes."""
        task, pieces = partial(_count_finished, count, self.pending_since), self.batch.pieces()
        step = max(2, _BYTES_IN_FLIGHT // max(size, 1))
        rounds = (self.batch.map(task, pieces[i : i + step]) for i in range(0, len(pieces), step))
        return reduce(add, chain.from_iterable(rounds))


def _finished(pending_since: Sequence[int | None], batch: StreamBatch) -> StreamBatch:
    log, pending = batch.log, batch.pending(pending_since)
    if not pending.any():
        return batch
    kept = np.flatnonzero(~pending)
    # Rules need no times or attributes, which would cost the most to copy.
    traces = EventLog(log.activities, log.variants, log.case_variants, log.case_ids)
    return StreamBatch(traces.take(kept), np.searchsorted(kept, batch.bounds), batch.activity_bounds)


def _count_finished[Counts](
    count: Callable[[StreamBatch], Counts], pending_since: Sequence[int | None], batch: StreamBatch
) -> Counts:
    return count(_finished(pending_since, batch))

"""The cases that rules are learned from, and sums over their partitions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import TypeVar

import numpy as np

from drift_tasks.log.eventlog import Cases, EventLog, Span

Counts = TypeVar("Counts")

_BYTES_IN_FLIGHT = 2**28


@dataclass(frozen=True)
class Cohort:
    """The finished cases of a span."""

    cases: Cases
    spans: list[Span]
    pending_since: int | None = None

    @classmethod
    def of(
        cls,
        cases: Cases,
        span: Span | None = None,
        pending_since: int | None = None,
    ) -> Cohort:
        span = Span(0, len(cases)) if span is None else span
        if isinstance(cases, EventLog):  # Cut once, rather than in every pass.
            log = _members(cases.slice(span), pending_since)
            return cls(log, [Span(0, len(log))])
        return cls(cases, cases.split(span) or [span], pending_since)

    def total(
        self, count: Callable[[EventLog], Counts], add: Callable[[Counts, Counts], Counts], size: int = 0
    ) -> Counts:
        """Count each partition and add up in order, holding only a few large results of `size` bytes."""
        task = partial(_count_members, count, self.pending_since)
        step = max(2, _BYTES_IN_FLIGHT // max(size, 1))
        rounds = (self.cases.map(task, self.spans[i : i + step]) for i in range(0, len(self.spans), step))
        return reduce(add, chain.from_iterable(rounds))


def _members(log: EventLog, pending_since: int | None) -> EventLog:
    members = ~log.pending(pending_since)
    return log if members.all() else log.take(np.flatnonzero(members))


def _count_members(count: Callable[[EventLog], Counts], pending_since: int | None, log: EventLog) -> Counts:
    return count(_members(log, pending_since))

"""A stream that is too large for one task."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, pairwise, starmap
from operator import itemgetter

from drift_tasks.log.eventlog import EventLog, Span, View
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.staging import Partitions, Stream


@dataclass(frozen=True)
class StagedCases:
    """A stream that is cut into several partitions. Without a runner, its work is done where it is called."""

    partitions: Partitions
    stream: Stream
    runner: Runner | None = None

    @cached_property
    def activities(self) -> tuple[str, ...]:
        return tuple(self.partitions.activities[code] for code in self.stream.activities)

    @property
    def attribute_names(self) -> Mapping[str, tuple[str, ...] | None]:
        return self.stream.attribute_names

    @property
    def resource(self) -> str | None:
        return self.partitions.resource

    @property
    def has_begins(self) -> bool:
        return self.partitions.has_begins

    @property
    def view(self) -> View:
        return self.partitions.view

    @property
    def has_times(self) -> bool:
        return self.partitions.has_times

    @property
    def n_events(self) -> int:
        return self.stream.n_events

    def __len__(self) -> int:
        return self.stream.n_cases

    def slice(self, span: Span) -> EventLog:
        return self.partitions.slice(self.stream, span)

    def split(self, span: Span) -> list[Span]:
        positions = (bound - self.stream.first_row for bound in self.partitions.bounds)
        cuts = [span.start, *(cut for cut in positions if span.start < cut < span.end), span.end]
        return [Span(start, end) for start, end in pairwise(cuts)]

    def map[Result](self, function: Callable[[EventLog], Result], spans: Sequence[Span]) -> list[Result]:
        if self.runner is None:
            return [function(self.slice(span)) for span in spans]
        task = partial(_of_slice, function, replace(self, runner=None))
        return self.runner.map(task, spans, quick=True, homes=self._homes(spans))

    def reduce[Result](
        self,
        chunk: Callable[[EventLog], Result],
        combine: Callable[[Result, Result], Result],
        span: Span | None = None,
    ) -> Result:
        pieces = self.split(span or Span(0, len(self)))
        if self.runner is None:
            return functools.reduce(combine, map(chunk, map(self.slice, pieces)))
        homes = self._homes(pieces)
        shares = homes or [index * self.runner.n_workers // len(pieces) for index in range(len(pieces))]
        starts = [next(run)[1].start for _, run in groupby(zip(shares, pieces, strict=True), itemgetter(0))]
        runs = list(starmap(Span, pairwise([*starts, pieces[-1].end])))
        task = partial(replace(self, runner=None).reduce, chunk, combine)
        return functools.reduce(combine, self.runner.map(task, runs, homes=self._homes(runs)))

    def _homes(self, spans: Sequence[Span]) -> list[int] | None:
        rows = (self.stream.first_row + span.start for span in spans)
        return self.partitions.homes_of(map(self.partitions.index_of, rows))


def _of_slice[Result](function: Callable[[EventLog], Result], cases: StagedCases, span: Span) -> Result:
    return function(cases.slice(span))

"""Cases in order, as variants of integer activities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, offsets_of, to_arrow
from drift_tasks.log.attributes import Attribute as Attribute
from drift_tasks.log.ragged import Ragged as Ragged


class Span(NamedTuple):
    """The positions from `start` up to, but without, `end`."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class View(NamedTuple):
    """How a stream was taken from its source."""

    order: str = "start"
    """The setting by which the cases were sorted."""
    as_of: int | None = None
    """The time up to which the source was read."""
    since: int | None = None
    """Where `lookback` begins. Cases that were active since are whole, and no others are present."""


class Cases(Protocol):
    """One stream, in memory or spread over a cluster. Algorithms that must scale are written against this."""

    @property
    def activities(self) -> tuple[str, ...]:
        """The names in sorted order. Every slice shares them, so activity codes agree between slices."""

    @property
    def attribute_names(self) -> Mapping[str, tuple[str, ...] | None]:
        """By watched column, the `names` of its `Attribute` in every slice."""

    @property
    def resource(self) -> str | None:
        """The attribute that says who did the work."""

    @property
    def has_begins(self) -> bool: ...

    @property
    def view(self) -> View: ...

    @property
    def has_times(self) -> bool: ...

    @property
    def n_events(self) -> int: ...

    def __len__(self) -> int: ...

    def slice(self, span: Span) -> EventLog:
        """These cases in memory. The result is the same however the stream is stored."""

    def split(self, span: Span) -> list[Span]:
        """Cut a span into pieces that each fit a worker. The cuts vary, so use it for work that adds up."""

    def map[Result](self, function: Callable[[EventLog], Result], spans: Sequence[Span]) -> list[Result]:
        """Apply a picklable function to the slice of each span, on the workers if there are any."""

    def reduce[Result](
        self,
        chunk: Callable[[EventLog], Result],
        combine: Callable[[Result, Result], Result],
        span: Span | None = None,
    ) -> Result:
        """Combine `chunk` of the pieces of a span, or of all cases, in order and on the workers.

        The cuts vary, so `combine` must give what `chunk` would have given for both pieces at once.
        """


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """The cases of one stream by position.

    Variants are numbered by first appearance and each is used by some case. Times are microseconds in UTC.
    """

    activities: tuple[str, ...]
    variants: Ragged
    case_variants: Codes
    case_ids: pa.Array
    start_times: Ints | None = None
    end_times: Ints | None = None
    event_times: Ragged | None = None
    """A row per case."""
    first_position: int = 0
    """Where a slice begins in its stream."""
    view: View = field(default_factory=View)
    event_begins: Ragged | None = None
    """When each event's work began, or else its own time."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    """By column."""
    event_ranks: Ragged | None = None
    """Where `seen_at` can change the order: cases that tie are ordered by the least rank of their events."""
    shapes: Attribute | None = None
    """Of a log of messages in memory: each event's own wording, so that other templates can name it."""
    templates: tuple[str, ...] = ()
    """Those that named its messages."""

    @classmethod
    def from_traces(cls, traces: Iterable[Sequence[str]]) -> EventLog:
        """Finished cases, in order, without times. Their ids are their positions."""
        cases = list(traces)
        names = list(chain.from_iterable(cases))
        distinct = set(names)
        if not all(isinstance(name, str) for name in distinct):
            raise InputError("Activities in traces must be text. Convert them with str().")
        activities = tuple(sorted(distinct))
        code_of = {name: code for code, name in enumerate(activities)}
        codes = np.fromiter(map(code_of.__getitem__, names), np.int32, len(names))
        lengths = np.fromiter(map(len, cases), np.int64, len(cases))
        ids = to_arrow(np.arange(len(cases))).cast(pa.string())
        return cls(activities, *Ragged(codes, offsets_of(lengths)).factorize(), ids)

    def __len__(self) -> int:
        return len(self.case_variants)

    def __repr__(self) -> str:
        return (
            f"EventLog({len(self):,} cases, {self.n_events:,} events, "
            f"{len(self.activities):,} activities, {len(self.variants):,} variants)"
        )

    @property
    def has_times(self) -> bool:
        return self.start_times is not None

    @property
    def has_begins(self) -> bool:
        return self.event_begins is not None

    @property
    def attribute_names(self) -> Mapping[str, tuple[str, ...] | None]:
        return {column: attribute.names for column, attribute in self.attributes.items()}

    @property
    def resource(self) -> str | None:
        return next((column for column, attribute in self.attributes.items() if attribute.is_resource), None)

    @cached_property
    def variant_counts(self) -> Ints:
        return np.bincount(self.case_variants, minlength=len(self.variants))

    @cached_property
    def n_events(self) -> int:
        return int(self.variant_counts @ self.variants.lengths)

    def traces(self) -> list[tuple[str, ...]]:
        """Tuples of activity names, by position."""
        names = np.array(self.activities, object)[self.variants.values].tolist()
        variants = [tuple(names[start:end]) for start, end in pairwise(self.variants.offsets.tolist())]
        return [variants[variant] for variant in self.case_variants.tolist()]

    def pending(self, pending_since: int | None) -> Bools:
        """Which cases started too recently to have finished."""
        if pending_since is None or self.start_times is None:
            return np.zeros(len(self), np.bool_)
        return self.start_times >= pending_since

    def used_activities(self) -> Ints:
        """The codes of the activities that occur, in order."""
        return np.flatnonzero(np.bincount(self.variants.values))

    def narrowed(self, used: Ints) -> EventLog:
        """The same cases over only these activities, which include all that occur."""
        if len(used) == len(self.activities):
            return self
        new_codes = np.zeros(len(self.activities), np.int32)
        new_codes[used] = np.arange(len(used))
        variants = Ragged(new_codes[self.variants.values], self.variants.offsets)
        return replace(
            self, activities=tuple(self.activities[code] for code in used.tolist()), variants=variants
        )

    def take(self, indices: Ints) -> EventLog:
        """The cases at these indices, as a log of their own over the same activities."""
        used, case_variants = factorize(self.case_variants[indices])
        return EventLog(
            self.activities,
            self.variants.take(used),
            case_variants,
            self.case_ids.take(to_arrow(indices)),
            None if self.start_times is None else self.start_times[indices],
            None if self.end_times is None else self.end_times[indices],
            None if self.event_times is None else self.event_times.take(indices),
            view=self.view,
            event_begins=None if self.event_begins is None else self.event_begins.take(indices),
            attributes={column: attribute.take(indices) for column, attribute in self.attributes.items()},
            event_ranks=None if self.event_ranks is None else self.event_ranks.take(indices),
            shapes=None if self.shapes is None else self.shapes.take(indices),
            templates=self.templates,
        )

    def at(self, rows: Ints, events: Ragged, traces: Ragged) -> EventLog:
        """These cases with only the events at these indices, which spell `traces` and include each first."""
        assert self.start_times is not None and self.event_times is not None
        times, starts = self.event_times.at(events), self.start_times[rows]
        ends, has_events = starts.copy(), events.lengths > 0
        ends[has_events] = times.values[times.offsets[1:][has_events] - 1]
        return EventLog(
            self.activities,
            *traces.factorize(),
            self.case_ids.take(to_arrow(rows)),
            starts,
            ends,
            times,
            view=self.view,
            event_begins=None if self.event_begins is None else self.event_begins.at(events),
            attributes={column: attribute.at(events) for column, attribute in self.attributes.items()},
            shapes=None if self.shapes is None else self.shapes.at(events),
            templates=self.templates,
        )

    def seen_at(self, as_of: int, since: int | None = None) -> EventLog:
        """The log that a read up to `as_of`, with a lookback that begins at `since`, would give.

        It has no cases where such a read would find none.
        """
        if self.start_times is None or self.end_times is None or self.event_times is None:
            raise InputError(
                "This log has no event times, which as_of needs. Name their column as timestamp."
            )
        earliest = np.iinfo(np.int64).min if since is None else since
        rows = np.flatnonzero((self.start_times <= as_of) & (self.end_times >= earliest))
        lengths = self.event_times.offsets[rows + 1] - self.event_times.offsets[rows]
        ends = self.end_times[rows]
        running = np.flatnonzero(ends > as_of)
        times = self.event_times.take(rows[running])
        lengths[running] = np.diff(offsets_of(times.values <= as_of)[times.offsets])
        ends[running] = times.values[times.offsets[:-1] + lengths[running] - 1]

        kept = np.flatnonzero(ends >= earliest)
        ranks = None
        if self.event_ranks is not None and len(kept):
            # A case without events has one rank all the same.
            ranks = self.event_ranks.at(self.event_ranks.heads(rows[kept], np.maximum(lengths[kept], 1)))
            ties = np.minimum.reduceat(ranks.values, ranks.offsets[:-1])
            order = np.lexsort((ties, ends[kept]) if self.view.order == "end" else (ties,))
            kept, ranks = kept[order], ranks.take(order)
        rows, lengths = rows[kept], lengths[kept]
        traces = self.variants.at(self.variants.heads(self.case_variants[rows], lengths))
        log = self.at(rows, self.event_times.heads(rows, lengths), traces)
        return replace(
            log.narrowed(log.used_activities()),
            view=View(self.view.order, as_of, since),
            attributes={column: attribute.renamed() for column, attribute in log.attributes.items()},
            event_ranks=ranks,
        )

    def slice(self, span: Span) -> EventLog:
        if span == (0, len(self)):
            return self
        return replace(self.take(np.arange(*span)), first_position=self.first_position + span.start)

    def split(self, span: Span) -> list[Span]:
        return [span]

    def map[Result](self, function: Callable[[EventLog], Result], spans: Sequence[Span]) -> list[Result]:
        return [function(self.slice(span)) for span in spans]

    def reduce[Result](
        self,
        chunk: Callable[[EventLog], Result],
        combine: Callable[[Result, Result], Result],
        span: Span | None = None,
    ) -> Result:
        return chunk(self if span is None else self.slice(span))


def require_log(log: object) -> EventLog:
    if not isinstance(log, EventLog):
        raise TypeError(f"Expected an EventLog, not {type(log).__name__}. Make one with read_log().")
    return log


def cases_holding(cases: Cases, n_events: int) -> int:
    """How many average cases hold this many events. Bounds work where cases are long."""
    return max(1, n_events * len(cases) // max(cases.n_events, 1))

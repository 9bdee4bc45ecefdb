"""XES files (IEEE 1849), streamed through expat.

The standard gives a `global` element's values no meaning for events that exist, so they never fill a gap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.parsers import expat

import numpy as np

from drift_tasks.arrays import Ints, offsets_of, to_arrow
from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.files import File
from drift_tasks.sources.limits import MAX_LINE_BYTES, MAX_XML_DEPTH, line_too_long
from drift_tasks.sources.rows import Rows, Select
from drift_tasks.sources.vectors import text_array

CASE, ACTIVITY, TIME, LIFECYCLE = (
    "case:concept:name",
    "concept:name",
    "time:timestamp",
    "lifecycle:transition",
)
_TRACE_PREFIX = "case:"
_CHUNK_BYTES = 1 << 16
_BATCH_EVENTS = 20_000
_SAMPLE_EVENTS = 200

Attributes = dict[str, str]
Trace = tuple[Attributes, list[Attributes]]


@dataclass(frozen=True)
class XesReader:
    file: File
    settings: ReadSettings

    def __str__(self) -> str:
        return str(self.file)

    @property
    def estimated_rows(self) -> int:
        return self.file.plain_size // 200

    def sample(self) -> Rows:
        traces = next(self._traces(_SAMPLE_EVENTS))
        return self._rows(traces, _names(traces), 1, _CaseIds(self.file))

    def read(self, select: Select) -> Iterator[Rows]:
        ids, first_trace = _CaseIds(self.file), 1
        known: dict[str, None] = {}
        for traces in self._traces(_BATCH_EVENTS):
            known |= dict.fromkeys(_names(traces))
            yield self._rows(traces, list(select(list(known))), first_trace, ids)
            first_trace += len(traces)

    def _traces(self, n_events: int) -> Iterator[list[Trace]]:
        """Whole traces, in lists of about this many events."""
        encoding = self.settings.encoding
        parser = expat.ParserCreate(None if encoding == "utf-8" else encoding)
        traces = _collect(parser, self.file)
        n_bytes = n_counted = n_held = 0
        with self.file.open() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                self._feed(parser, chunk)
                n_bytes += len(chunk)
                if n_bytes - parser.CurrentByteIndex > MAX_LINE_BYTES:
                    raise line_too_long(self)
                # The last trace may still be open.
                n_held += sum(len(events) for _, events in traces[n_counted:-1])
                n_counted = max(len(traces) - 1, 0)
                if n_held >= n_events or n_counted >= _BATCH_EVENTS:
                    yield traces[:-1]
                    del traces[:-1]
                    n_counted = n_held = 0
            self._feed(parser, b"")
        yield traces

    def _feed(self, parser: expat.XMLParserType, chunk: bytes) -> None:
        try:
            parser.Parse(chunk, not chunk)
        except InputError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            cause = "is not well-formed XML in its declared encoding" if chunk else "is truncated"
            raise InputError(f"{self} {cause} ({error}). Export or copy it again.") from None

    def _rows(self, traces: list[Trace], names: Sequence[str], first_trace: int, ids: "_CaseIds") -> Rows:
        lengths = np.array([len(events) for _, events in traces], np.int64)
        starts = offsets_of(np.maximum(lengths, 1))
        trace_of = np.repeat(np.arange(len(traces)), np.diff(starts))
        events = list(_events(traces, self.settings.timestamp or TIME))
        columns = {}
        for name in names:
            if name == CASE:
                columns[name] = text_array(ids.of(traces, first_trace)).take(to_arrow(trace_of))
            elif name.startswith(_TRACE_PREFIX):
                values = [attributes.get(name.removeprefix(_TRACE_PREFIX), "") for attributes, _ in traces]
                columns[name] = text_array(values).take(to_arrow(trace_of))
            else:
                columns[name] = text_array([event.get(name, "") for event in events])

        def place(index: int) -> str:
            trace = trace_of[index]
            return f"{self}, trace {first_trace + trace}, event {index - starts[trace] + 1}"

        return Rows(columns, place, empty_cases=(lengths == 0)[trace_of])


def with_standard_keys(settings: ReadSettings, sample: Rows) -> ReadSettings:
    """In XES the standard's keys are meant, whatever other attributes are called."""
    standard = {"case": CASE, "activity": ACTIVITY, "timestamp": TIME}
    unset = {
        role: key for role, key in standard.items() if key in sample.columns and not getattr(settings, role)
    }
    return settings.model_copy(update=unset)


def attribute_name(key: str, sample: Rows) -> str:
    """A trace's attribute needs its prefix only where events have one of the same key."""
    return _TRACE_PREFIX + key if key not in sample.columns and _TRACE_PREFIX + key in sample.columns else key


def _collect(parser: expat.XMLParserType, file: File) -> list[Trace]:
    """Have the parser append to the returned list. `start` runs for every element, so it does little."""
    traces: list[Trace] = []
    closed: list[str] = []
    depth = 0
    in_trace = False
    event: Attributes | None = None

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal depth, in_trace, event
        depth += 1 - len(closed)
        closed.clear()
        if depth == 4:
            if event is not None:
                event[attributes.get("key", "")] = attributes.get("value", "")
        elif depth == 3:
            event = None
            if in_trace and (tag == "event" or tag.endswith(":event")):
                event = {}
                traces[-1][1].append(event)
            elif in_trace:
                traces[-1][0][attributes.get("key", "")] = attributes.get("value", "")
        elif depth == 2:
            in_trace = _is_trace(tag.rpartition(":")[2], file, parser.CurrentLineNumber)
            if in_trace:
                traces.append(({}, []))
        elif depth == 1 and tag.rpartition(":")[2] != "log":
            raise InputError(f"{file} is not XES: its root is <{tag}>, not <log>. Export the log as XES.")
        elif depth > MAX_XML_DEPTH:
            raise InputError(
                f"{file} nests elements deeper than {MAX_XML_DEPTH}, which is the limit. Flatten it."
            )

    def refuse_entities(name: str, *_: object) -> None:
        raise InputError(
            f"{file} declares the XML entity {name!r}, and none is expanded. Remove its DOCTYPE."
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = closed.append  # A built-in, which costs a fraction of a Python call.
    parser.EntityDeclHandler = refuse_entities
    return traces


def _is_trace(tag: str, file: File, line: int) -> bool:
    if tag == "event":
        raise InputError(
            f"{file}, line {line} has an event outside any trace. Put each event in its case's trace."
        )
    return tag == "trace"


def _names(traces: list[Trace]) -> list[str]:
    of_traces = set().union(*(attributes for attributes, _ in traces))
    of_events = set().union(*(event for _, events in traces for event in events))
    return sorted({CASE, ACTIVITY, *of_events, *(_TRACE_PREFIX + key for key in of_traces)})


def _events(traces: list[Trace], time: str) -> Iterator[Attributes]:
    """A trace without events gets a stand-in with the start of the one before, which keeps its position."""
    first: Attributes = {}
    for _, events in traces:
        first = events[0] if events else first
        yield from events or [{time: first.get(time, "")}]


class _CaseIds:
    """Every trace is a case, so one whose name is missing or taken gets its number too."""

    def __init__(self, file: File) -> None:
        self.prefix = file.case_prefix
        self.taken: Ints = np.empty(0, np.int64)  # Sorted hashes: a tenth of the memory of the names.

    def of(self, traces: list[Trace], first_trace: int) -> list[str]:
        names = [attributes.get(ACTIVITY, "").strip() for attributes, _ in traces]
        hashes, firsts = np.unique(np.array([hash(name) for name in names], np.int64), return_index=True)
        slots = np.searchsorted(self.taken, hashes)
        is_new = slots == np.searchsorted(self.taken, hashes, side="right")
        self.taken = np.insert(self.taken, slots[is_new], hashes[is_new])
        free = set(firsts[is_new].tolist())
        return [
            self.prefix
            + (name if name and index in free else f"{name} (trace {first_trace + index})".lstrip())
            for index, name in enumerate(names)
        ]

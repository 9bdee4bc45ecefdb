"""XES files (IEEE 1849), streamed. Event attributes are columns, and so are a trace's, as `case:key`.

A `global` element's values are placeholders such as UNKNOWN, so they never fill a gap.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Ints, offsets_of, text_array, to_arrow
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.files import File
from drift_tasks.sources.headings import TRACE_PREFIX
from drift_tasks.sources.limits import MAX_LINE_BYTES, MAX_UNNAMED_TRACE_BYTES, MAX_XML_DEPTH, line_too_long
from drift_tasks.sources.rows import Rows, Select, select_all
from drift_tasks.sources.stretches import TextReader
from drift_tasks.sources.tags import Tags
from drift_tasks.sources.vectors import null_where

NAME, TIME = "concept:name", "time:timestamp"
CASE = TRACE_PREFIX + NAME
_BLOCK_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 17
_LOG, _TRACE, _EVENT, _EVENT_ATTRIBUTE = 1, 2, 3, 4
"""The depths of the elements. Anything deeper describes an attribute, not the event."""


def with_standard_keys(settings: ReadSettings, sample: Rows) -> ReadSettings:
    """In XES the standard's keys are meant, whatever other attributes are called."""
    standard = {"case": CASE, "activity": NAME, "timestamp": TIME}
    unset = {
        role: key for role, key in standard.items() if key in sample.columns and not getattr(settings, role)
    }
    return settings.model_copy(update=unset)


@dataclass(frozen=True)
class XesReader(TextReader):
    bytes_per_event = 200

    def sample(self) -> Rows:
        return next(self._read(select_all, _SAMPLE_BYTES), Rows({}, str))

    def read(self, select: Select) -> Iterator[Rows]:
        return self._read(select, _BLOCK_BYTES)

    def _read(self, select: Select, block_bytes: int) -> Iterator[Rows]:
        tabulator = _Tabulator(self.file, self.settings.timestamp or TIME)
        selected = [CASE, NAME]
        for traces in self._blocks(block_bytes):
            selected = list(select(list(dict.fromkeys([*selected, *traces.attributes]))))
            yield tabulator.rows(traces, selected)

    def _blocks(self, block_bytes: int) -> Iterator[_Traces]:
        checker = _Checker(self.file)
        text, resumes = b"", False
        with self.file.open_utf8(self._encoding()) as stream:
            # Reading as much again as is held keeps rescanning linear.
            while chunk := checker.checked(stream.read(max(block_bytes, len(text)))):
                tags = self._tags(text + chunk)
                end, text, is_split = _cut(tags)
                if len(text) > MAX_UNNAMED_TRACE_BYTES:
                    raise InputError(
                        f"{self} has a trace of over {MAX_UNNAMED_TRACE_BYTES >> 20} MiB before its {NAME}, "
                        "which is the limit. Put each trace's attributes before its events."
                    )
                if len(traces := _Traces(tags, end, resumes)):
                    resumes = is_split
                    yield traces
        tags = self._tags(text)
        if len(traces := _Traces(tags, len(tags.depths), resumes)):
            yield traces

    def _encoding(self) -> str:
        """As XML has it: by the byte-order mark, or else the declaration."""
        with self.file.open() as stream:
            head = stream.read(200)
        if self.settings.encoding != "utf-8":
            return self.settings.encoding
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        declared = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", head)
        return declared[1].decode() if declared else "utf-8"

    def _tags(self, text: bytes) -> Tags:
        tags = Tags.of(text)
        if len(tags.depths) and not tags.named(b"log", _LOG)[0]:
            raise InputError(f"{self} is not XES: its root element is not <log>. Export the log as XES.")
        if tags.depths.max(initial=0) > MAX_XML_DEPTH:
            raise InputError(
                f"{self} nests elements deeper than {MAX_XML_DEPTH}, which is the limit. Flatten it."
            )
        if tags.named(b"event", _TRACE).any():
            raise InputError(f"{self} has an event outside any trace. Put each event in its case's trace.")
        if tags.named(b"events", _TRACE).any() or tags.named(b"objects", _TRACE).any():
            raise InputError(
                f"{self} has <events> and <objects>, as OCEL has, where XES has a <trace> for each case. "
                "Flatten it on one type of object."
            )
        return tags


class _Checker:
    """Lets only well-formed XML without entities pass, and no file that ends early."""

    def __init__(self, file: File) -> None:
        self.file, self.n_bytes = file, 0
        self.parser = expat.ParserCreate("utf-8")
        self.parser.EntityDeclHandler = self.parser.AttlistDeclHandler = self._refuse_declaration

    def checked(self, chunk: bytes) -> bytes:
        try:
            self.parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            cause = "is not well-formed XML in its declared encoding" if chunk else "is truncated"
            raise InputError(f"{self.file} {cause} ({error}). Export or copy it again.") from None
        self.n_bytes += len(chunk)
        if self.n_bytes - self.parser.CurrentByteIndex > MAX_LINE_BYTES:
            raise line_too_long(self.file)
        return chunk

    def _refuse_declaration(self, name: str, *_: object) -> None:
        raise InputError(
            f"{self.file} declares {name!r} in a DOCTYPE, and no XML entity or default is expanded. "
            "Remove the DOCTYPE."
        )


def _cut(tags: Tags) -> tuple[int, bytes, bool]:
    """How many tags are of finished elements, the text to scan again, and whether a trace is split.

    The last trace waits for the next block. One that fills a block is split instead, and its head repeated.
    """
    children = np.flatnonzero(tags.depths == _TRACE)
    if not len(children):
        return 0, tags.text, False
    last = int(children[-1])
    events = np.flatnonzero(tags.named(b"event", _EVENT))
    if len(children) == 1 and len(events) > 1:
        head = np.flatnonzero(tags.depths[: events[0]] == _EVENT)
        if NAME in tags.by_key(head):
            repeated = tags.text[: tags.starts[events[0]]]
            return int(events[-1]), repeated + tags.text[tags.starts[events[-1]] :], True
    return last, b"<log>" + tags.text[tags.starts[last] :], False


class _Traces:
    """The traces among the first `end` tags. `resumes` says that the first began in an earlier block."""

    def __init__(self, tags: Tags, end: int, resumes: bool) -> None:
        self.tags, self.resumes = tags, resumes
        depths = tags.depths[:end]
        is_trace = tags.named(b"trace", _TRACE)[:end]
        in_trace = is_trace[_latest(depths <= _TRACE)]
        is_event = tags.named(b"event", _EVENT)[:end] & in_trace
        in_event = is_event[_latest(depths <= _EVENT)]
        self.trace_of, self.event_of = np.cumsum(is_trace) - 1, np.cumsum(is_event) - 1
        self.lengths = np.bincount(self.trace_of[is_event], minlength=np.count_nonzero(is_trace))
        self.of_traces = tags.by_key(np.flatnonzero((depths == _EVENT) & in_trace & ~is_event))
        self.of_events = tags.by_key(np.flatnonzero((depths == _EVENT_ATTRIBUTE) & in_event))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def attributes(self) -> list[str]:
        return [*self.of_events, *(TRACE_PREFIX + key for key in self.of_traces)]

    def trace_values(self, key: str) -> pa.Array:
        return self._values(self.of_traces.get(key), self.trace_of, len(self))

    def event_values(self, key: str) -> pa.Array:
        return self._values(self.of_events.get(key), self.event_of, int(self.lengths.sum()))

    def _values(self, found: Ints | None, owner_of: Ints, n_owners: int) -> pa.Array:
        if found is None:
            return pa.nulls(n_owners, pa.string())
        indices = np.full(n_owners, -1)
        indices[owner_of[found]] = np.arange(len(found))
        return _take(self.tags.texts(self.tags.values[found]), indices)


class _Tabulator:
    """Turns one file's blocks into rows, one for each event and each trace without events."""

    def __init__(self, file: File, time: str) -> None:
        self.file, self.time = file, time
        self.n_traces = self.n_last_events = 0
        self.last_id, self.last_start = "", pa.nulls(1, pa.string())
        self.taken: Ints = np.empty(0, np.int64)  # Sorted hashes of the names, at a tenth of their memory.

    def rows(self, traces: _Traces, names: Sequence[str]) -> Rows:
        first_trace, n_skipped = self.n_traces + 1 - traces.resumes, self.n_last_events * traces.resumes
        starts = offsets_of(np.maximum(traces.lengths, 1))
        trace_of = np.repeat(np.arange(len(traces)), np.diff(starts))
        is_empty = (traces.lengths == 0)[trace_of]
        event_of = np.where(is_empty, -1, np.cumsum(~is_empty) - 1)
        columns = {}
        for name in names:
            if name == CASE:
                columns[name] = text_array(self._ids(traces, first_trace)).take(to_arrow(trace_of))
            elif name.startswith(TRACE_PREFIX) and name not in traces.of_events:
                columns[name] = traces.trace_values(name.removeprefix(TRACE_PREFIX)).take(to_arrow(trace_of))
            elif name == self.time:
                columns[name] = self._times(traces, trace_of, event_of)
            else:
                columns[name] = _take(traces.event_values(name), event_of)
        self.n_traces = first_trace + len(traces) - 1
        self.n_last_events = int(traces.lengths[-1]) + (n_skipped if len(traces) == 1 else 0)

        def place(index: int) -> str:
            trace = trace_of[index]
            event = index - starts[trace] + 1 + (0 if trace else n_skipped)
            return f"{self.file}, trace {first_trace + trace}, event {event}"

        return Rows(columns, place, empty_cases=is_empty)

    def _times(self, traces: _Traces, trace_of: Ints, event_of: Ints) -> pa.Array:
        """A trace without events takes the start of the one before, which keeps its position."""
        times = pa.concat_arrays([self.last_start, traces.event_values(self.time)])
        starts = np.maximum.accumulate((offsets_of(traces.lengths)[:-1] + 1) * (traces.lengths > 0))
        self.last_start = times.take(to_arrow(starts[-1:]))
        return times.take(to_arrow(np.where(event_of < 0, starts[trace_of], event_of + 1)))

    def _ids(self, traces: _Traces, first_trace: int) -> list[str]:
        """Every trace is a case, so one whose name is missing or taken gets its number too."""
        names = [(name or "").strip() for name in traces.trace_values(NAME).to_pylist()]
        hashes, firsts = np.unique(np.array([hash(name) for name in names], np.int64), return_index=True)
        slots = np.searchsorted(self.taken, hashes)
        is_new = slots == np.searchsorted(self.taken, hashes, side="right")
        self.taken = np.insert(self.taken, slots[is_new], hashes[is_new])
        free, prefix = set(firsts[is_new].tolist()), self.file.case_prefix
        ids = [
            prefix + (name if name and index in free else f"{name} (trace {first_trace + index})".lstrip())
            for index, name in enumerate(names)
        ]
        ids[0] = self.last_id if traces.resumes else ids[0]
        self.last_id = ids[-1]
        return ids


def _latest(mask: np.typing.NDArray[np.bool_]) -> Ints:
    """For each position, the last one up to it that is in the mask."""
    return np.maximum.accumulate(np.arange(len(mask)) * mask)


def _take(values: pa.Array, indices: Ints) -> pa.Array:
    """With null at -1."""
    return values.take(null_where(to_arrow(indices), indices < 0))

"""Which cases break which rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_tasks.arrays import Bools, Codes, Ints, factorize, offsets_of, to_arrow, to_numpy
from drift_tasks.eventlog import EventLog, Ragged
from drift_tasks.mining.arrow import masked, texts
from drift_tasks.mining.offences import first_offences
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import Specification
from drift_tasks.tables import WHOLE_LOG

_TIME = pa.timestamp("us", "UTC")
_ROWS_A_CHUNK = 2**18


def satisfied(log: EventLog, rules: Sequence[Rule]) -> Bools:
    """Per rule (row) and variant (column), whether the variant satisfies it as a finished case."""
    holds = np.ones((len(rules), len(log.variants)), np.bool_)
    for found in first_offences(log, Specification.of(rules)):
        holds[found.rule, found.row] = False
    return holds


def check(log: EventLog, rules: Sequence[Rule], pending_since: int | None = None) -> pa.Table:
    """A row per case and broken rule, by position. A pending case breaks only what it can no longer mend.

    >>> log = EventLog.from_traces([["order", "pay"], ["pay", "order"]])
    >>> check(log, [Rule("Response", "order", "pay")]).select(["position", "rule", "event_index"]).to_pylist()
    [{'position': 1, 'rule': 'Response(order, pay)', 'event_index': 1}]
    """
    specification = Specification.of(rules).for_stream(WHOLE_LOG)
    kinds, case_kinds = factorize(2 * log.case_variants.astype(np.int64) + log.pending(pending_since))
    shared = _SharedRows(log, specification, kinds)
    n_broken = np.diff(shared.offsets)[case_kinds]
    return pa.concat_tables(
        shared.table(cases, case_kinds[cases], n_broken[cases]) for cases in _chunks(n_broken)
    )


def _chunks(n_broken: Ints) -> list[Ints]:
    """The offending cases, in runs whose rows stay far below the 2 GB of text that an Arrow array holds."""
    cases = np.flatnonzero(n_broken)
    chunk = np.cumsum(n_broken[cases]) // _ROWS_A_CHUNK
    return np.split(cases, np.flatnonzero(np.diff(chunk)) + 1)


class _SharedRows:
    """Cases of one kind (variant and pending state) break the same rules, so their rows are copied whole.

    Writing the rows costs more than finding them. The columns that people seldom sort by are dictionaries.
    """

    def __init__(self, log: EventLog, specification: Specification, kinds: Ints) -> None:
        blocks = first_offences(log, specification, kinds >> 1, kinds % 2 == 1)
        row, rule, event, self.activity = map(np.concatenate, zip(*blocks, strict=True))
        self.log, self.event = log, event.astype(np.int64)
        self.offsets = np.searchsorted(row, np.arange(len(kinds) + 1, dtype=np.int32))
        is_broken = np.bincount(rule, minlength=len(specification)) > 0
        broken = list(specification[is_broken])
        # A dictionary's values must be distinct, and a specification may repeat a rule.
        self.sentences = texts([rule.sentence for rule in broken]).dictionary_encode()
        among_broken = (np.cumsum(is_broken, dtype=np.int32) - 1).take(rule)
        self.sentence = to_numpy(self.sentences.indices).take(among_broken)
        names = texts([str(rule) for rule in broken]).cast(pa.large_string()).take(to_arrow(among_broken))
        characters = _characters(names)
        self.name_lengths = characters.lengths.astype(np.int32)
        self.names = Ragged(characters.values, characters.offsets[self.offsets])
        self.activities = texts(log.activities)

    def table(self, cases: Ints, kinds: Codes, n_broken: Ints) -> pa.Table:
        def copied(values: NDArray[Any]) -> NDArray[Any]:
            return Ragged(values, self.offsets).take(kinds).values

        event = copied(self.event)
        has_event = event >= 0
        columns = {
            "case_id": _repeated(self.log.case_ids.take(to_arrow(cases)), n_broken),
            "position": to_arrow(np.repeat(cases + self.log.first_position, n_broken)),
            "rule": _cut(self.names.take(kinds).values, copied(self.name_lengths)),
            "description": _coded(to_arrow(copied(self.sentence)), self.sentences.dictionary),
            "event_index": masked(event, has_event),
            "event_activity": _coded(masked(copied(self.activity), has_event), self.activities),
            "event_time": self._times(cases, n_broken, event, has_event),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _times(self, cases: Ints, n_broken: Ints, event: Ints, has_event: Bools) -> pa.Array:
        times = self.log.event_times
        if times is None:
            return pa.nulls(len(event), _TIME)
        indices = masked(np.repeat(times.offsets[cases], n_broken) + event, has_event)
        return to_arrow(times.values).take(indices).view(_TIME)


def _coded(indices: pa.Array, values: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _characters(strings: pa.Array) -> Ragged:
    _, offsets, data = strings.cast(pa.large_string()).buffers()
    return Ragged(np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64, len(strings) + 1))


def _cut(characters: NDArray[np.uint8], lengths: NDArray[Any]) -> pa.Array:
    buffers = pa.py_buffer(offsets_of(lengths)), pa.py_buffer(characters)
    return pa.LargeStringArray.from_buffers(len(lengths), *buffers).cast(pa.string())


def _repeated(strings: pa.Array, times: Ints) -> pa.Array:
    joined = _characters(pc.binary_repeat(strings, to_arrow(times))).values
    return _cut(joined, np.repeat(_characters(strings).lengths, times))

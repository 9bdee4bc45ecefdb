"""Which cases break which rules."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, masked, text_array, to_arrow, to_numpy
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog, Ragged
from drift_tasks.mining.offences import first_offences
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import Specification
from drift_tasks.tables import WHOLE_LOG

_TIME = pa.timestamp("us", "UTC")
_ROWS_A_CHUNK = 2**18


def check(log: EventLog, rules: Sequence[Rule], pending_since: int | None = None) -> pa.Table:
    """A row per case and broken rule, by position. A pending case breaks only what it can no longer mend.

    >>> log = EventLog.from_traces([["order", "pay"], ["pay", "order"]])
    >>> check(log, [Rule("Response", "order", "pay")]).select(["position", "rule", "event_index"]).to_pylist()
    [{'position': 1, 'rule': 'Response(order, pay)', 'event_index': 1}]
    """
    specification = Specification.of(rules).for_stream(WHOLE_LOG)
    kinds, case_kinds = _kinds(log, pending_since)
    shared = _SharedRows(log, specification, kinds)
    n_broken = np.diff(shared.offsets)[case_kinds]
    return pa.concat_tables(
        shared.table(cases, case_kinds[cases], n_broken[cases]) for cases in _chunks(n_broken)
    )


def _kinds(log: EventLog, pending_since: int | None) -> tuple[Ints, Codes]:
    """The distinct values of `2 * variant + pending`, and each case's index among them."""
    if pending_since is None:
        return 2 * np.arange(len(log.variants)), log.case_variants
    return factorize(2 * log.case_variants.astype(np.int64) + log.pending(pending_since))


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
        row, rule, event, activity = map(np.concatenate, zip(*blocks, strict=True))
        is_broken = np.bincount(rule, minlength=len(specification)) > 0
        broken, among_broken = list(specification[is_broken]), (np.cumsum(is_broken) - 1).take(rule)
        # A dictionary's values must be distinct, and a specification may repeat a rule.
        sentences = text_array([rule.sentence for rule in broken]).dictionary_encode()
        names = _characters(text_array([str(rule) for rule in broken])).take(among_broken)
        self.log, self.sentences, self.activities = log, sentences.dictionary, text_array(log.activities)
        self.offsets = np.searchsorted(row, np.arange(len(kinds) + 1, dtype=np.int32))
        self.names = Ragged(names.values, names.offsets[self.offsets])
        self.numbers = event, activity, to_numpy(sentences.indices).take(among_broken), names.offsets

    def table(self, cases: Ints, kinds: Codes, n_broken: Ints) -> pa.Table:
        ids, n_rows = self.log.case_ids.take(to_arrow(cases)), int(n_broken.sum())
        wide, narrow = _unset((2, n_rows), np.int64), _unset((4, n_rows + 1), np.int32)
        own = cases + self.log.first_position, _characters(ids).lengths
        _copy_rows(self.offsets, self.numbers, kinds, own, wide, narrow)
        (position, event), (activity, sentence, name_ends, id_ends) = wide, narrow
        has_event = event >= 0
        columns = {
            "case_id": _strings(id_ends, _characters(pc.binary_repeat(ids, to_arrow(n_broken))).values),
            "position": to_arrow(position),
            "rule": _strings(name_ends, self.names.take(kinds).values),
            "description": _coded(to_arrow(sentence[1:]), self.sentences),
            "event_index": masked(event, has_event),
            "event_activity": _coded(masked(activity[1:], has_event), self.activities),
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


def _strings(ends: Codes, characters: NDArray[np.uint8]) -> pa.Array:
    if len(characters) > np.iinfo(np.int32).max:
        raise InputError("The case ids or activity names are too long to list the violations. Shorten them.")
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(characters))


def _unset(shape: tuple[int, int], dtype: type) -> NDArray[Any]:
    """Arrow's pool reuses pages, where NumPy would fault in new ones."""
    buffer = pa.allocate_buffer(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(buffer, dtype).reshape(shape)


@kernel
def _copy_rows(
    offsets: Ints,
    shared: tuple[Codes, Codes, Codes, Ints],
    kinds: Codes,
    own: tuple[Ints, Ints],
    wide: Ints,
    narrow: Codes,
) -> None:
    """`narrow` starts with a column of zeros, since two of its rows are the offsets of strings."""
    (events, activities, sentences, name_offsets), (positions, id_lengths) = shared, own
    row, name_end, id_end = np.uint64(0), 0, 0
    narrow[2, 0] = narrow[3, 0] = 0
    for case in range(len(kinds)):
        position, id_length = positions[case], id_lengths[case]
        for entry in range(np.uint64(offsets[kinds[case]]), np.uint64(offsets[kinds[case] + 1])):
            wide[0, row], wide[1, row] = position, events[entry]
            row += np.uint64(1)
            name_end += name_offsets[entry + np.uint64(1)] - name_offsets[entry]
            id_end += id_length
            narrow[0, row], narrow[1, row] = activities[entry], sentences[entry]
            narrow[2, row], narrow[3, row] = name_end, id_end

"""Which cases break which rules."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Codes, Ints, factorize, masked, text_array, to_arrow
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
    blocks = first_offences(log, specification, kinds >> 1, kinds % 2 == 1)
    row, rule, event, activity = map(np.concatenate, zip(*blocks, strict=True))
    entries = Ragged(np.arange(len(row)), np.searchsorted(row, np.arange(len(kinds) + 1)))
    used, rule = factorize(rule)
    broken = list(specification[used])
    names = text_array([str(rule) for rule in broken])
    sentences = text_array([rule.sentence for rule in broken]).dictionary_encode()
    activities, n_broken = text_array(log.activities), entries.lengths[case_kinds]

    def table(cases: Ints) -> pa.Table:
        case, entry = np.repeat(cases, n_broken[cases]), entries.take(case_kinds[cases]).values
        rules, events = to_arrow(rule[entry]), event[entry].astype(np.int64)
        columns = {
            "case_id": log.case_ids.take(to_arrow(case)).cast(pa.string()),
            "position": to_arrow(case + log.first_position),
            "rule": names.take(rules),
            "description": sentences.take(rules),
            "event_index": masked(events, events >= 0),
            "event_activity": pa.DictionaryArray.from_arrays(
                masked(activity[entry], events >= 0), activities
            ),
            "event_time": _times(log, case, events),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    return pa.concat_tables(map(table, _chunks(n_broken)))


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


def _times(log: EventLog, cases: Ints, events: Ints) -> pa.Array:
    if log.event_times is None:
        return pa.nulls(len(events), _TIME)
    indices = masked(log.event_times.offsets[cases] + events, events >= 0)
    return to_arrow(log.event_times.values).take(indices).view(_TIME)

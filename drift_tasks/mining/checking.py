"""Which cases break which rules."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from drift_tasks.arrays import Bools, Ints, factorize, offsets_of, to_arrow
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
    offences, broken = _offences_by_kind(log, specification, kinds)
    labels = list(specification[broken])
    names, sentences = texts([str(rule) for rule in labels]), texts([rule.sentence for rule in labels])
    activities = texts(log.activities)
    n_broken = offences.lengths[case_kinds]
    tables = []
    for cases in _chunks(n_broken):
        found = offences.take(case_kinds[cases]).values
        case, rule = np.repeat(cases, n_broken[cases]), to_arrow(found["rule"])
        event, has_event = found["event"].astype(np.int64), found["event"] >= 0
        columns = {
            "case_id": log.case_ids.take(to_arrow(case)),
            "position": to_arrow(case + log.first_position),
            "rule": names.take(rule),
            "description": sentences.take(rule),
            "event_index": masked(event, has_event),
            "event_activity": activities.take(masked(found["activity"], has_event)),
            "event_time": _event_times(log, case, event, has_event),
        }
        tables.append(pa.Table.from_arrays(list(columns.values()), list(columns)))
    return pa.concat_tables(tables)


def _offences_by_kind(log: EventLog, specification: Specification, kinds: Ints) -> tuple[Ragged, Ints]:
    """Cases of one variant and state share their offences, which point into the list of broken rules."""
    variants = kinds >> 1
    blocks = first_offences(log, specification, variants, kinds % 2 == 1)
    row, rule, event = (np.concatenate(column) for column in zip(*blocks, strict=True))
    order = np.argsort(row.astype(np.int64) * len(specification) + rule, kind="stable")
    offences = np.zeros(len(event), [("rule", np.int32), ("event", np.int32), ("activity", np.int32)])
    broken, offences["rule"] = factorize(rule[order])
    offences["event"] = event[order]
    if len(log.variants.values):
        offences["activity"] = log.variants.values[log.variants.offsets[variants][row] + offences["event"]]
    return Ragged(offences, offsets_of(np.bincount(row, minlength=len(kinds)))), broken


def _chunks(n_broken: Ints) -> list[Ints]:
    """The offending cases, in runs whose rows stay far below the 2 GB of text that an Arrow array holds."""
    cases = np.flatnonzero(n_broken)
    chunk = np.cumsum(n_broken[cases]) // _ROWS_A_CHUNK
    return np.split(cases, np.flatnonzero(np.diff(chunk)) + 1)


def _event_times(log: EventLog, case: Ints, event: Ints, has_event: Bools) -> pa.Array:
    if log.event_times is None:
        return pa.nulls(len(case), _TIME)
    indices = masked(log.event_times.offsets[case] + event, has_event)
    return to_arrow(log.event_times.values).take(indices).view(_TIME)

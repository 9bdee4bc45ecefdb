"""Which cases break which rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, offsets_of, text_array, to_arrow, with_nulls
from drift_tasks.log.eventlog import EventLog, Ragged
from drift_tasks.mining.offences import Offences, first_offences
from drift_tasks.mining.rules import TEMPLATE_CODES, without_count
from drift_tasks.mining.specification import ONLY_KNOWN, Specification, codes_among
from drift_tasks.screening.overdue import ANY_STEP, Patience

AT_ONCE = np.iinfo(np.int64).min
"""The deadline of what no later event can mend."""

_TIME = pa.timestamp("us", "UTC")
_ROWS_A_CHUNK = 2**18
"""Keeps a column's text far below the 2 GB that an Arrow array holds."""
_MENDABLE = -2
"""In place of an event's index, for an offence that later events can still make good."""
_AWAITING = ("Response", "AltResponse", "ChainResponse", "Succession", "RespExistence", "CoExistence")
_AWAITS_OTHER = np.array([template in _AWAITING for template in TEMPLATE_CODES])
_AWAITS_OWN = np.array([template in ("Exists", "End") for template in TEMPLATE_CODES])


class Charge(NamedTuple):
    """What a case did wrong, as a row of `violations` says it."""

    rule: str
    description: str
    reason: str = ""
    """For a flagged case's list of reasons, if the description would not be clear there."""


class Breaches(NamedTuple):
    """An entry per case and charge, by case."""

    case: Ints
    charge: Codes
    event: Codes
    """The first offending event's index, or -1 in a case without events."""
    deadline: Ints
    """When it became overdue."""

    @classmethod
    def at_once(cls, case: Ints, charge: Codes, event: Ints | Codes) -> Breaches:
        return cls(case, charge, event.astype(np.int32), np.broadcast_to(AT_ONCE, len(case)))

    def spread(self, kinds: Codes, n_kinds: int) -> Breaches:
        """From an entry per kind of case to one per case."""
        entries = _entries_by_case(self.case, kinds, n_kinds)
        return self.take(entries.values)._replace(case=np.repeat(np.arange(len(kinds)), entries.lengths))

    def take(self, entries: NDArray[Any] | slice) -> Breaches:
        return Breaches._make(column[entries] for column in self)


def find_breaches(
    log: EventLog, specification: Specification, patience: Patience | None
) -> tuple[Breaches, list[Charge]]:
    """By case and then as the rules are. What a case can still mend counts once it is overdue."""
    offences = _offences(log, specification, pending=False)
    entries = _entries_by_case(offences.row, log.case_variants, len(log.variants))
    case, entry = np.repeat(np.arange(len(log)), entries.lengths), entries.values
    charge, charges = _charges(specification, offences, log.activities)
    found = Breaches.at_once(case, charge[entry], offences.event[entry])
    if patience is None:
        return found, charges
    final = _final_events(log, specification, offences)[entry]
    awaited = _awaited(specification, offences, log.activities)[entry]
    deadline = patience.deadlines(log, case, found.event, np.where(final == found.event, ANY_STEP, awaited))
    is_overdue = deadline < patience.now
    found = found._replace(
        event=np.where(is_overdue, found.event, final),
        deadline=np.where(final == _MENDABLE, deadline, AT_ONCE),
    )
    return found.take(found.event != _MENDABLE), charges


def is_silenced(charges: Sequence[Charge], specification: Specification) -> Bools:
    silenced = set(specification.amendments.silenced)
    return np.array(
        [bool(silenced) and without_count(charge.rule) in silenced for charge in charges], np.bool_
    )


def _entries_by_case(entry_kinds: Ints | Codes, case_kinds: Codes, n_kinds: int) -> Ragged:
    by_kind = offsets_of(np.bincount(entry_kinds, minlength=n_kinds))
    return Ragged(np.arange(len(entry_kinds)), by_kind).take(case_kinds)


def _offences(log: EventLog, specification: Specification, pending: bool) -> Offences:
    blocks = first_offences(log, specification, np.full(len(log.variants), pending))
    return Offences(*map(np.concatenate, zip(*blocks, strict=True)))


def _charges(
    specification: Specification, offences: Offences, activities: tuple[str, ...]
) -> tuple[Codes, list[Charge]]:
    """Each unknown activity is a charge of its own, so that a harmless one hides no other."""
    is_novelty = specification.rows["template"][offences.rule] == ONLY_KNOWN
    keys, charge = factorize(np.where(is_novelty, ~offences.activity, offences.rule))
    rules = iter(specification[keys[keys >= 0]])
    return charge, [
        Charge("OnlyKnown", f"“{activities[~key]}” is not a known activity.")
        if key < 0
        else Charge(str(rule := next(rules)), rule.sentence)
        for key in keys.tolist()
    ]


def _final_events(log: EventLog, specification: Specification, offences: Offences) -> Codes:
    """Per offence of a finished case, the first offending event that nothing can mend, or `_MENDABLE`."""
    final = _offences(log, specification, pending=True)
    keys, final_keys = (found.row.astype(np.int64) << 32 | found.rule for found in (offences, final))
    events = np.full(len(keys), _MENDABLE, np.int32)
    events[np.searchsorted(keys, final_keys)] = final.event
    return np.where(specification.rows["template"][offences.rule] == ONLY_KNOWN, offences.event, events)


def _awaited(specification: Specification, offences: Offences, activities: tuple[str, ...]) -> Codes:
    rows, codes = specification.rows, codes_among(specification.names, activities)
    template, a, b = (rows[field][offences.rule] for field in ("template", "a", "b"))
    other = np.where(offences.activity == codes[a], codes[b], codes[a])
    awaited = np.where(_AWAITS_OTHER[template], other, np.where(_AWAITS_OWN[template], codes[a], ANY_STEP))
    return np.where(offences.event < 0, ANY_STEP, awaited)


def violations_table(
    log: EventLog, positions: Ints, breaches: Breaches, charges: Sequence[Charge]
) -> pa.Table:
    rules = text_array([charge.rule for charge in charges])
    descriptions = text_array([charge.description for charge in charges]).dictionary_encode()
    names, activities = text_array(log.activities), to_arrow(log.variants.values)

    def chunk(start: int) -> pa.Table:
        case, charge, event, _ = breaches.take(slice(start, start + _ROWS_A_CHUNK))
        has_event, times = event >= 0, log.event_times
        codes = activities.take(with_nulls(log.variants.offsets[log.case_variants[case]] + event, has_event))
        columns = {
            "case_id": log.case_ids.take(to_arrow(case)).cast(pa.string()),
            "position": to_arrow(positions[case]),
            "rule": rules.take(to_arrow(charge)),
            "description": descriptions.take(to_arrow(charge)),
            "event_index": with_nulls(event.astype(np.int64), has_event),
            "event_activity": pa.DictionaryArray.from_arrays(codes, names),
            "event_time": pa.nulls(len(case), _TIME)
            if times is None
            else to_arrow(times.values).take(with_nulls(times.offsets[case] + event, has_event)).view(_TIME),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    return pa.concat_tables(map(chunk, range(0, max(len(breaches.case), 1), _ROWS_A_CHUNK)))

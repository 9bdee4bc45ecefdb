"""Where a variant first breaks a rule."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drift_tasks.arrays import Bools, Codes, Ints, offsets_of
from drift_tasks.compiled import kernel
from drift_tasks.eventlog import EventLog
from drift_tasks.mining.clauses import clauses_of
from drift_tasks.mining.rules import TEMPLATE_CODES
from drift_tasks.mining.specification import Specification

Range = tuple[Any, Any]

_HOLDS = 2**31 - 1
_BLOCK = 2**20

_INIT, _NOT_INIT, _END = (TEMPLATE_CODES[name] for name in ("Init", "NotInit", "End"))
_EXISTS, _ABSENCE, _MAX_EXCESS = (TEMPLATE_CODES[name] for name in ("Exists", "Absence", "MaxExcess"))
_CHOICE, _NOT_COEXISTENCE = TEMPLATE_CODES["Choice"], TEMPLATE_CODES["NotCoExistence"]
_RESPONSE, _PRECEDENCE = TEMPLATE_CODES["Response"], TEMPLATE_CODES["Precedence"]
_ALT_RESPONSE, _ALT_PRECEDENCE = TEMPLATE_CODES["AltResponse"], TEMPLATE_CODES["AltPrecedence"]
_CHAIN_RESPONSE, _CHAIN_PRECEDENCE = TEMPLATE_CODES["ChainResponse"], TEMPLATE_CODES["ChainPrecedence"]
_NOT_SUCCESSION, _NOT_CHAIN = TEMPLATE_CODES["NotSuccession"], TEMPLATE_CODES["NotChainSuccession"]


class Offences(NamedTuple):
    """An entry per variant and broken rule, by variant."""

    row: Codes
    """The index in the given list of variants."""
    rule: Codes
    event: Codes
    """The first offending event's index, or -1 in a case without events."""


def first_offences(
    log: EventLog, specification: Specification, variants: Ints | None = None, pending: Bools | None = None
) -> Iterator[Offences]:
    """The offences in blocks of whole variants; by default, of all variants as finished cases."""
    variants = np.arange(len(log.variants)) if variants is None else variants
    pending = np.zeros(len(variants), np.bool_) if pending is None else pending
    clauses, triggers = clauses_of(specification, log.activities)
    groups = offsets_of(np.bincount(triggers, minlength=len(log.activities) + 2))
    capacity = len(specification) + min(_BLOCK, len(specification) * len(variants))
    row = 0
    while True:
        out = np.empty((3, capacity), np.int32)
        traces = log.variants.values, log.variants.offsets
        row, used = _scan(traces, variants, pending, row, clauses, groups, len(specification), out)
        yield Offences(*out[:, :used])
        if row == len(variants):
            return


@kernel
def _scan(
    traces: tuple[Codes, Ints],
    variants: Ints,
    pending: Bools,
    row: int,
    clauses: Codes,
    groups: Ints,
    n_rules: int,
    out: Codes,
) -> tuple[int, int]:
    """Go on from a row until `out` may overflow. Only the clauses that a variant triggers are visited."""
    codes, offsets = traces
    longest = 0
    for variant in variants[row:]:
        longest = max(longest, offsets[variant + 1] - offsets[variant])
    always = len(groups) - 2
    count, end = np.zeros(always + 1, np.int32), np.zeros(always + 1, np.int32)
    present, places = np.zeros(always + 1, np.int32), np.zeros(longest, np.int32)
    entry = np.full(n_rules, -1, np.int32)
    used = 0
    while row < len(variants) and used + n_rules <= out.shape[1]:
        trace, first_entry = codes[offsets[variants[row]] : offsets[variants[row] + 1]], used
        n_present = _index(trace, count, end, places, present)
        present[n_present] = always
        for trigger in present[: n_present + 1]:
            for i in range(groups[trigger], groups[trigger + 1]):
                rule, template, a, b = clauses[i, 0], clauses[i, 1], clauses[i, 2], clauses[i, 3]
                of_a, of_b = (end[a] - count[a], np.int64(end[a])), (end[b] - count[b], np.int64(end[b]))
                event = _offence(template, places, of_a, of_b, clauses[i, 4], len(trace) - 1, pending[row])
                if event == _HOLDS:
                    continue
                if entry[rule] < first_entry:
                    entry[rule], out[0, used], out[1, used], out[2, used] = used, row, rule, event
                    used += 1
                out[2, entry[rule]] = min(out[2, entry[rule]], event)
        for a in present[:n_present]:
            count[a] = end[a] = 0
        row += 1
    return row, used


@kernel
def _index(trace: Codes, count: Codes, end: Codes, places: Codes, present: Codes) -> int:
    """Group the events by activity: those of `a` are `places[end[a] - count[a] : end[a]]`, in order."""
    for a in trace:
        count[a] += 1
    used = n_present = 0
    for event in range(len(trace)):
        a = trace[event]
        if end[a] == 0:
            end[a], present[n_present] = used, a
            used += count[a]
            n_present += 1
        places[end[a]] = event
        end[a] += 1
    return n_present


@kernel
def _offence(template: int, places: Codes, a: Range, b: Range, n: int, last: int, pending: bool) -> int:
    """The first offence against a triggered clause, given the ranges of A and B in `places`."""
    n_a, n_b = a[1] - a[0], b[1] - b[0]
    first_a, first_b = places[a[0]] if n_a else _HOLDS, places[b[0]] if n_b else _HOLDS
    last_a, last_b = places[a[1] - 1] if n_a else -1, places[b[1] - 1] if n_b else -1
    event = _HOLDS
    if template == _ABSENCE:
        event = places[a[0] + n - 1] if n_a >= n else _HOLDS
    elif template == _NOT_COEXISTENCE:
        event = max(first_a, first_b)
    elif template == _PRECEDENCE:
        event = first_b if first_b < first_a else _HOLDS
    elif template == _NOT_INIT:
        event = 0 if first_a == 0 else _HOLDS
    elif template == _INIT:
        event = _HOLDS if first_a == 0 or (pending and last < 0) else min(0, last)
    elif template == _NOT_SUCCESSION:
        event = places[_after(places, b[0], b[1], first_a)] if first_a < last_b else _HOLDS
    elif template in (_CHAIN_RESPONSE, _ALT_RESPONSE, _NOT_CHAIN):
        event = _look_ahead(template, places, a, b, last, pending)
    elif template in (_CHAIN_PRECEDENCE, _ALT_PRECEDENCE):
        event = _look_back(template, places, a, b)
    elif pending:  # Further events can mend each of the rest.
        event = _HOLDS
    elif template == _END:  # What never came is blamed on the last event.
        event = last if n_a == 0 or last_a < last else _HOLDS
    elif template == _EXISTS:
        event = last if n_a < n else _HOLDS
    elif template == _CHOICE:
        event = last if n_a + n_b == 0 else _HOLDS
    elif template == _MAX_EXCESS:
        event = places[a[0] + n_b + n] if n_a > n_b + n else _HOLDS
    elif template == _RESPONSE:
        event = places[_after(places, a[0], a[1], last_b)] if last_b < last_a else _HOLDS
    elif n_b == 0:  # RespExistence
        event = first_a
    return event


@kernel
def _look_ahead(template: int, places: Codes, a: Range, b: Range, last: int, pending: bool) -> int:
    """Compare each A with the next B."""
    j, offence = b[0], _HOLDS
    for i in range(a[0], a[1]):
        event = places[i]
        j = _after(places, j, b[1], event)
        next_b = places[j] if j < b[1] else _HOLDS
        if template == _NOT_CHAIN:
            offence = next_b if next_b == event + 1 else _HOLDS
        elif template == _CHAIN_RESPONSE:
            offence = _HOLDS if next_b == event + 1 or (pending and event == last) else event
        elif i + 1 < a[1]:
            offence = event if next_b > places[i + 1] else _HOLDS
        else:
            offence = event if next_b == _HOLDS and not pending else _HOLDS
        if offence != _HOLDS:
            break
    return offence


@kernel
def _look_back(template: int, places: Codes, a: Range, b: Range) -> int:
    """Compare each activation with the target before it."""
    activations, targets = (a, b) if template == _CHAIN_PRECEDENCE else (b, a)
    j, previous, offence = targets[0], -1, _HOLDS
    for i in range(activations[0], activations[1]):
        event = places[i]
        j = _after(places, j, targets[1], event)
        target = places[j - 1] if j > targets[0] else -1
        if target != event - 1 if template == _CHAIN_PRECEDENCE else target <= previous:
            offence = event
            break
        previous = event
    return offence


@kernel
def _after(places: Codes, low: int, end: int, event: int) -> int:
    """The index of the first place after an event, by galloping search, which finds near ones soonest."""
    high, stride = low, 1
    while high < end and places[high] < event:
        low, high, stride = high + 1, high + stride, 2 * stride
    high = min(high, end)
    while low < high:
        middle = (low + high) // 2
        if places[middle] < event:
            low = middle + 1
        else:
            high = middle
    return low

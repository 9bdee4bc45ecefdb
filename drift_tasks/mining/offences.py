"""Where a variant first breaks a rule."""

from collections.abc import Iterator

import numpy as np

from drift_tasks.arrays import Bools, Codes, Ints
from drift_tasks.compiled import kernel
from drift_tasks.eventlog import EventLog
from drift_tasks.mining.rules import TEMPLATE_CODES
from drift_tasks.mining.specification import Specification

HOLDS = 2**31 - 1
"""In place of an event's index: the rule is not broken. Index -1 is the end of a case without events."""

_CELLS = 2**20

_INIT, _NOT_INIT, _END = (TEMPLATE_CODES[name] for name in ("Init", "NotInit", "End"))
_EXISTS, _ABSENCE, _MAX_EXCESS = (TEMPLATE_CODES[name] for name in ("Exists", "Absence", "MaxExcess"))
_CHOICE, _RESP_EXISTENCE = TEMPLATE_CODES["Choice"], TEMPLATE_CODES["RespExistence"]
_RESPONSE, _PRECEDENCE = TEMPLATE_CODES["Response"], TEMPLATE_CODES["Precedence"]
_ALT_RESPONSE, _ALT_PRECEDENCE = TEMPLATE_CODES["AltResponse"], TEMPLATE_CODES["AltPrecedence"]
_CHAIN_RESPONSE, _CHAIN_PRECEDENCE = TEMPLATE_CODES["ChainResponse"], TEMPLATE_CODES["ChainPrecedence"]
_NOT_SUCCESSION, _NOT_CHAIN = TEMPLATE_CODES["NotSuccession"], TEMPLATE_CODES["NotChainSuccession"]
_NOT_COEXISTENCE, _ONLY_KNOWN = TEMPLATE_CODES["NotCoExistence"], TEMPLATE_CODES["OnlyKnown"]

CONJUNCTIONS = {
    "ExclChoice": ("Choice", "NotCoExistence", False),
    "CoExistence": ("RespExistence", "RespExistence", True),
    "Succession": ("Response", "Precedence", False),
    "ChainSuccession": ("ChainResponse", "ChainPrecedence", True),
    "Surround": ("ChainResponse", "ChainPrecedence", False),
}
"""Table 1's composite templates: their two parts, and whether the second takes the arguments swapped."""

_PARTS = np.array(
    [
        (TEMPLATE_CODES[first], TEMPLATE_CODES.get(second, -1), swapped)
        for name in TEMPLATE_CODES
        for first, second, swapped in [CONJUNCTIONS.get(name, (name, "", False))]
    ],
    np.int32,
)


def first_offences(
    log: EventLog, specification: Specification, variants: Ints, pending: Bools
) -> Iterator[Codes]:
    """Per variant (row) and rule (column), the first offending event's index, in blocks of rows."""
    clauses = _clauses(specification, log.activities)
    step = max(1, _CELLS // max(len(specification), 1))
    for start in range(0, max(len(variants), 1), step):
        block = slice(start, start + step)
        offences = np.full((len(variants[block]), len(specification)), HOLDS, np.int32)
        values, offsets = log.variants.values, log.variants.offsets
        _scan(values, offsets, len(log.activities), variants[block], pending[block], clauses, offences)
        yield offences


def _clauses(specification: Specification, activities: tuple[str, ...]) -> Codes:
    """A row (rule, template, a, b, n) per simple part of each rule, over the log's activity codes."""
    rows, codes = specification.rows, specification.codes_in(activities)
    rule, a, b, n = np.arange(len(rows)), codes[rows["a"]], codes[rows["b"]], rows["n"]
    first, second, swapped = _PARTS[rows["template"]].T
    parts = [
        np.stack([rule, first, a, b, n], axis=1)[first != _ONLY_KNOWN],
        np.stack([rule, second, np.where(swapped, b, a), np.where(swapped, a, b), n], axis=1)[second >= 0],
    ]
    for closing in np.flatnonzero(first == _ONLY_KNOWN):
        known = set(specification.vocabularies[n[closing]])
        absences = [(closing, _ABSENCE, code, 0, 1) for code, x in enumerate(activities) if x not in known]
        parts.append(np.array(absences, np.int32).reshape(-1, 5))
    return np.concatenate(parts, dtype=np.int32)


@kernel
def _scan(
    codes: Codes, offsets: Ints, n_activities: int, variants: Ints, pending: Bools, clauses: Codes, out: Codes
) -> None:
    longest = 0
    for variant in variants:
        longest = max(longest, offsets[variant + 1] - offsets[variant])
    # The spare activity stands for those that the log lacks.
    count, end = np.zeros(n_activities + 1, np.int32), np.zeros(n_activities + 1, np.int32)
    places = np.zeros(longest, np.int32)
    for row in range(len(variants)):
        trace = codes[offsets[variants[row]] : offsets[variants[row] + 1]]
        _index(trace, count, end, places)
        for i in range(len(clauses)):
            rule, template, a, b, n = (
                clauses[i, 0],
                clauses[i, 1],
                clauses[i, 2],
                clauses[i, 3],
                clauses[i, 4],
            )
            if template in (_INIT, _NOT_INIT, _END):
                event = _at_the_edge(template, trace, a, pending[row])
            else:
                a_places, b_places = places[end[a] - count[a] : end[a]], places[end[b] - count[b] : end[b]]
                event = _offence(template, a_places, b_places, n, len(trace) - 1, pending[row])
            out[row, rule] = min(out[row, rule], event)
        for a in trace:
            count[a] = end[a] = 0


@kernel
def _index(trace: Codes, count: Codes, end: Codes, places: Codes) -> None:
    """Group the events by activity: those of `a` are `places[end[a] - count[a] : end[a]]`, in order."""
    for a in trace:
        count[a] += 1
    used = 0
    for event in range(len(trace)):
        a = trace[event]
        if end[a] == 0:
            end[a] = used
            used += count[a]
        places[end[a]] = event
        end[a] += 1


@kernel
def _at_the_edge(template: int, trace: Codes, a: int, pending: bool) -> int:
    if len(trace) == 0:
        return HOLDS if pending or template == _NOT_INIT else -1
    if template == _END:
        return HOLDS if pending or trace[-1] == a else len(trace) - 1
    return HOLDS if (trace[0] == a) == (template == _INIT) else 0


@kernel
def _offence(template: int, a: Codes, b: Codes, n: int, last: int, pending: bool) -> int:
    """The first offence, given where A and B occur. What never came is blamed on the last event."""
    if template == _ABSENCE:
        return a[n - 1] if len(a) >= n else HOLDS
    if template == _NOT_COEXISTENCE:
        return max(a[0], b[0]) if len(a) and len(b) else HOLDS
    if template == _PRECEDENCE:
        return b[0] if len(b) and (len(a) == 0 or b[0] < a[0]) else HOLDS
    if template == _NOT_SUCCESSION:
        return b[_after(b, a[0], 0)] if len(a) and len(b) and a[0] < b[-1] else HOLDS
    if template in (_CHAIN_RESPONSE, _ALT_RESPONSE, _NOT_CHAIN):
        return _look_ahead(template, a, b, last, pending)
    if template == _CHAIN_PRECEDENCE:
        return _look_back(a, b, True)
    if template == _ALT_PRECEDENCE:
        return _look_back(b, a, False)
    if pending:  # Further events can mend each of the others.
        return HOLDS
    if template == _EXISTS:
        return last if len(a) < n else HOLDS
    if template == _CHOICE:
        return last if len(a) + len(b) == 0 else HOLDS
    if template == _MAX_EXCESS:
        return HOLDS if len(a) <= len(b) + n else a[len(b) + n] if len(b) + n >= 0 else last
    if len(a) and len(b) == 0:
        return a[0]
    return a[_after(a, b[-1], 0)] if template == _RESPONSE and len(a) and b[-1] < a[-1] else HOLDS


@kernel
def _look_ahead(template: int, a: Codes, b: Codes, last: int, pending: bool) -> int:
    j = 0
    for i in range(len(a)):
        j = _after(b, a[i], j)
        next_b = b[j] if j < len(b) else HOLDS
        if template == _NOT_CHAIN:
            if next_b == a[i] + 1:
                return next_b
        elif template == _CHAIN_RESPONSE:
            if next_b != a[i] + 1:
                return HOLDS if pending and a[i] == last else a[i]
        elif i + 1 < len(a):
            if next_b > a[i + 1]:
                return a[i]
        elif next_b == HOLDS and not pending:
            return a[i]
    return HOLDS


@kernel
def _look_back(activations: Codes, targets: Codes, directly: bool) -> int:
    """The first activation with no target directly before it, or else none since the previous activation."""
    j, previous = 0, -1
    for event in activations:
        j = _after(targets, event, j)
        target = targets[j - 1] if j else -1
        if target != event - 1 if directly else target <= previous:
            return int(event)
        previous = event
    return HOLDS


@kernel
def _after(places: Codes, event: int, low: int) -> int:
    """The index of the first place after an event, which is at least `low`. Near ones are found soonest."""
    high, stride = low, 1
    while high < len(places) and places[high] < event:
        low, high, stride = high + 1, high + stride, 2 * stride
    high = min(high, len(places))
    while low < high:
        middle = (low + high) // 2
        if places[middle] < event:
            low = middle + 1
        else:
            high = middle
    return low

"""Where a variant first breaks a rule."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Ints, offsets_of
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining.clauses import clauses_of
from drift_tasks.mining.rules import TEMPLATE_CODES, Rule
from drift_tasks.mining.specification import Specification

type Range = tuple[Any, Any]
type Extremes = tuple[int, int, int]
"""How often an activity occurs, and its first and last index: `_HOLDS` and -1 if it does not."""

_HOLDS, _SEARCH = 2**31 - 1, -2
"""In place of an offending event: there is none, or the events must be searched for it."""
_COUNT, _FIRST, _LAST, _STOP = range(4)
"""The columns of a variant's profile, which has a row per activity."""
_BLOCK, _PAGE = 2**18, 16

_INIT, _NOT_INIT, _END = (TEMPLATE_CODES[name] for name in ("Init", "NotInit", "End"))
_EXISTS, _ABSENCE, _MAX_EXCESS = (TEMPLATE_CODES[name] for name in ("Exists", "Absence", "MaxExcess"))
_RESP_EXISTENCE = TEMPLATE_CODES["RespExistence"]
_CHOICE, _NOT_COEXISTENCE = TEMPLATE_CODES["Choice"], TEMPLATE_CODES["NotCoExistence"]
_RESPONSE, _PRECEDENCE = TEMPLATE_CODES["Response"], TEMPLATE_CODES["Precedence"]
_ALT_RESPONSE, _ALT_PRECEDENCE = TEMPLATE_CODES["AltResponse"], TEMPLATE_CODES["AltPrecedence"]
_CHAIN_RESPONSE, _CHAIN_PRECEDENCE = TEMPLATE_CODES["ChainResponse"], TEMPLATE_CODES["ChainPrecedence"]
_NOT_SUCCESSION, _NOT_CHAIN = TEMPLATE_CODES["NotSuccession"], TEMPLATE_CODES["NotChainSuccession"]


class Offences(NamedTuple):
    """An entry per variant and broken rule, by variant and then by rule; for `OnlyKnown`, per activity."""

    row: Codes
    """The variant."""
    rule: Codes
    event: Codes
    """The first offending event's index, or -1 in a case without events."""
    activity: Codes


def satisfied(log: EventLog, rules: Sequence[Rule]) -> Bools:
    """Per rule (row) and variant (column), whether the variant satisfies it as a finished case."""
    holds = np.ones((len(rules), len(log.variants)), np.bool_)
    for found in first_offences(log, Specification.of(rules)):
        holds[found.rule, found.row] = False
    return holds


def first_offences(
    log: EventLog, specification: Specification, pending: Bools | None = None
) -> Iterator[Offences]:
    """The offences in blocks of whole variants. A `pending` variant commits only what it cannot mend."""
    n_variants = len(log.variants)
    pending = np.zeros(n_variants, np.bool_) if pending is None else pending
    clauses, triggers, rules = clauses_of(specification, log.activities)
    groups = offsets_of(np.bincount(triggers, minlength=len(log.activities) + 2))
    traces = log.variants.values, log.variants.offsets[:-1], log.variants.lengths
    earliest = np.full(len(rules), _HOLDS, np.int32)
    places = np.empty(traces[2].max(initial=0), np.int32)
    row = 0
    while True:
        out = np.empty((4, len(rules) + min(_BLOCK, len(rules) * n_variants)), np.int32)
        row, used = _scan(traces, pending, row, clauses, groups, earliest, places, out)
        found = out[:, :used]
        found[1] = rules[found[1]]
        if (np.diff(rules) == 0).any():  # The slots of `OnlyKnown` go by activity, and its rows by event.
            found = found[:, np.lexsort(found[2::-1])]
        yield Offences(*found)
        if row == n_variants:
            return


@kernel
def _scan(
    traces: tuple[Codes, Ints, Ints],
    pending: Bools,
    row: int,
    clauses: Codes,
    groups: Ints,
    earliest: Codes,
    places: Codes,
    out: Codes,
) -> tuple[int, int]:
    """Go on from a row until `out` may overflow. Only the clauses that a variant triggers are visited."""
    codes, starts, lengths = traces
    always = len(groups) - 2
    profile, present = np.zeros((always + 1, 4), np.int32), np.zeros(always + 1, np.int32)
    for code in range(len(profile)):
        profile[code, _FIRST], profile[code, _LAST] = _HOLDS, -1
    touched = np.zeros(len(earliest) // _PAGE + 1, np.bool_)
    used = 0
    while row < len(starts) and used + len(earliest) <= out.shape[1]:
        trace, is_pending = codes[starts[row] : starts[row] + lengths[row]], pending[row]
        n_present = _index(trace, profile, places, present)
        present[n_present] = always
        for trigger in present[: n_present + 1]:
            for i in range(np.uint64(groups[trigger]), np.uint64(groups[trigger + 1])):
                rule, template, n = np.uint32(clauses[i, 0]), clauses[i, 1], clauses[i, 4]
                a, b = np.uint32(clauses[i, 2]), np.uint32(clauses[i, 3])
                # These two are the commonest, and any B satisfies them, so nothing else need be loaded.
                if template in (_CHOICE, _RESP_EXISTENCE) and profile[b, _COUNT]:
                    continue
                of_a = profile[a, _COUNT], profile[a, _FIRST], profile[a, _LAST]
                of_b = profile[b, _COUNT], profile[b, _FIRST], profile[b, _LAST]
                event = _by_extremes(template, of_a, of_b, n, len(trace) - 1, is_pending)
                if event == _SEARCH:
                    a_range = profile[a, _STOP] - np.int64(of_a[0]), np.int64(profile[a, _STOP])
                    b_range = profile[b, _STOP] - np.int64(of_b[0]), np.int64(profile[b, _STOP])
                    event = _by_search(template, places, a_range, b_range, n, len(trace) - 1, is_pending)
                if event != _HOLDS:
                    earliest[rule], touched[rule // _PAGE] = min(earliest[rule], event), True
        used = _collect(row, trace, earliest, touched, out, used)
        for a in present[:n_present]:
            profile[a, _COUNT], profile[a, _FIRST], profile[a, _LAST] = 0, _HOLDS, -1
        row += 1
    return row, used


@kernel
def _index(trace: Codes, profile: Codes, places: Codes, present: Codes) -> int:
    """Group the events by activity: `places` lists those of each in order, up to its `_STOP`."""
    n_present = 0
    for event in range(len(trace)):
        a = np.uint32(trace[event])
        present[n_present] = a
        n_present += profile[a, _COUNT] == 0
        profile[a, _COUNT] += 1
        profile[a, _LAST] = event
    used = 0
    for a in present[:n_present]:
        profile[a, _STOP] = used
        used += profile[a, _COUNT]
    for event in range(len(trace)):
        a = np.uint32(trace[event])
        places[np.uint32(profile[a, _STOP])] = event
        profile[a, _STOP] += 1
    for a in present[:n_present]:
        profile[a, _FIRST] = places[profile[a, _STOP] - profile[a, _COUNT]]
    return n_present


@kernel
def _collect(row: int, trace: Codes, earliest: Codes, touched: Bools, out: Codes, used: int) -> int:
    """Move the offences to `out` in the order of the rules, skipping the pages of rules that have none."""
    for page in range(len(touched)):
        if touched[page]:
            touched[page] = False
            for rule in range(np.uint64(page * _PAGE), np.uint64(min(page * _PAGE + _PAGE, len(earliest)))):
                event, entry = earliest[rule], np.uint64(used)
                if event != _HOLDS:
                    out[0, entry], out[1, entry], out[2, entry] = row, rule, event
                    out[3, entry] = trace[event] if event >= 0 else 0
                    earliest[rule] = _HOLDS
                    used += 1
    return used


@kernel
def _by_extremes(template: int, a: Extremes, b: Extremes, n: int, last: int, pending: bool) -> int:
    """The first offence against a triggered clause, or `_SEARCH` if counts and extremes do not tell it."""
    (n_a, first_a, last_a), (n_b, first_b, last_b) = a, b
    # Further events can mend these. What never came is blamed on the last event.
    if template == _CHOICE:
        return _HOLDS if pending or n_a else last
    if template == _RESP_EXISTENCE:
        return _HOLDS if pending else first_a
    if template == _RESPONSE:
        return _HOLDS if pending or last_a < last_b else _SEARCH
    if template == _EXISTS:
        return _HOLDS if pending or n_a >= n else last
    if template == _END:
        return _HOLDS if pending or (n_a and last_a == last) else last
    if template == _MAX_EXCESS:
        return _HOLDS if pending or n_a <= n_b + n else _SEARCH
    # Nothing can mend these.
    if template == _PRECEDENCE:
        return _HOLDS if first_a < first_b else first_b
    if template == _ABSENCE:
        return _HOLDS if n_a < n else _SEARCH
    if template == _NOT_COEXISTENCE:
        return max(first_a, first_b)
    if template == _INIT:
        return _HOLDS if first_a == 0 or (pending and last < 0) else min(0, last)
    if template == _NOT_INIT:
        return _HOLDS if first_a else 0
    return _HOLDS if template == _NOT_SUCCESSION and last_b <= first_a else _SEARCH


@kernel
def _by_search(template: int, places: Codes, a: Range, b: Range, n: int, last: int, pending: bool) -> int:
    """The first offence, from the ranges of A and B in `places`."""
    n_b = b[1] - b[0]
    if template == _ABSENCE:
        index = a[0] + n - 1
    elif template == _MAX_EXCESS:
        index = a[0] + n_b + n
    elif template == _RESPONSE:
        index = _after(places, a[0], a[1], int(places[b[1] - 1])) if n_b else a[0]
    elif template == _NOT_SUCCESSION:
        index = _after(places, b[0], b[1], int(places[a[0]]) + 1)
    elif template in (_CHAIN_PRECEDENCE, _ALT_PRECEDENCE):
        return _look_back(template, places, a, b)
    else:
        return _look_ahead(template, places, a, b, last, pending)
    return int(places[index])


@kernel
def _look_ahead(template: int, places: Codes, a: Range, b: Range, last: int, pending: bool) -> int:
    """Compare each A with the next B."""
    j, offence = b[0], _HOLDS
    for i in range(a[0], a[1]):
        event = places[i]
        j = _after(places, j, b[1], event + 1)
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
    """The index of the first place from an event on, by galloping search, which finds near ones soonest."""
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

"""A specification as simple clauses over the activity codes of one log."""

import numpy as np

from drift_tasks.log.arrays import Codes, offsets_of
from drift_tasks.mining.rules import CONJUNCTIONS, TEMPLATE_CODES
from drift_tasks.mining.specification import ONLY_KNOWN, Specification, codes_among

_PARTS = np.array(
    [
        (TEMPLATE_CODES[first], TEMPLATE_CODES.get(second, -1), swapped)
        for name in TEMPLATE_CODES
        for first, second, swapped in [CONJUNCTIONS.get(name, (name, "", False))]
    ],
    np.int32,
)
_NEEDS_B = np.array([name in ("Precedence", "AltPrecedence") for name in TEMPLATE_CODES])
_NEEDS_NONE = np.array([name in ("Init", "End", "Exists", "Choice") for name in TEMPLATE_CODES])
_MET_BY_ITSELF = np.array([name in ("Response", "Precedence", "AltPrecedence") for name in TEMPLATE_CODES])
"""Where a rule names one activity twice, these count an event as its own partner, as temporal logic does."""


def clauses_of(specification: Specification, activities: tuple[str, ...]) -> tuple[Codes, Codes, Codes]:
    """Rows (slot, template, a, b, n), their triggers, by which they are sorted, and each slot's rule.

    A trigger is the activity without which a clause cannot break. Two codes follow the log's own: one for the
    activities it lacks, then a trigger that every case has. A rule has one slot for its first offence, but
    `OnlyKnown` has one for each unknown activity.
    """
    rows, codes = specification.rows, codes_among(specification.names, activities)
    a, b, n = codes[rows["a"]], codes[rows["b"]], rows["n"]
    first, second, swapped = _PARTS[rows["template"]].T
    unknown, n_slots = {}, np.ones(len(rows), np.int64)
    for index in np.flatnonzero(first == ONLY_KNOWN):
        known = set(specification.vocabularies[n[index]])
        unknown[index] = [code for code, name in enumerate(activities) if name not in known]
        n_slots[index] = len(unknown[index])
    slot, is_twice = offsets_of(n_slots)[:-1].astype(np.int32), rows["a"] == rows["b"]
    parts = [
        np.array([slot, first, a, b, n]).T[(first != ONLY_KNOWN) & ~(is_twice & _MET_BY_ITSELF[first])],
        np.array([slot, second, np.where(swapped, b, a), np.where(swapped, a, b), n]).T[
            (second >= 0) & ~(is_twice & _MET_BY_ITSELF[second])
        ],
    ]
    for index, others in unknown.items():
        absences = [(slot[index] + i, TEMPLATE_CODES["Absence"], x, x, 1) for i, x in enumerate(others)]
        parts.append(np.array(absences, np.int32).reshape(-1, 5))
    clauses = np.concatenate(parts)
    _, template, a, b, _ = clauses.T
    triggers = np.where(_NEEDS_NONE[template], len(activities) + 1, np.where(_NEEDS_B[template], b, a))
    order, rules = np.argsort(triggers, kind="stable"), np.arange(len(rows), dtype=np.int32)
    return np.ascontiguousarray(clauses[order]), triggers[order], np.repeat(rules, n_slots)

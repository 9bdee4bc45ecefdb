"""A specification as simple clauses over the activity codes of one log."""

import numpy as np

from drift_tasks.log.arrays import Codes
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


def clauses_of(specification: Specification, activities: tuple[str, ...]) -> tuple[Codes, Codes]:
    """Rows (rule, template, a, b, n), sorted by trigger: the activity without which a clause cannot break.

    Two codes follow the log's own: one for the activities it lacks, then a trigger that every case has.
    """
    rows, codes = specification.rows, codes_among(specification.names, activities)
    rule, a, b, n = np.arange(len(rows), dtype=np.int32), codes[rows["a"]], codes[rows["b"]], rows["n"]
    first, second, swapped = _PARTS[rows["template"]].T
    parts = [
        np.array([rule, first, a, b, n]).T[first != ONLY_KNOWN],
        np.array([rule, second, np.where(swapped, b, a), np.where(swapped, a, b), n]).T[second >= 0],
    ]
    for index in np.flatnonzero(first == ONLY_KNOWN):
        known = set(specification.vocabularies[n[index]])
        unknown = [code for code, name in enumerate(activities) if name not in known]
        absences = [(index, TEMPLATE_CODES["Absence"], code, code, 1) for code in unknown]
        parts.append(np.array(absences, np.int32).reshape(-1, 5))
    clauses = np.concatenate(parts)
    _, template, a, b, _ = clauses.T
    triggers = np.where(_NEEDS_NONE[template], len(activities) + 1, np.where(_NEEDS_B[template], b, a))
    order = np.argsort(triggers, kind="stable")
    return np.ascontiguousarray(clauses[order]), triggers[order]

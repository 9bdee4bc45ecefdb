"""The Bolt2 rules that stopped or started to hold."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks.arrays import Bools, Ints
from drift_tasks.explanation.features import MINOR, Features
from drift_tasks.mining import Rule, Specification, mine, satisfied
from drift_tasks.mining.rules import TEMPLATES
from drift_tasks.mining.specification import codes_among

MAX_RULES = 3
"""Of those that stopped, and of those that started."""
_SUPPORT = 0.1
"""Lower than an audit's, since many changes lie on a branch."""
_MAX_NOISE = 0.15
"""A rule still holds if noise breaks it in up to this share of the cases."""
_MAX_CANDIDATES = 150
_TAKES_B, _TAKES_N = (np.array([name in t.arguments for t in TEMPLATES.values()]) for name in "bn")


class MovedRule(NamedTuple):
    rule: Rule
    stopped: bool
    share_before: float
    share_after: float
    broken_by: Bools
    """The variants that break it."""


def moved_rules(features: Features, lines: Sequence[int]) -> Iterator[MovedRule]:
    """Mine each side, and test on the other side the rules that hold, above all those about the `lines`."""
    sides = features.sides
    if not sides.cases_after.any():
        return
    interest = _interest(features, lines)
    for stopped, cases in ((True, sides.cases_before), (False, sides.cases_after)):
        # A single stray case makes Bolt2 fall back from a specific rule to a vague one.
        plain = sides.log.take(np.flatnonzero(features.without_noise(cases)))
        rules, scores = _candidates(features, mine(plain, _SUPPORT), interest)
        broken = ~satisfied(sides.log, rules)
        count = partial(np.einsum, "rv,v->r", broken)
        shifts = sides.shifts(count)
        low = sides.settled_shares(count)[0 if stopped else 1]
        held = low <= np.clip(features.noise, shifts.high / 100, shifts.high / 4)
        major = shifts.strength >= MINOR * features.shifts.strength[lines].max(initial=0)
        found = np.flatnonzero(shifts.significant & (shifts.rose == stopped) & held & major)
        tiers = np.floor(np.log2(shifts.strength[found].max(initial=1) / shifts.strength[found]))
        # Templates are listed from the most specific.
        ranked = found[np.lexsort((rules.rows["template"][found], -scores[found], tiers))]
        for index in _distinct(features, rules, ranked, broken, scores):
            before, after = 1 - float(shifts.before[index]), 1 - float(shifts.after[index])
            yield MovedRule(rules[index], stopped, before, after, broken[index])


def _interest(features: Features, lines: Sequence[int]) -> Ints:
    """Per activity, 1 if a feature of it moved, and 4 if a line names it."""
    interest = np.zeros(len(features.sides.log.activities) + 2, np.int64)  # `EDGE` and `PRESENT` come last.
    for chosen, score in ((features.moved, 1), (list(lines), 4)):
        interest[features.sources[chosen]] = interest[features.targets[chosen]] = score
    return interest


def _candidates(features: Features, mined: Specification, interest: Ints) -> tuple[Specification, Ints]:
    rows = mined.rows
    of_names = interest[codes_among(mined.names, features.sides.log.activities)]
    scores = of_names[rows["a"]] + of_names[rows["b"]] * _TAKES_B[rows["template"]]
    # Only a count can change without moving an activity or a relation.
    relevant = (scores > 0) | _TAKES_N[rows["template"]]
    holding = np.flatnonzero(relevant & (rows["confidence"] >= 1 - _MAX_NOISE))
    best = holding[np.lexsort((rows["template"][holding], -scores[holding]))[:_MAX_CANDIDATES]]
    return mined[best], scores[best]


def _distinct(
    features: Features, rules: Specification, ranked: Ints, broken: Bools, scores: Ints
) -> Iterator[int]:
    """Drop a rule that the same cases break as a better one, unless it is about another line's activities."""
    rows = rules.rows
    seconds = np.where(_TAKES_B[rows["template"]], rows["b"], rows["a"])
    for _ in range(MAX_RULES):
        if not len(ranked):
            return
        best = ranked[0]
        yield int(best)
        own = (rows["a"][best], seconds[best])
        related = (scores[ranked] < 4) | (rows["a"][ranked, None] == own).any(1)
        related |= (seconds[ranked, None] == own).any(1)
        ranked = ranked[~(related & features.sides.mostly_within(broken[ranked], broken[best]))]

"""The Bolt2 rules that stopped or started to hold.

Testing every rule on every case would cost more than detecting the drift. So rules are mined and chosen on
evenly spaced cases, and only the chosen few are measured on all.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.explanation.features import Features
from drift_tasks.explanation.sides import MIN_SAMPLE, mostly_within, significant
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import EventLog, cases_holding
from drift_tasks.log.sampling import scattered
from drift_tasks.mining import Rule, Specification, mine, satisfied
from drift_tasks.mining.specification import codes_among

_MAX_RULES = 3
"""Of those that stopped, and of those that started."""
_SUPPORT = 0.1
"""Lower than an audit's, since many changes lie on a branch."""
_MIN_CONFIDENCE = 0.85
_MAX_CANDIDATES = 200
_N_MINED, _N_PROBED, _N_TELLING = 400, 100, 20
_SAMPLED_EVENTS = 100_000
_NAMED = 4
"""The interest of an activity that a line names. It outweighs two that merely moved."""
_MOST_PAIRED = 1000
"""Memory grows with its square."""


class MovedRule(NamedTuple):
    rule: Rule
    stopped: bool
    structural: bool
    """Whether, on the side where it holds, as good as no case breaks it."""
    share_before: float
    share_after: float
    broken_by: Bools
    """The variants that break it."""


def moved_rules(features: Features, lines: Sequence[int]) -> Iterator[MovedRule]:
    """The rules of each side that the other side breaks, above all those about the features in `lines`."""
    sides = features.sides
    lost = _finalists(features, lines, ~sides.is_after, sides.is_after)
    gained = _finalists(features, lines, sides.is_after, ~sides.is_after)
    rules = [*lost, *gained]
    broken = ~satisfied(sides.log, rules)
    stopped = np.arange(len(broken)) < len(lost)
    count = partial(np.matmul, broken)
    moves = sides.compare(count, features.dispersion[features.moves.evidence.argmax()])
    # Noise may break a rule that holds.
    strays = np.where(stopped, *sides.settled_shares(count))
    held = strays <= np.clip(features.noise, moves.high / 100, moves.high / 4)
    structural = features.is_absent(strays, moves.high)
    major = moves.evidence >= tuning.SIDE_EFFECT * features.moves.evidence[list(lines)].max(initial=0)
    # Where a branch grows, so does the noise on it.
    major &= moves.size >= min(2 * features.noise_floor, features.moves.size[list(lines)].max(initial=0) / 4)
    moved = significant(moves) & (moves.rose == stopped) & held & major
    for index in (
        *np.flatnonzero(moved & stopped)[:_MAX_RULES],
        *np.flatnonzero(moved & ~stopped)[:_MAX_RULES],
    ):
        before, after = 1 - float(moves.before[index]), 1 - float(moves.after[index])
        yield MovedRule(
            rules[index], bool(stopped[index]), bool(structural[index]), before, after, broken[index]
        )


def _finalists(features: Features, lines: Sequence[int], own: Bools, other: Bools) -> list[Rule]:
    """The few rules of the `own` cases that the `other` cases break most."""
    log = features.sides.log
    most = max(cases_holding(log, _SAMPLED_EVENTS), MIN_SAMPLE)
    # A single stray case makes Bolt2 fall back from a specific rule to a vague one.
    sample = log.take(_spaced(features.without_noise(own), min(_N_MINED, most)))
    mined = mine(sample, _SUPPORT, most_paired=_MOST_PAIRED)
    rules, scores = _candidates(mined, _interest(features, lines)[codes_among(mined.names, log.activities)])
    # The cases that show a line are added, or those of a rare path would be missed.
    telling = other & features.variants_with(np.array(lines, np.int64))[log.case_variants]
    probe = log.take(np.concatenate([_spaced(other, min(_N_PROBED, most)), _spaced(telling, _N_TELLING)]))
    return [rules[index] for index in _distinct(rules, scores, probe)]


def _spaced(cases: Bools, n: int) -> Ints:
    """At most `n` of the cases."""
    indices = np.flatnonzero(cases)
    if len(indices) <= n:
        return indices
    return indices[(scattered(np.arange(n)) * len(indices)).astype(np.int64)]


def _interest(features: Features, lines: Sequence[int]) -> Ints:
    """Per activity, 1 if a feature of it moved, and more if a line names it."""
    interest = np.zeros(len(features.sides.log.activities) + 2, np.int64)  # `EDGE` and `PRESENT` come last.
    for chosen, score in ((features.moved, 1), (list(lines), _NAMED)):
        interest[features.sources[chosen]] = interest[features.targets[chosen]] = score
    return interest


def _candidates(mined: Specification, interest: Ints) -> tuple[Specification, Ints]:
    """The rules that hold, by the interest of their activities, then from the most specific template."""
    rows = mined.rows
    scores = interest[rows["a"]] + interest[rows["b"]] * mined.takes("b")
    # Only a count can change without moving an activity or a relation.
    relevant = (scores > 0) | mined.takes("n")
    holding = np.flatnonzero(relevant & (rows["confidence"] >= _MIN_CONFIDENCE))
    best = holding[np.lexsort((rows["template"][holding], -scores[holding]))[:_MAX_CANDIDATES]]
    return mined[best], scores[best]


def _distinct(rules: Specification, scores: Ints, probe: EventLog) -> Iterator[int]:
    """The most broken rules. One that the same cases break as a better one must be about another line."""
    rows, broken = rules.rows, ~satisfied(probe, rules)
    excess = broken @ probe.variant_counts / len(probe) - (1 - rows["support"])
    found = np.flatnonzero(excess > tuning.SIDE_EFFECT * excess.max(initial=0))
    ranked = found[np.argsort(np.floor(np.log2(excess.max(initial=0) / excess[found])), kind="stable")]
    arguments = np.stack([rows["a"], np.where(rules.takes("b"), rows["b"], rows["a"])], axis=1)
    for _ in range(_MAX_RULES + 2):  # Some may fail on all cases.
        if not len(ranked):
            return
        yield (best := int(ranked[0]))
        related = (scores[ranked] < _NAMED) | (arguments[ranked, :, None] == arguments[best]).any(axis=(1, 2))
        ranked = ranked[~(related & mostly_within(broken[ranked], broken[best], probe))]

"""The account of one change: its ranked lines, its kind and its size."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from drift_tasks.explanation import wording
from drift_tasks.explanation.features import Features
from drift_tasks.explanation.findings import Change
from drift_tasks.explanation.moved_rules import MovedRule, moved_rules
from drift_tasks.explanation.selection import select
from drift_tasks.explanation.sides import Sides
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.measures.relations import EDGE

_OUTWEIGHS = 2.5
_USUAL = 0.7
"""An activity's neighbour is named if it stands next to it in this share of its cases."""


class Account(NamedTuple):
    changes: tuple[Change, ...]
    kind: Literal["structure", "frequency"]
    affected_share: float
    summary: str
    is_clear: bool
    """Whether anything moved by more than chance."""


def account_of(sides: Sides) -> Account:
    features = Features(sides)
    chosen = select(features)
    moved = list(moved_rules(features, chosen))
    rules = [_rule_change(sides, rule) for rule in moved]
    clear = bool(chosen or rules)
    if not clear and (features.shifts.before != features.shifts.after).any():
        chosen = [int((features.shifts.strength * (1 + features.is_activity)).argmax())]
    lines = [_change(features, feature) for feature in chosen]
    leading = _outweighing(rules, lines) + lines
    ranked = dict.fromkeys([*leading, *rules])
    changes = tuple(replace(line, rank=rank) for rank, line in enumerate(ranked, 1))
    return Account(
        changes,
        _kind(features, chosen, moved),
        max([_joint_shift(features, chosen), *map(_size, changes)]),
        wording.summary(leading, clear=clear),
        clear,
    )


def _kind(features: Features, chosen: list[int], rules: list[MovedRule]) -> Literal["structure", "frequency"]:
    """Skipping one of two parallel activities takes no new step, but it is new behaviour all the same."""
    shifts = features.shifts
    was_or_is_certain = features.is_absent(1 - shifts.high, 1 - shifts.high + shifts.size)
    structural = features.moved & (features.structural | was_or_is_certain)
    return "structure" if structural[chosen].any() or any(rule.structural for rule in rules) else "frequency"


def _size(change: Change) -> float:
    return abs(change.share_after - change.share_before)


def _outweighing(rules: list[Change], lines: list[Change]) -> list[Change]:
    """A rule leads if it moved far more than any step, as when two parallel blocks trade places."""
    bar = _OUTWEIGHS * max(map(_size, lines), default=0)
    return [rule for rule in rules if _size(rule) >= bar][:1]


def _rule_change(sides: Sides, moved: MovedRule) -> Change:
    rule, change = moved.rule, "stopped" if moved.stopped else "started"
    return Change(
        rank=0,
        subject="rule",
        change=change,
        template=rule.template,
        a=rule.a,
        b=rule.b,
        n=rule.n,
        share_before=moved.share_before,
        share_after=moved.share_after,
        example_case_ids=sides.examples(moved.broken_by, after=moved.stopped),
        description=wording.with_shares(
            wording.rule_clause(change, rule.sentence), moved.share_before, moved.share_after
        ),
    )


def _change(features: Features, feature: int) -> Change:
    shifts, names = features.shifts, features.sides.log.activities
    before, after, rose = float(shifts.before[feature]), float(shifts.after[feature]), shifts.rose[feature]
    structural = features.structural[feature] and features.moved[feature]
    change = ("appeared" if rose else "vanished") if structural else ("rose" if rose else "fell")
    source, target = features.sources[feature], features.targets[feature]
    a, b = (names[code] if code >= 0 else None for code in (source, target))
    if features.is_activity[feature]:
        place = _neighbours(features, feature) if change == "appeared" else (None, None)
        clause = wording.activity_clause(change, names[source], *place)
    else:
        clause = wording.relation_clause(change, a, b)
    return Change(
        rank=0,
        subject="activity" if features.is_activity[feature] else "relation",
        change=change,
        template=None,
        a=a,
        b=b,
        n=None,
        share_before=before,
        share_after=after,
        example_case_ids=features.sides.examples(features.variants_with(feature), after=bool(rose)),
        description=wording.with_shares(clause, before, after),
    )


def _neighbours(features: Features, feature: int) -> tuple[str | None, str | None]:
    """The activities that usually come directly before and after a new one."""
    activity, shares = features.sources[feature], features.shifts.after
    usual = (shares >= _USUAL * shares[feature]) & (features.sources != features.targets)

    def name(steps: Bools, ends: Ints) -> str | None:
        found = ends[usual & steps & (ends >= 0)]
        return features.sides.log.activities[found[0]] if len(found) == 1 else None

    return (
        name(features.targets == activity, features.sources),
        name(features.sources == activity, features.targets),
    )


def _joint_shift(features: Features, chosen: list[int]) -> float:
    """How many more cases show any of the gains, or fewer any of the losses."""
    shifts, lines = features.shifts, np.array(chosen, np.int64)
    gains, losses = lines[shifts.rose[lines]], lines[~shifts.rose[lines]]
    shown = np.stack([features.variants_with(gains), features.variants_with(losses)])
    lasting = np.array([(features.targets[gains] != EDGE).all(), False])
    joint = features.sides.shifts(partial(np.matmul, shown), lasting)
    return float(joint.size.max())

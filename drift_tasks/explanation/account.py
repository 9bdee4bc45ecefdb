"""The account of one change: its ranked lines, its kind and its size."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.explanation import wording
from drift_tasks.explanation.features import Features
from drift_tasks.explanation.findings import Change, Kind
from drift_tasks.explanation.moved_rules import MovedRule, moved_rules
from drift_tasks.explanation.selection import select
from drift_tasks.explanation.sides import Sides, significant
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints
from drift_tasks.statistics.comparison import Differences

_NEARLY_ALL = 0.9
_USUAL = 0.7
"""An activity's neighbour is named if it stands next to it in this share of its cases."""


class Account(NamedTuple):
    changes: tuple[Change, ...]
    kind: Kind
    affected_share: float
    summary: str
    is_clear: bool
    """Whether anything moved by more than chance."""
    showing: Bools
    """The variants that show the leading change."""
    only_ends_sooner: bool
    """Whether no step became more common, as when cases are still running."""


def account_of(sides: Sides) -> Account:
    features = Features(sides)
    chosen = select(features)
    moved = list(moved_rules(features, chosen))
    rules = [_rule_change(sides, rule) for rule in moved]
    clear = bool(chosen or rules)
    if not clear and (features.moves.before != features.moves.after).any():
        chosen = [int((features.moves.evidence * (1 + features.is_activity)).argmax())]
    lines = [_change(features, feature) for feature in chosen]
    leading = _outweighing(rules, lines) + lines
    is_led_by_rule = len(leading) > len(lines)
    showing = (
        moved[rules.index(leading[0])].broken_by
        if is_led_by_rule
        else features.variants_with(np.array(chosen[:1], int))
    )
    ranked = dict.fromkeys([*leading, *rules])
    changes = tuple(replace(line, rank=rank) for rank, line in enumerate(ranked, 1))
    return Account(
        changes,
        _kind(features, chosen, moved),
        max([_joint_shift(features, chosen), *map(_size, changes)]),
        wording.summary(leading, clear=clear),
        clear,
        showing,
        _only_ends_sooner(features.moves, features.targets),
    )


def account_from_counts(sides: Sides, counted: Differences) -> Account | None:
    """For a change too faint for the sample: the detector's strongest measure, if possible an activity."""
    keys = sides.calibration.keys
    sources, targets = endpoints(keys)
    weights = counted.evidence * (1 + (targets == PRESENT)) * significant(counted)
    if not weights.any():
        return None
    best, features = weights.argmax(), Features(sides)
    before, after = float(counted.before[best]), float(counted.after[best])
    structural = min(before, after) <= tuning.ABSENT * max(before, after)
    showing = features.variants_with(features.relations.keys == keys[best])
    change = _line(features, (sources[best], targets[best]), (before, after), structural, showing)
    kind: Kind = "structure" if structural else "frequency"
    return Account(
        (replace(change, rank=1),),
        kind,
        _size(change),
        change.description,
        True,
        showing,
        _only_ends_sooner(counted, targets),
    )


def _only_ends_sooner(moves: Differences, targets: Ints) -> bool:
    return not (significant(moves) & moves.rose & (targets != EDGE)).any()


def _kind(features: Features, chosen: list[int], rules: list[MovedRule]) -> Kind:
    """Skipping one of two parallel activities takes no new step, but it is new behaviour all the same."""
    moves = features.moves
    was_or_is_certain = features.is_absent(1 - moves.high, 1 - moves.high + moves.size)
    structural = features.moved & (features.structural | was_or_is_certain)
    return "structure" if structural[chosen].any() or any(rule.structural for rule in rules) else "frequency"


def _size(change: Change) -> float:
    return abs(change.share_after - change.share_before)


def _outweighing(rules: list[Change], lines: list[Change]) -> list[Change]:
    """A rule leads if it moved far more than any step, as when two parallel blocks trade places."""
    bar = tuning.RULE_OUTWEIGHS * max(map(_size, lines), default=0)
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
        example_case_ids=sides.examples(moved.broken_by == moved.stopped),
        description=wording.with_shares(
            wording.rule_clause(change, rule.sentence), moved.share_before, moved.share_after
        ),
    )


def _change(features: Features, feature: int) -> Change:
    moves, ends = features.moves, (features.sources[feature], features.targets[feature])
    structural = features.structural[feature] and features.moved[feature]
    is_new = structural and moves.rose[feature] and features.is_activity[feature]
    place = _neighbours(features, feature) if is_new else (None, None)
    shares = float(moves.before[feature]), float(moves.after[feature])
    return _line(features, ends, shares, structural, features.variants_with(feature), place)


def _line(
    features: Features,
    ends: tuple[int, int],
    shares: tuple[float, float],
    structural: bool,
    showing: Bools,
    place: tuple[str | None, str | None] = (None, None),
) -> Change:
    sides, rose, is_activity = features.sides, shares[1] > shares[0], ends[1] == PRESENT
    change = ("appeared" if rose else "vanished") if structural else ("rose" if rose else "fell")
    a, b = (sides.log.activities[code] if code >= 0 else None for code in ends)
    clause = (
        wording.activity_clause(change, str(a), *place)
        if is_activity
        else wording.relation_clause(change, a, b)
    )
    among, stated, reaching = None, shares, np.ones_like(showing)
    if (feature := _among(features, ends, shares)) is not None:
        among, reaching = sides.log.activities[features.sources[feature]], features.variants_with(feature)
        reach = features.moves.before[feature], features.moves.after[feature]
        stated = min(float(shares[0] / reach[0]), 1.0), min(float(shares[1] / reach[1]), 1.0)
    return Change(
        rank=0,
        subject="activity" if is_activity else "relation",
        change=change,
        template=None,
        a=a,
        b=b,
        n=None,
        share_before=shares[0],
        share_after=shares[1],
        example_case_ids=sides.examples(showing if rose else reaching & ~showing),
        description=wording.with_shares(clause, *stated, among),
        among=among,
        among_before=stated[0] if among else None,
        among_after=stated[1] if among else None,
    )


def _among(features: Features, ends: tuple[int, int], shares: tuple[float, float]) -> int | None:
    """The activity before a step, as a feature, if a good part of the cases never come to it."""
    moves, (source, target) = features.moves, ends
    if target == PRESENT:
        ways = (
            (features.targets == source) & (features.sources != source) & (moves.high >= _USUAL * max(shares))
        )
        source = features.sources[ways][0] if ways.sum() == 1 else EDGE
    found = np.flatnonzero(features.is_activity & (features.sources == source))
    if not len(found):
        return None
    reach = moves.before[found[0]], moves.after[found[0]]
    # A step that only followed its predecessor up or down has not changed among those that reached it.
    if abs(shares[1] * reach[0] - shares[0] * reach[1]) < abs(shares[1] - shares[0]) * min(reach) / 2:
        return None
    return int(found[0]) if _USUAL * max(reach) < min(reach) and max(reach) < _NEARLY_ALL else None


def _neighbours(features: Features, feature: int) -> tuple[str | None, str | None]:
    """The activities that usually come directly before and after a new one."""
    activity, shares = features.sources[feature], features.moves.after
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
    moves, lines = features.moves, np.array(chosen, np.int64)
    gains, losses = lines[moves.rose[lines]], lines[~moves.rose[lines]]
    shown = np.stack([features.variants_with(gains), features.variants_with(losses)])
    return float(features.sides.compare(partial(np.matmul, shown)).size.max())

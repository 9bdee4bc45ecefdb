"""Choose the few features that account for all those that moved.

One change moves many features: an inserted activity also makes two relations and breaks one. So the
activity that is most to blame is named and then deleted from the cases. Whatever still differs without it
is another change.
"""

from dataclasses import replace

import numpy as np

from drift_tasks import tuning
from drift_tasks.explanation.features import Features
from drift_tasks.explanation.sides import mostly_within, significant
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.relations import EDGE

_MAX_SUSPECTS = 16
_SAME = 0.85


def select(features: Features) -> list[int]:
    """The features to report, the most telling first."""
    chosen: list[int] = []
    named = np.zeros(len(features.sides.log.activities), np.bool_)
    # A shifted activity cannot account for a path that never existed, so structure goes first.
    for group in (features.moved & features.structural, features.moved & ~features.structural):
        activities = np.flatnonzero(group & features.is_activity)
        chosen += _one_per_branch(features, activities)
        named[features.sources[activities]] = True
        left = group & ~features.is_activity
        while len(chosen) < tuning.MOST_LINES and (left := _unexplained(features, left, named)).any():
            blame = _blame(features, left)
            culprit = int(blame[:EDGE].argmax()) if blame[:EDGE].any() else EDGE
            own = left & features.touching(culprit)
            chosen += _gain_and_loss(features, own, blame, culprit)
            left &= ~own
            named[culprit] |= culprit != EDGE
    return _ranked(features, chosen)[: tuning.MOST_LINES]


def _ranked(features: Features, chosen: list[int]) -> list[int]:
    """By the size of the shift. An activity and the steps around it move alike, but it is the cause."""
    favour = (1 + 1.5 * features.is_activity[chosen]) * (1 + 0.5 * features.structural[chosen])
    weight = favour * features.moves.size[chosen]
    # Lines of about equal weight keep their order, which puts a gain before the loss that it implies.
    tier = np.floor(3 * np.log2(weight.max(initial=0) / weight))
    return [chosen[index] for index in np.argsort(tier, kind="stable")]


def _one_per_branch(features: Features, activities: Ints) -> list[int]:
    """Every activity that appeared or vanished is news. One that shifted with its whole branch is not."""
    left = activities[np.argsort(-features.moves.evidence[activities], kind="stable")][
        : 4 * tuning.MOST_LINES
    ]
    variants = np.array([features.variants_with(activity) for activity in left])
    kept: list[int] = []
    while len(left) and len(kept) < tuning.MOST_LINES:
        alike = features.moves.rose[left] == features.moves.rose[left[0]]
        echoes = alike & mostly_within(variants, variants[0], features.sides.log) & ~features.structural[left]
        echoes[0] = True
        kept.append(
            _first_of(
                features, left[echoes & (features.moves.size[left] >= _SAME * features.moves.size[left[0]])]
            )
        )
        left, variants = left[~echoes], variants[~echoes]
    return kept


def _first_of(features: Features, activities: Ints) -> int:
    """A branch is named by the step with which it begins."""
    variants = features.sides.log.variants
    places = np.arange(len(variants.values)) - np.repeat(variants.offsets[:-1], variants.lengths)
    return int(min(activities, key=lambda a: places[variants.values == features.sources[a]].mean()))


def _unexplained(features: Features, relations: Bools, named: Bools) -> Bools:
    """Those of the relations that move as much once the named activities are deleted from all cases."""
    is_named: Bools = np.append(named, [False, False])  # `EDGE` and `PRESENT` index from the end.
    relations = relations & ~is_named[features.sources] & ~is_named[features.targets]
    if not (named.any() and relations.any()):
        return relations
    log = features.sides.log
    shortened = log.variants.keep(~named[log.variants.values])
    rest = Features(replace(features.sides, log=replace(log, variants=shortened)))
    # Deleting other activities keeps every one of these relations.
    twins = np.searchsorted(rest.relations.keys, features.relations.keys[relations])
    relations[relations] = (
        significant(rest.moves)[twins]
        & (rest.moves.rose[twins] == features.moves.rose[relations])
        & (rest.moves.evidence[twins] >= features.moves.evidence[relations] / 4)
    )
    return relations


def _blame(features: Features, relations: Bools) -> Floats:
    """Per activity, and last for `EDGE`: the moved relations that it is in, and how it moved itself."""
    sizes = features.moves.size[relations]
    blame = np.zeros(len(features.sides.log.activities) + 1)
    np.add.at(blame, features.sources[relations], sizes)
    np.add.at(blame, features.targets[relations], sizes)
    blame[EDGE] = 0
    suspects = np.argsort(-blame, kind="stable")[: min(np.count_nonzero(blame), _MAX_SUSPECTS)]
    blame[suspects] += _own_movement(features, suspects)
    return blame


def _own_movement(features: Features, suspects: Ints) -> Floats:
    """A changed activity recurs more or less, or trades places with others. Its neighbours do neither."""
    sides, variants = features.sides, features.sides.log.variants
    row_of = np.full(len(sides.log.activities), -1)
    row_of[suspects] = np.arange(len(suspects))
    events = np.flatnonzero(row_of[variants.values] >= 0)
    rows = row_of[variants.values[events]]
    owners = np.searchsorted(variants.offsets, events, side="right") - 1
    before, after = sides.weights(~sides.is_after), sides.weights(sides.is_after)
    gained = after / after.sum() - before / before.sum()
    recurrence = np.minimum(np.abs(np.bincount(rows, gained[owners], len(suspects))), 1)
    first = np.full((len(suspects), len(variants)), np.nan)
    np.fmin.at(first.ravel(), rows * len(variants) + owners, events.astype(np.float64))
    ahead = np.einsum("abv,v->ab", first[:, None] < first, gained)
    traded = np.minimum(np.abs(ahead), np.abs(ahead.T)) * (ahead * ahead.T < 0)
    return np.asarray(recurrence + traded.sum(axis=1))


def _gain_and_loss(features: Features, relations: Bools, blame: Floats, culprit: int) -> list[int]:
    """One relation that the culprit gained and one that it lost, if possible with another suspect."""
    strength = features.moves.evidence
    partners = np.where(features.sources == culprit, features.targets, features.sources)
    lines = []
    for direction in (features.moves.rose, ~features.moves.rose):
        if len(options := np.flatnonzero(relations & direction)):
            options = options[strength[options] >= strength[options].max() / 2]
            lines.append(int(options[np.lexsort((strength[options], blame[partners[options]]))[-1]]))
    return lines

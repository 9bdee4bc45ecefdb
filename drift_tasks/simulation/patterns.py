"""The change patterns of the thesis's Table 3.1, as rewrites of two neighbouring fragments of a sequence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from drift_tasks.simulation.parameters import Pattern, Simple
from drift_tasks.simulation.trees import (
    SKIP,
    Block,
    Operator,
    Tree,
    activities_of,
    choice,
    loop,
    parallel,
    sequence,
    steps_of,
    visits,
)

_ADDED = "Added activity"
_SUBSTITUTE = "Substitute activity"

_MIN_VISITS = 0.5
"""Changes are made where at least half of the cases pass, so that the log shows them."""

_COMPOSITES: dict[Pattern, tuple[Simple, ...]] = {
    "IOR": ("re", "cb", "pl"),
    "IRO": ("rp", "cf", "lp"),
    "OIR": ("lp", "re", "cd"),
    "ORI": ("lp", "pl", "re"),
    "RIO": ("cf", "cp", "cb"),
    "ROI": ("pl", "lp", "rp"),
}


class Rewrite(NamedTuple):
    tree: Tree
    activities: frozenset[str]
    """Those of the fragments that were changed."""


def apply_pattern(tree: Tree, pattern: Pattern, rng: np.random.Generator) -> Rewrite | None:
    """Rewrite the tree at a random place that suits the pattern, if it has one."""
    steps = _COMPOSITES.get(pattern) or (cast(Simple, pattern),)
    return next(_apply_all(Rewrite(tree, frozenset()), steps, rng), None)


def _apply_all(done: Rewrite, patterns: Sequence[Simple], rng: np.random.Generator) -> Iterator[Rewrite]:
    if not patterns:
        yield done
        return
    options = list(_changes(done.tree, patterns[0], 1.0))
    for index in rng.permutation(len(options)):
        tree, activities = options[index]
        yield from _apply_all(Rewrite(tree, done.activities | activities), patterns[1:], rng)


def _changes(tree: Tree, pattern: Simple, n_visits: float) -> Iterator[Rewrite]:
    if isinstance(tree, str) or n_visits < _MIN_VISITS:
        return
    steps = steps_of(tree)
    for at in range(len(steps) - 1):
        if change := _rewrite(pattern, steps[at], steps[at + 1]):
            yield change._replace(tree=sequence(*steps[:at], change.tree, *steps[at + 2 :]))
    for at, (child, share) in enumerate(zip(tree.children, visits(tree), strict=True)):
        for change in _changes(child, pattern, n_visits * share):
            children = (*tree.children[:at], change.tree, *tree.children[at + 1 :])
            yield change._replace(tree=Block(tree.operator, children))


def _rewrite(pattern: Simple, a: Tree, b: Tree) -> Rewrite | None:
    match pattern, a, b:
        case "cb", str(), _:  # Make a fragment skippable.
            return _change(sequence(choice(a, SKIP), b), a)
        case "cd", Block(Operator.PARALLEL, (Block(Operator.SEQUENCE, (*head, last)), other)), _:
            # Synchronise: the last step of one branch now waits for the other branch.
            return _change(sequence(parallel(sequence(*head), other), last, b), last, other)
        case "cf", str(), str():  # Make two fragments conditional.
            return _change(choice(a, b), a, b)
        case "cm", str(), Block(Operator.CHOICE, (first, other)):  # Move into a conditional branch.
            return _change(choice(sequence(a, first), other), a)
        case "cp", str(), str():  # Duplicate a fragment.
            return _change(sequence(a, b, a), a)
        case "lp", str(), str():  # Make fragments loopable.
            return _change(loop(sequence(a, b), SKIP), a, b)
        case "pl", Block(Operator.PARALLEL, branches), _:  # Make parallel fragments sequential.
            return _change(sequence(*branches, b), a)
        case "pm", Block(Operator.PARALLEL, (first, other)), str():  # Move into a parallel branch.
            return _change(parallel(first, sequence(other, b)), b)
        case "re", str(), _:  # Add a fragment.
            return _change(sequence(a, _ADDED, b), _ADDED)
        case "rp", str(), _:  # Substitute a fragment.
            return _change(sequence(_SUBSTITUTE, b), a, _SUBSTITUTE)
        case "sw", str(), str():  # Swap two fragments.
            return _change(sequence(b, a), a, b)
    return None


def _change(tree: Tree, *fragments: Tree) -> Rewrite:
    return Rewrite(tree, frozenset(activities_of(*fragments)))

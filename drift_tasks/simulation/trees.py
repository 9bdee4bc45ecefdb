"""Process trees: the loan application process, and random ones."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

REDO_CHANCE = 0.2
"""How often a loop goes round again. The branches of a choice are equally likely."""


class Operator(Enum):
    SEQUENCE = auto()
    CHOICE = auto()
    PARALLEL = auto()
    LOOP = auto()


@dataclass(frozen=True)
class Block:
    operator: Operator
    children: tuple[Tree, ...]
    """For a loop: its body, and the way back to the body's start."""


type Tree = Block | str
"""A leaf is the name of an activity."""

SKIP = Block(Operator.SEQUENCE, ())


def sequence(*children: Tree) -> Tree:
    steps = tuple(step for child in children for step in steps_of(child) or (child,))
    return steps[0] if len(steps) == 1 else Block(Operator.SEQUENCE, steps)


def choice(*children: Tree) -> Tree:
    return Block(Operator.CHOICE, children)


def parallel(*children: Tree) -> Tree:
    return Block(Operator.PARALLEL, children)


def loop(body: Tree, redo: Tree) -> Tree:
    return Block(Operator.LOOP, (body, redo))


def steps_of(tree: Tree) -> tuple[Tree, ...]:
    """Nothing unless the tree is a sequence."""
    return tree.children if isinstance(tree, Block) and tree.operator is Operator.SEQUENCE else ()


def activities_of(*trees: Tree) -> set[str]:
    return {
        name
        for tree in trees
        for name in ([tree] if isinstance(tree, str) else activities_of(*tree.children))
    }


def visits(block: Block) -> list[float]:
    """How often each child runs, on average, when the block runs once."""
    if block.operator is Operator.LOOP:
        return [1 / (1 - REDO_CHANCE), REDO_CHANCE / (1 - REDO_CHANCE)]
    return [1 / len(block.children) if block.operator is Operator.CHOICE else 1.0 for _ in block.children]


# The process of Dumas et al.'s "Fundamentals of Business Process Management", with 19 activities.
LOAN = sequence(
    "Receive application",
    loop("Check form", sequence("Return form", "Receive updated form")),
    parallel(sequence("Check credit history", "Assess loan risk"), "Appraise property"),
    "Assess eligibility",
    choice(
        sequence("Reject application", "Notify rejection"),
        sequence(
            "Prepare acceptance pack",
            "Check insurance request",
            choice("Send acceptance pack", "Send insurance quote"),
            "Verify repayment agreement",
            choice(
                sequence("Approve application", "Notify approval"),
                sequence("Cancel application", "Notify cancellation"),
            ),
        ),
    ),
)


def random_tree(n_activities: int, rng: np.random.Generator) -> Tree:
    """A sequence of activities and blocks, nested at most two deep so that no path is very rare."""
    digits = len(str(n_activities))
    return _random_sequence([f"Task {number + 1:0{digits}}" for number in range(n_activities)], 2, rng)


def _random_sequence(names: list[str], depth: int, rng: np.random.Generator) -> Tree:
    steps: list[Tree] = []
    while names:
        # Blocks never touch, so that each has an activity of its own to start from.
        may_branch = depth > 0 and bool(steps) and isinstance(steps[-1], str) and rng.random() < 0.6
        size = int(rng.integers(2, 4 * depth)) if may_branch else 1
        taken, names = names[:size], names[size:]
        steps.append(taken[0] if len(taken) == 1 else _random_block(taken, depth - 1, rng))
    return sequence(*steps)


def _random_block(names: list[str], depth: int, rng: np.random.Generator) -> Tree:
    cut = int(rng.integers(1, len(names)))
    join = (choice, choice, parallel, parallel, loop)[rng.integers(5)]
    return join(_random_sequence(names[:cut], depth, rng), _random_sequence(names[cut:], depth, rng))

"""The runs of a process tree, one activity at a time.

A state is what remains to be done: an Antimirov derivative. Unlike the markings of the tree's Petri net,
these do not multiply with each optional branch of a parallel block.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from pm4py.objects.process_tree.obj import Operator, ProcessTree


@dataclass(frozen=True, eq=False)
class _Subtree:
    operator: Operator | None
    """`None` for a leaf. `LOOP` repeats the sequence of its children any number of times, zero included."""
    children: tuple[_Subtree, ...]
    activities: frozenset[int]
    is_optional: bool


type Rest = tuple[_Subtree | Branches, ...]
"""Steps to take in order."""
type Branches = tuple[Rest, ...]
"""A parallel block that has begun."""


class TreeRuns:
    def __init__(self, tree: ProcessTree) -> None:
        self.start: frozenset[Rest] = frozenset([(_convert(tree),)])

    def after(self, state: Rest, activity: int) -> Iterator[Rest]:
        return _after(state, activity)

    def is_final(self, state: Rest) -> bool:
        return _is_done(state)


def _convert(tree: ProcessTree) -> _Subtree:
    if tree.operator is None:
        silent = tree.label is None
        return _Subtree(None, (), frozenset([] if silent else [int(tree.label)]), silent)
    children = [_convert(child) for child in tree.children]
    if tree.operator is Operator.LOOP:
        body, redo = children[0], _join(Operator.XOR, *children[1:])
        return _join(Operator.SEQUENCE, body, _join(Operator.LOOP, redo, body))
    return _join(tree.operator, *children)


def _join(operator: Operator, *children: _Subtree) -> _Subtree:
    optional = [child.is_optional for child in children]
    is_optional = operator is Operator.LOOP or (any(optional) if operator is Operator.XOR else all(optional))
    return _Subtree(operator, children, frozenset().union(*(c.activities for c in children)), is_optional)


def _is_done(rest: Rest) -> bool:
    return all(map(_is_optional, rest))


def _is_optional(step: _Subtree | Branches) -> bool:
    return step.is_optional if isinstance(step, _Subtree) else all(map(_is_done, step))


def _after(rest: Rest, activity: int) -> Iterator[Rest]:
    for at, step in enumerate(rest):
        heads = _after_block(step, activity) if isinstance(step, _Subtree) else _after_any(step, activity)
        yield from (head + rest[at + 1 :] for head in heads)
        if not _is_optional(step):
            return


def _after_any(branches: Branches, activity: int) -> Iterator[Rest]:
    for at, branch in enumerate(branches):
        for rest in _after(branch, activity):
            moved = (*branches[:at], rest, *branches[at + 1 :])
            yield (moved,) if any(moved) else ()


def _after_block(block: _Subtree, activity: int) -> Iterator[Rest]:
    if activity not in block.activities:
        return
    match block.operator:
        case None:
            yield ()
        case Operator.SEQUENCE:
            yield from _after(block.children, activity)
        case Operator.XOR:
            yield from (rest for child in block.children for rest in _after_block(child, activity))
        case Operator.PARALLEL:
            yield from _after_any(tuple((child,) for child in block.children), activity)
        case Operator.LOOP:
            yield from ((*rest, block) for rest in _after(block.children, activity))

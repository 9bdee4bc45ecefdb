"""Changes as plain sentences. They hold no case ids, so that those can be masked."""

from collections.abc import Sequence

from drift_tasks.explanation.findings import Change
from drift_tasks.measures.formats import count, percent

_VERBS = {
    "appeared": "appeared",
    "vanished": "vanished",
    "rose": "became more common",
    "fell": "became less common",
}
_MANNERS = {
    "appeared": "now {}",
    "vanished": "no longer {}",
    "rose": "{} more often",
    "fell": "{} less often",
}
_UNCLEAR = "No activity or order changed by more than chance could explain"


def activity_clause(change: str, name: str, follows: str | None = None, precedes: str | None = None) -> str:
    place = ""
    if follows is not None and precedes is not None:
        place = f" between “{follows}” and “{precedes}”"
    elif follows is not None or precedes is not None:
        place = f" before “{precedes}”" if follows is None else f" after “{follows}”"
    return f"“{name}” {_VERBS[change]}{place}"


def relation_clause(change: str, a: str | None, b: str | None) -> str:
    if a is None and b is None:
        return f"Cases without events {_VERBS[change]}"
    if a is None or b is None:
        return "Cases " + _MANNERS[change].format(f"start with “{b}”" if a is None else f"end with “{a}”")
    return f"“{b}” " + _MANNERS[change].format("directly follows " + ("itself" if a == b else f"“{a}”"))


def rule_clause(change: str, sentence: str) -> str:
    return f"A rule {'now' if change == 'started' else 'no longer'} holds: {_inside(sentence)}"


def with_shares(clause: str, before: float, after: float, among: str | None = None) -> str:
    cases = "cases" if among is None else f"the cases that reached “{among}”"
    return f"{clause} (from {percent(before)} to {percent(after)} of {cases})."


def without_shares(description: str) -> str:
    return description.rpartition(" (from ")[0] or description


def summary(changes: Sequence[Change], *, clear: bool) -> str:
    """One sentence of the first two changes, or of a leading rule, which is long enough alone."""
    if not changes:
        return f"{_UNCLEAR}."
    if not clear:
        return f"{_UNCLEAR}; the largest difference is that {_inside(changes[0].description)}."
    first, *others = (change.description for change in changes)
    return (
        f"{first.removesuffix('.')}, and {_inside(others[0])}."
        if others and changes[0].subject != "rule"
        else first
    )


def episode_summary(n_cases: int, sentence: str) -> str:
    return f"For {count(n_cases, 'case')} only: {_inside(sentence)}."


def _inside(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].removesuffix(".")

"""Which activities and steps of two regimes a process map shows, and which of them it marks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from drift_tasks.tables import Row

_MAX_WHOLE = 20
_MAX_PART = 12
"""A process with too many common activities to show whole is shown around the change."""
_MAX_STEPS = 34
_MAX_MARKED = 12
_COMMON = 0.05

type Step = tuple[str | None, str | None]
"""`None` is the start of a case as a source, and its end as a target."""

type Waits = tuple[float | None, float | None]
"""A step's median seconds, before and after."""


class Shares(NamedTuple):
    before: float
    after: float
    change: str = ""
    """`appeared`, `vanished`, `rose` or `fell`, if it is marked."""
    named: bool = False
    """Whether the explanation names it."""
    indirect: bool = False
    """Whether a step from the start, or to the end, passes through activities that are not shown."""
    waits: Waits = (None, None)

    @property
    def high(self) -> float:
        return max(self.before, self.after)

    @property
    def urgency(self) -> tuple[bool, float, float]:
        return self.named, abs(self.after - self.before) * bool(self.change), self.high


class Excerpt(NamedTuple):
    activities: dict[str, Shares]
    steps: dict[Step, Shares]
    left_out: list[str]
    """The activities of the tables that are not shown, the commonest first. The log may have rarer ones."""


def excerpt_of(before: Sequence[Row], after: Sequence[Row], changes: Sequence[Row]) -> Excerpt:
    """From two regimes' rows of `relations`, and the drift's `changes`, which alone say what moved."""
    found, steps = (_paired(subject, before, after, changes) for subject in ("activity", "relation"))
    activities = {name: shares for (name, _), shares in found.items() if name is not None}
    steps = {step: _dragged_along(step, shares, activities) for step, shares in steps.items()}
    shown = _near_the_change(activities, steps)
    among = {step: shares for step, shares in steps.items() if set(step) <= {*shown, None}}
    chosen = _ways_in_and_out(steps, shown) | _telling(among)
    # An activity too rare for the table is at least as common as its steps.
    known = {name: activities.get(name) or Shares(*_most_common(name, steps)) for name in shown}
    return Excerpt(known, chosen, sorted(activities.keys() - known, key=lambda n: (-activities[n].high, n)))


def of_all_cases(changes: Sequence[Row], before: Sequence[Row], after: Sequence[Row]) -> list[Row]:
    """A segment's changes as a map of all cases shows them: what vanished there may go on elsewhere."""
    old, new = ({(r["subject"], r["a"], r["b"]): r["share"] for r in rows} for rows in (before, after))
    diluted = []
    for row in changes:
        shares = [side.get((row["subject"], row["a"], row["b"]), 0) for side in (old, new)]
        partial = {"appeared": "rose", "vanished": "fell"} if min(shares) >= _COMMON else {}
        change = partial.get(row["change"], row["change"])
        diluted.append(row | {"share_before": shares[0], "share_after": shares[1], "change": change})
    return diluted


def _most_common(name: str, steps: Mapping[Step, Shares]) -> tuple[float, float]:
    own = [shares for step, shares in steps.items() if name in step]
    return max(shares.before for shares in own), max(shares.after for shares in own)


def _paired(subject: str, *tables: Sequence[Row]) -> dict[Step, Shares]:
    """`tables` are the relations before, the relations after, and the changes."""
    old, new, moved = ({(r["a"], r["b"]): r for r in rows if r["subject"] == subject} for rows in tables)
    paired = {}
    for key in old | new | moved:
        before, after = old.get(key, {}), new.get(key, {})
        waits = (None, None) if None in key else (before.get("wait_seconds"), after.get("wait_seconds"))
        if row := moved.get(key):
            paired[key] = Shares(row["share_before"], row["share_after"], row["change"], True, waits=waits)
        else:
            paired[key] = Shares(before.get("share", 0), after.get("share", 0), waits=waits)
    return paired


def _dragged_along(step: Step, shares: Shares, activities: Mapping[str, Shares]) -> Shares:
    """The ways into and out of an activity come and go with it. The common ones are marked so."""
    changes = {activities[name].change for name in step if name and name in activities}
    marks = changes & {"appeared", "vanished"}
    shares = shares._replace(
        before=shares.before * ("appeared" not in marks), after=shares.after * ("vanished" not in marks)
    )
    is_dragged = len(marks) == 1 and not shares.named and shares.high >= _COMMON
    return shares._replace(change=marks.pop()) if is_dragged else shares


def _near_the_change(activities: Mapping[str, Shares], steps: Mapping[Step, Shares]) -> list[str]:
    """The activities that the explanation names, then one by one the most closely tied of the others."""
    named = [name for name, shares in activities.items() if shares.named]
    named += [name for step, shares in steps.items() if shares.named for name in step if name is not None]
    shown = dict.fromkeys(named)
    common = [name for name, shares in activities.items() if shares.high >= _COMMON]
    distance: dict[str | None, float] = dict.fromkeys(shown, 0.0) or {None: 0.0}
    ties = [
        (near, far, 1 / max(shares.high, 1e-6))
        for step, shares in steps.items()
        for near, far in (step, step[::-1])
        if far in common
    ]
    while len(shown) < (_MAX_WHOLE if len({*common, *named}) <= _MAX_WHOLE else _MAX_PART):
        reach = [
            (distance[near] + cost, far) for near, far, cost in ties if near in distance and far not in shown
        ]
        if not reach:
            break
        cost, name = min(reach, key=lambda option: option[0])
        distance[name] = cost
        shown[str(name)] = None
    return list(shown)


def _ways_in_and_out(steps: Mapping[Step, Shares], shown: Sequence[str]) -> dict[Step, Shares]:
    """Join a part of a process to its start and end, so that it reads downwards and nothing dangles."""
    rising = sorted((step for step in steps if step[0] != step[1]), key=lambda step: steps[step].high)
    ways_in, ways_out = ({step[end]: step for step in rising} for end in (1, 0))
    ways: dict[Step, Step | None] = {(None, name): ways_in.get(name) for name in shown}
    ways |= {(name, None): ways_out.get(name) for name in shown}
    return {
        way: Shares(steps[step].before, steps[step].after, indirect=True)
        for way, step in ways.items()
        if step and not set(step) <= {*shown, None}
    }


def _telling(steps: Mapping[Step, Shares]) -> dict[Step, Shares]:
    """The marked steps, the main way into and out of each activity, and other common steps while they fit."""
    ranked = sorted(steps, key=lambda step: steps[step].urgency, reverse=True)
    chosen = [step for step in ranked[:_MAX_MARKED] if steps[step].change]
    for side, least in (("high", 0), ("before", _COMMON), ("after", _COMMON)):
        rising = sorted(steps, key=lambda step: getattr(steps[step], side))
        ways = [step for step in rising if step[0] != step[1] and getattr(steps[step], side) >= least]
        chosen += [main for end in (0, 1) for main in {step[end]: step for step in ways}.values()]
    kept = dict.fromkeys(chosen)
    for step in sorted(steps, key=lambda step: -steps[step].high):
        if len(kept) < _MAX_STEPS and steps[step].high >= 2 * _COMMON:
            kept[step] = None
    return {step: steps[step] for step in kept}

"""The rules that best tell groups of cases apart."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Floats, Ints, text_array, to_arrow
from drift_tasks.log.eventlog import Cases
from drift_tasks.mining.activity_counts import ActivityCounts, count_activities, count_at_least
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.metrics import Tallies
from drift_tasks.mining.pairs import count_pairs
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import codes_among

_COUNTS = [*range(1, 10), *(digit * 10**power for power in range(1, 7) for digit in (1, 2, 5))]
_UNARY = [*product(("Exists", "Absence"), _COUNTS), ("Init", None), ("End", None)]
# Simple templates come first, since they win ties.
_BINARY = (
    *("RespExistence", "Choice", "NotCoExistence", "CoExistence", "ExclChoice", "Precedence", "Response"),
    *("Succession", "ChainResponse", "ChainPrecedence", "ChainSuccession", "Surround"),
)
_MOST_PAIRED = 500


class _Group(NamedTuple):
    cohort: Cohort
    counts: ActivityCounts


class _Found(NamedTuple):
    group: int
    rule: Rule
    supports: Floats


def contrast(groups: Mapping[str, Cases], top: int = 10) -> pa.Table:
    """Per group, the rules whose support there lies furthest above its mean in the other groups.

    >>> from drift_tasks.log.eventlog import EventLog
    >>> groups = {"good": EventLog.from_traces(["XABY"]), "bad": EventLog.from_traces(["XBAY"])}
    >>> contrast(groups, top=1)["rule"].to_pylist()
    ['Precedence(A, B)', 'Precedence(B, A)']
    """
    _require_usable(groups, top)
    names = sorted({name for cases in groups.values() for name in cases.activities})
    counted = [_count(cases, names) for cases in groups.values()]
    unary = np.array([_unary_supports(group) for group in counted])
    singles, bars = _best_singles(unary, names, top)
    paired = np.sort(np.argsort(-unary[:, 0].max(axis=0), kind="stable")[:_MOST_PAIRED])
    pairs = _best_pairs(counted, paired, [names[i] for i in paired], bars[:, paired], top)
    found = sorted(singles + pairs, key=lambda f: -_gaps(f.supports)[f.group])
    by_group = ([f for f in found if f.group == group] for group in range(len(groups)))
    return _table(list(groups), [f for own in by_group for f in own[:top]])


def _require_usable(groups: Mapping[str, Cases], top: int) -> None:
    if len(groups) < 2:
        raise InputError(
            f"A contrast needs at least two groups, and the labels give {len(groups)}. "
            "Name a column or a labels file with several values."
        )
    if empty := [name for name, cases in groups.items() if not len(cases)]:
        raise InputError(f"The group {empty[0]!r} has no cases. Leave it out.")
    if top < 1:
        raise InputError(f"Cannot use top={top}: give a number of rules from 1 up.")


def _count(cases: Cases, names: Sequence[str]) -> _Group:
    cohort = Cohort.of(cases)
    return _Group(cohort, count_activities(cohort, codes_among(names, cases.activities)))


def _gaps(supports: Floats) -> Floats:
    """Each group's support less the mean of the others', along the first axis. Rounded, so ties tie."""
    elsewhere = (supports.sum(axis=0) - supports) / (len(supports) - 1)
    return np.asarray(np.round(supports - elsewhere, 12))


def _unary_supports(group: _Group) -> Floats:
    counts = group.counts
    at_least = count_at_least(group.cohort, counts.codes, np.array(_COUNTS))
    satisfying: Ints = np.vstack([at_least, counts.n_cases - at_least, counts.starts, counts.ends])
    return satisfying / counts.n_cases


def _highest(gaps: Floats, top: int) -> Ints:
    """The flat indices of the highest gaps above zero."""
    positive = np.flatnonzero(gaps > 0)
    return positive[np.argsort(-gaps.ravel()[positive], kind="stable")[:top]]


def _best_singles(supports: Floats, names: Sequence[str], top: int) -> tuple[list[_Found], Floats]:
    """Each activity's best rule. Also its gap, per group and activity, as the bar for rules on pairs."""
    gaps = _gaps(supports)
    bars, kinds = gaps.max(axis=1), gaps.argmax(axis=1)
    found = []
    for group in range(len(supports)):
        for a in _highest(bars[group], top):
            template, n = _UNARY[kinds[group, a]]
            found.append(_Found(group, Rule(template, names[a], n=n), supports[:, kinds[group, a], a]))
    return found, bars


def _best_pairs(groups: list[_Group], paired: Ints, names: list[str], bars: Floats, top: int) -> list[_Found]:
    """Each pair's best rule, if it separates better than any rule on one of its activities alone."""
    tallies = [Tallies(g.counts.take(paired), count_pairs(g.cohort, g.counts.codes[paired])) for g in groups]
    bar = np.maximum(bars[:, :, None], bars[:, None, :])
    bar[:, np.arange(len(names)), np.arange(len(names))] = np.inf
    best: dict[tuple[int, frozenset[int]], _Found] = {}
    for template in _BINARY:
        supports = np.array([(t.n_cases - t[template].broken) / t.n_cases for t in tallies])
        for group, gaps in enumerate(_gaps(supports)):
            for index in _highest(np.where(gaps > bar[group], gaps, 0), 2 * top):
                a, b = divmod(int(index), len(names))
                if gaps[a, b] > bar[group, a, b]:
                    bar[group, a, b] = bar[group, b, a] = gaps[a, b]
                    rule = Rule(template, names[a], names[b])
                    best[group, frozenset((a, b))] = _Found(group, rule, supports[:, a, b].copy())
    return list(best.values())


def _table(groups: list[str], found: list[_Found]) -> pa.Table:
    supports = np.array([f.supports for f in found]).reshape(len(found), len(groups)).T
    own = np.array([f.group for f in found], np.int64), np.arange(len(found))
    columns = {
        "group": text_array([str(groups[f.group]) for f in found]),
        "rule": text_array([str(f.rule) for f in found]),
        "description": text_array([f.rule.sentence for f in found]),
        "gap": to_arrow(_gaps(supports)[own]),
        "support": to_arrow(supports[own]),
        "support_elsewhere": to_arrow((supports.sum(axis=0) - supports[own]) / (len(groups) - 1)),
    } | {f"support_in_{name}": to_arrow(column) for name, column in zip(groups, supports, strict=True)}
    return pa.Table.from_arrays(list(columns.values()), list(columns))

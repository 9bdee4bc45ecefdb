"""Why a baseline flags a trace."""

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Ints, text_array
from drift_tasks.log.eventlog import EventLog, Ragged
from drift_tasks.mining.rules import spelled_times
from drift_tasks.mining.specification import Specification
from drift_tasks.screening.checking import Breaches, Charge, find_breaches, is_silenced
from drift_tasks.screening.overdue import Patience
from drift_tasks.screening.scorer import NO_STEP, Scorer

_COUNT, _RULE = 1, 2
"""The indices of odd counts and of broken rules among the `parts` of `find_reasons`."""
_RULES_SHOWN = 2


def find_reasons(
    traces: Ragged, unfinished: Bools, scorer: Scorer, rules: Specification
) -> tuple[Breaches, list[Charge]]:
    """Per trace, in this order: each unknown activity, the oddest count, a few broken rules, an unseen step.

    A trace whose reasons are all silenced gets none.
    """
    broken, charges = _broken_rules(traces, unfinished, scorer.activities, rules)
    is_novelty = np.array([charge.rule == "OnlyKnown" for charge in charges], np.bool_)[broken.charge]
    parts = [broken.take(is_novelty)]
    parts += [_odd_counts(traces, unfinished, scorer, charges), broken.take(~is_novelty)]
    steps = _odd_steps(traces, unfinished, scorer, charges)
    # Where a rule breaks at the same event, the step would only say it again.
    parts += [steps.take(~np.isin(steps.case << 32 | steps.event, broken.case << 32 | broken.event))]
    part = np.repeat(np.arange(len(parts)), [len(found.case) for found in parts])
    found = Breaches(*map(np.concatenate, zip(*parts, strict=True)))

    silenced = is_silenced(charges, rules)[found.charge]
    # An odd count mostly says what the silenced rule said, so it alone does not keep a trace flagged.
    is_excused = np.zeros(len(traces), np.bool_)
    is_excused[found.case[silenced]] = True
    is_excused[found.case[~silenced & (part != _COUNT)]] = False
    kept = np.flatnonzero(~silenced & ~is_excused[found.case])
    kept = kept[np.argsort(found.case[kept], kind="stable")]
    ranks = ranks_within(found.case[kept] * len(parts) + part[kept])
    return found.take(kept[(part[kept] != _RULE) | (ranks < _RULES_SHOWN)]), charges


def ranks_within(groups: Ints) -> Ints:
    """Each entry's index in its run of equal values."""
    indices = np.arange(len(groups))
    return indices - np.maximum.accumulate(indices * (np.diff(groups, prepend=-1) != 0))


def _broken_rules(
    traces: Ragged, unfinished: Bools, activities: tuple[str, ...], rules: Specification
) -> tuple[Breaches, list[Charge]]:
    # A case for each trace, with made-up times under which only the finished ones are overdue.
    variants, starts = np.arange(len(traces), dtype=np.int32), unfinished.astype(np.int64)
    log = EventLog(activities, traces, variants, text_array([]), starts)
    broken, charges = find_breaches(log, rules, Patience(now=1, longest=0) if unfinished.any() else None)
    return broken, [
        charge if charge.rule == "OnlyKnown" else charge._replace(reason=f"Expected: {charge.description}")
        for charge in charges
    ]


def _odd_counts(traces: Ragged, unfinished: Bools, scorer: Scorer, charges: list[Charge]) -> Breaches:
    """Adds to `charges`. The offending event is the first one too many, or else the last."""
    activity, count, usual = scorer.oddities(traces, unfinished)
    events = traces.lengths - 1
    occurrences = np.flatnonzero(traces.values == np.repeat(activity, traces.lengths))
    extra = np.flatnonzero(count > usual)
    starts = traces.offsets[extra]
    events[extra] = occurrences[np.searchsorted(occurrences, starts) + usual[extra]] - starts
    odd = np.flatnonzero(count != usual)
    facts, charge = _distinct_rows(activity[odd], count[odd], usual[odd])
    found = Breaches.at_once(odd, charge + len(charges), events[odd])
    for code, n, n_usual in facts:
        name = scorer.activities[code] if code >= 0 else scorer.norm.activities[~code]
        seen = f"occurs {spelled_times(n)}" if n else "is missing"
        normal = f"has it {spelled_times(n_usual)}" if n_usual else "lacks it"
        rule = f"Unusual{'Excess' if n > n_usual else 'Lack'}({name})"
        charges.append(Charge(rule, f"“{name}” {seen}; the nearest normal case {normal}."))
    return found


def _odd_steps(traces: Ragged, unfinished: Bools, scorer: Scorer, charges: list[Charge]) -> Breaches:
    """Adds to `charges`."""
    before, event = scorer.odd_steps(traces, unfinished)
    odd = np.flatnonzero(event != NO_STEP)
    before, event, lengths, starts = before[odd], event[odd], traces.lengths[odd], traces.offsets[odd]
    last = np.minimum(event, lengths - 1)
    steps, charge = _distinct_rows(before, np.where(event < lengths, traces.values[starts + last], -1))
    found = Breaches.at_once(odd, charge + len(charges), last)
    for codes in steps:
        a, b = (scorer.activities[code] if code >= 0 else None for code in codes)
        if a is None or b is None:
            name, edge = (b, "start") if a is None else (a, "end")
            said = Charge(f"Unusual{edge.capitalize()}({name})", f"No normal case {edge}s with “{name}”.")
        else:
            said = Charge(f"UnusualStep({a}, {b})", f"In no normal case does “{b}” directly follow “{a}”.")
        charges.append(said)
    return found


def _distinct_rows(*columns: Ints | Codes) -> tuple[list[list[int]], Codes]:
    rows = np.stack(columns, axis=1).astype(np.int32)
    distinct, index = Ragged(rows.ravel(), np.arange(len(rows) + 1) * len(columns)).factorize()
    return distinct.values.reshape(-1, len(columns)).tolist(), index

"""Learning a norm: what normal cases look like, and the score that few of them pass."""

from dataclasses import replace

import numpy as np

from drift_tasks.log.arrays import Codes, Floats, Ints
from drift_tasks.log.eventlog import EventLog
from drift_tasks.log.sampling import scattered
from drift_tasks.mining.norms import Norm, Tail
from drift_tasks.screening.likeness import Bags, Neighbourhood

_FOLDS = 10
_LONGEST_RUN = 4
"""Neighbours in time are alike, so they are held out together."""
_FEWEST_PROTOTYPES, _MOST_PROTOTYPES = 384, 2048
_COMPARISONS_AN_EVENT = 512
"""Keeps scoring as cheap as checking rules. Long cases gain most from prototypes, and afford more."""
_OVERHEAD = 6
"""The fixed cost of comparing with a prototype, in activities."""
_NEIGHBOURS = 0.01
_PENALTY = 0.45
"""Of a prototype's mean distance to the nearest `_NEIGHBOURS` of the cases.

Less lets attacks in the learned period vouch for their like. More flags rare normal behaviour.
"""
_MOST_ORDERED = 256
"""Among how many of the commonest activities the order of steps is learned."""
_ROOM_FOR_ORDER = 10
"""Flagging unseen steps costs about one false alarm, so it needs a budget of this many cases."""
_ROOM_FOR_RARITY = 0.5
"""The part of the budget that may go to cases with rare activities."""


def learn_norm(log: EventLog, also_known: Ints, false_alarms: float) -> Norm:
    """Each case is scored against a norm that was learned without it, and the budget cuts those scores."""
    n_cases = len(log)
    log, distrusted = _without_rare_activities(log, int(_ROOM_FOR_RARITY * false_alarms * n_cases))
    n_distrusted, also_known = n_cases - len(log), np.setdiff1d(also_known, distrusted)
    bags, index = Bags.of_traces(log.variants, len(log.activities)).distinct()
    case_bags = index[log.case_variants]
    weights = np.bincount(case_bags)
    cases_with = _cases_with(bags, weights, len(log.activities))
    codes = np.union1d(np.flatnonzero(cases_with), also_known)
    codes = codes[np.argsort(-cases_with[codes], kind="stable")]
    recoded = np.zeros(len(log.activities), np.int32)
    recoded[codes] = np.arange(len(codes))
    bags = bags._replace(activities=recoded[bags.activities])

    novelties, distances = _held_out(bags, case_bags, len(codes))
    tails = _tail(novelties), _tail(distances)
    scores = np.sort(surprise(novelties, tails[0], len(log)) + surprise(distances, tails[1], len(log)))
    allowed = max(1, int(false_alarms * (n_cases + 1)) - n_distrusted)
    threshold = float(scores[-allowed])
    whole = _neighbourhood(bags, weights, len(codes))
    successors, n_odd_steps = _successors(log, recoded, whole.cases_with, allowed >= _ROOM_FOR_ORDER)
    n_flagged = np.count_nonzero(scores > threshold) + n_odd_steps + n_distrusted
    return Norm(
        n_cases=len(log),
        false_alarms=false_alarms,
        expected_false_alarms=(n_flagged + 1) / (n_cases + 1),
        set_aside=(),
        threshold=threshold,
        novelties=tails[0],
        distances=tails[1],
        activities=tuple(log.activities[code] for code in codes.tolist()),
        cases_with=whole.cases_with.tolist(),
        successors=successors,
        prototypes=whole.stored_prototypes(),
    )


def _without_rare_activities(log: EventLog, room: int) -> tuple[EventLog, Ints]:
    """An attack in the period must not make its own activities known. Also returns those that were left out.

    Where more than `room` cases have some rare activity, that is normal, and all stay.
    """
    bags = Bags.of_traces(log.variants, len(log.activities))
    cases_with = _cases_with(bags, log.variant_counts, len(log.activities))
    is_rare = (cases_with > 0) & (cases_with <= room)
    has_rare = bags.count_of(is_rare)[log.case_variants] > 0
    if 0 < np.count_nonzero(has_rare) <= room:
        return log.take(np.flatnonzero(~has_rare)), np.flatnonzero(is_rare)
    return log, np.empty(0, np.int64)


def surprise(values: Ints | Codes, tail: Tail, n_cases: int) -> Floats:
    """Minus the decimal logarithm of the share of held-out cases that went as far, this one included."""
    levels, reached = np.array(tail, np.int64).reshape(-1, 2).T
    by_level = np.round(np.log10((n_cases + 1) / (np.append(reached, 0) + 1)), 6)
    scores: Floats = by_level[np.searchsorted(levels, np.arange(values.max(initial=0) + 1))][values]
    return scores


def _tail(values: Ints) -> Tail:
    levels, counts = np.unique(values, return_counts=True)
    return tuple(zip(levels.tolist(), np.cumsum(counts[::-1])[::-1].tolist(), strict=True))


def _held_out(bags: Bags, case_bags: Codes, n_activities: int) -> tuple[Ints, Ints]:
    """Per case, its unknown activities and its distance. The folds follow no period that a log may have."""
    runs = np.arange(len(case_bags)) // np.clip(len(case_bags) // (5 * _FOLDS), 1, _LONGEST_RUN)
    folds = (scattered(runs) * _FOLDS).astype(np.int64)
    novelties, distances = np.zeros((2, len(case_bags)), np.int64)
    for fold in np.unique(folds) if len(case_bags) > 1 else ():
        is_held = folds == fold
        others = _neighbourhood(bags, np.bincount(case_bags[~is_held], minlength=bags.n_rows), n_activities)
        rows, index = np.unique_inverse(case_bags[is_held])
        held = bags.take(rows)
        novelties[is_held] = held.count_of(others.cases_with == 0)[index]
        distances[is_held] = others.distances(held)[index]
    return novelties, distances


def _cases_with(bags: Bags, weights: Ints, n_activities: int) -> Ints:
    return np.bincount(bags.activities, weights[bags.rows], n_activities).astype(np.int64)


def _neighbourhood(bags: Bags, weights: Ints, n_activities: int) -> Neighbourhood:
    """The commonest bags are the prototypes. Among equally common ones, they are spread over the period."""
    n_events, work = weights[bags.rows] @ bags.counts, weights @ (np.diff(bags.offsets) + _OVERHEAD)
    n_prototypes = np.clip(
        _COMPARISONS_AN_EVENT * n_events // work // 64 * 64, _FEWEST_PROTOTYPES, _MOST_PROTOTYPES
    )
    chosen = np.lexsort((scattered(np.arange(len(weights))), -weights))[:n_prototypes]
    chosen = chosen[weights[chosen] > 0]
    cases_with = _cases_with(bags, weights, n_activities)
    plain = Neighbourhood(bags.take(chosen), np.zeros(len(chosen), np.int32), cases_with, int(weights.sum()))
    penalties = _PENALTY * _remoteness(plain.between_prototypes(), weights[chosen])
    return replace(plain, penalties=penalties.astype(np.int32))


def _remoteness(between: Codes, weights: Ints) -> Floats:
    """Each prototype's mean distance to the nearest cases, its own first."""
    wanted = max(1, int(_NEIGHBOURS * weights.sum())) + 1
    keys = np.sort(between * _MOST_PROTOTYPES + np.arange(len(weights), dtype=np.int32), axis=1)[:, :wanted]
    distances, neighbours = np.divmod(keys, _MOST_PROTOTYPES)
    taken = np.diff(np.minimum(np.cumsum(weights[neighbours], axis=1), wanted), axis=1, prepend=0)
    remoteness: Floats = (taken * distances).sum(axis=1) / wanted
    return remoteness


def _successors(
    log: EventLog, recoded: Codes, cases_with: Ints, has_room: bool
) -> tuple[tuple[tuple[int, ...], ...], int]:
    """The steps among the commonest activities, as far as every such step was seen in two cases at least.

    Among those, a step that was never seen is rarer than one case in the sample. Also returns how many
    cases of the sample it is expected to flag.
    """
    n = min(int(np.count_nonzero(cases_with)), _MOST_ORDERED)
    edge, traces = n + 1, log.variants  # Code n is any rarer activity, and `edge` a case's start or end.
    path = np.insert(np.minimum(recoded, n)[traces.values], traces.offsets, edge)
    variant = np.repeat(np.arange(len(traces)), traces.lengths + 1)
    keys = np.sort((variant * (n + 2) + path[:-1]) * (n + 2) + path[1:])  # np.unique hashes, which is slower.
    variant, step = np.divmod(keys[np.diff(keys, prepend=-1) > 0], (n + 2) ** 2)
    counts = np.bincount(step, log.variant_counts[variant], (n + 2) ** 2).reshape(n + 2, n + 2)
    counts[n] = counts[:, n] = 0
    lone = np.argwhere(counts == 1) % edge
    if len(lone):
        n = int(np.count_nonzero(cases_with > cases_with[lone.max(axis=1).min()])) if has_room else 0
    kept = [*range(n), edge] if n else []
    successors = tuple(tuple(np.flatnonzero(counts[code, kept]).tolist()) for code in kept)
    return successors, int(n > 0 and len(lone) > 0)

"""The common activities and relations of a regime, from which process maps are drawn."""

from functools import partial
from typing import Any

import numpy as np

from drift_tasks.explanation import MAX_MAP_ROWS
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.measures.levels import quantiles_by
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.relations import PRESENT, endpoints, relations_of

MIN_SHARE = 0.002
_TIMED_EVENTS, _STRETCHES = 200_000, 8


def common_relations(cases: Cases, span: Span, pending_since: int | None = None) -> dict[str, list[Any]]:
    """The columns of the `relations` table but `regime`, the most common first."""
    parts = cases.map(partial(_count, pending_since=pending_since), cases.split(span)) if span.size else []
    n_finished = sum(n for _, _, n in parts)
    if not n_finished:
        return {"subject": [], "a": [], "b": [], "share": [], "wait_seconds": []}
    keys, index = np.unique(np.concatenate([keys for keys, _, _ in parts]), return_inverse=True)
    shares = np.bincount(index, np.concatenate([counts for _, counts, _ in parts])) / n_finished
    sources, targets = endpoints(keys)
    common = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= MIN_SHARE)]
    is_activity = targets[common] == PRESENT
    activities, relations = (
        common[is_activity][: MAX_MAP_ROWS["activity"]],
        common[~is_activity][: MAX_MAP_ROWS["relation"]],
    )
    rows = np.concatenate([activities, relations])
    names = cases.activities
    return {
        "subject": ["activity"] * len(activities) + ["relation"] * len(relations),
        "a": [names[code] if code >= 0 else None for code in sources[rows].tolist()],
        "b": [names[code] if code >= 0 else None for code in targets[rows].tolist()],
        "share": shares[rows].tolist(),
        "wait_seconds": _median_waits(cases, span, sources[rows], targets[rows]),
    }


def _median_waits(cases: Cases, span: Span, sources: Ints, targets: Ints) -> list[float | None]:
    """Of a long regime, from a few stretches that are spread over it."""
    if not cases.has_times:
        return [None] * len(sources)
    most = max(_TIMED_EVENTS * len(cases) // max(cases.n_events, 1), _STRETCHES)
    starts = np.linspace(span.start, span.end, _STRETCHES, endpoint=False, dtype=np.int64).tolist()
    spans = [span] if span.size <= most else [Span(start, start + most // _STRETCHES) for start in starts]
    steps, waits = map(np.concatenate, zip(*cases.map(_waits, spans), strict=True))
    wanted = np.where(np.minimum(sources, targets) < 0, -1, sources * len(cases.activities) + targets)
    known, index = np.unique(np.concatenate([wanted, steps]), return_inverse=True)
    medians = quantiles_by(index[len(wanted) :], waits, len(known), [0.5])[index[: len(wanted)], 0]
    return [None if np.isnan(median) else median for median in (medians / SECOND).tolist()]


def _waits(log: EventLog) -> tuple[Ints, Ints]:
    """Each step from one activity to the next, and the time until that began."""
    if log.event_times is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    traces, times = log.variants.take(log.case_variants), log.event_times.values
    begins = times if log.event_begins is None else log.event_begins.values
    at = np.flatnonzero(np.diff(np.repeat(np.arange(len(log)), traces.lengths)) == 0)
    steps = traces.values[at].astype(np.int64) * len(log.activities) + traces.values[at + 1]
    return steps, np.maximum(begins[at + 1] - times[at], 0)


def _count(log: EventLog, pending_since: int | None) -> tuple[Ints, Ints, int]:
    finished = log.case_variants[~log.pending(pending_since)]
    relations = relations_of(log)
    return relations.keys, relations.count(np.bincount(finished, minlength=len(log.variants))), len(finished)

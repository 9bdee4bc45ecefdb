"""The common activities and relations of a regime, from which process maps are drawn."""

from functools import partial
from typing import Any

import numpy as np

from drift_tasks.explanation import MAX_MAP_ROWS
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.measures.relations import PRESENT, endpoints, relations_of

MIN_SHARE = 0.002


def common_relations(cases: Cases, span: Span, pending_since: int | None = None) -> dict[str, list[Any]]:
    """The columns `subject`, `a`, `b` and `share` of the `relations` table, the most common first."""
    parts = cases.map(partial(_count, pending_since=pending_since), cases.split(span)) if span.size else []
    n_finished = sum(n for _, _, n in parts)
    if not n_finished:
        return {"subject": [], "a": [], "b": [], "share": []}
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
    }


def _count(log: EventLog, pending_since: int | None) -> tuple[Ints, Ints, int]:
    finished = log.case_variants[~log.pending(pending_since)]
    relations = relations_of(log)
    return relations.keys, relations.count(np.bincount(finished, minlength=len(log.variants))), len(finished)

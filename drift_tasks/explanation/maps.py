"""The common activities and relations of a regime, from which process maps are drawn."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Floats, Ints, factorize, offsets_of, text_array, to_arrow, with_nulls
from drift_tasks.log.batch import StreamBatch, owners_of, ranks_among
from drift_tasks.log.eventlog import Cases, Span, cases_holding
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.quantiles import quantiles_by
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of

MAX_MAP_ROWS = {"activity": 100, "relation": 400}
"""What the `relations` table holds of one regime."""
_MIN_SHARE = 0.002
_SUBJECTS = ("activity", "relation")
_TIMED_EVENTS, _STRETCHES = 200_000, 8


class _Counts(NamedTuple):
    """Of finished cases."""

    keys: Ints
    with_relation: Ints
    """By key."""
    n_cases: Ints
    """By member."""
    n_empty: Ints


def common_relations(cases: Cases, span: Span, pending_since: int | None = None) -> dict[str, list[Any]]:
    """The columns of the `relations` table but `regime`, the most common first."""
    return dict(relations_of_members(StreamBatch.of_one(cases, span), [pending_since])[0].to_pydict())


def relations_of_members(batch: StreamBatch, pending_since: Sequence[int | None]) -> tuple[pa.Table, Ints]:
    """The common relations of one member after another, and each row's member."""
    owners, sources, targets, shares = _shares(batch, pending_since)
    subjects = (targets != PRESENT).astype(np.int64)
    groups = owners * len(_SUBJECTS) + subjects
    rows = np.flatnonzero(shares >= _MIN_SHARE)
    rows = rows[np.lexsort((-shares[rows], groups[rows]))]
    most_rows = np.array([MAX_MAP_ROWS[subject] for subject in _SUBJECTS])
    rows = rows[ranks_among(groups[rows]) < most_rows[subjects[rows]]]

    names, sources, targets = text_array(batch.cases.activities), sources[rows], targets[rows]
    waits = _median_waits(batch, sources, targets)
    columns = {
        "subject": text_array(_SUBJECTS).take(to_arrow(subjects[rows])),
        "a": names.take(with_nulls(sources, sources >= 0)),
        "b": names.take(with_nulls(targets, targets >= 0)),
        "share": to_arrow(shares[rows]),
        "wait_seconds": with_nulls(waits, ~np.isnan(waits)),
    }
    return pa.Table.from_arrays(list(columns.values()), list(columns)), owners[rows]


def _shares(batch: StreamBatch, pending_since: Sequence[int | None]) -> tuple[Ints, Ints, Ints, Floats]:
    """Each relation's member, source, target, and share of that member's finished cases."""
    parts = batch.map(partial(_count, pending_since))
    keys, index = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
    counts = np.bincount(index, np.concatenate([part.with_relation for part in parts]))
    n_cases, n_empty = np.sum([(part.n_cases, part.n_empty) for part in parts], axis=0)
    sources, targets = endpoints(keys)
    # The relation of an empty case names no activity, so its key cannot tell the members apart.
    named, edges = np.maximum(sources, targets) > EDGE, np.full(len(batch), EDGE)
    owners = np.append(np.arange(len(batch)), batch.owners(np.maximum(sources, targets)[named]))
    shares = np.append(n_empty, counts[named]) / np.maximum(n_cases, 1)[owners]
    return owners, np.append(edges, sources[named]), np.append(edges, targets[named]), shares


def _count(pending_since: Sequence[int | None], batch: StreamBatch) -> _Counts:
    log, is_finished = batch.log, ~batch.pending(pending_since)
    weights = np.bincount(log.case_variants[is_finished], minlength=len(log.variants))
    relations, is_empty = relations_of(log), log.variants.lengths == 0
    n_cases, n_empty = (np.diff(offsets_of(n)[batch.variant_bounds]) for n in (weights, weights * is_empty))
    return _Counts(relations.keys, relations.count(weights), n_cases, n_empty)


def _median_waits(batch: StreamBatch, sources: Ints, targets: Ints) -> Floats:
    """In seconds, or NaN. Of a long regime, from a few stretches that are spread over it."""
    cases, span = batch.cases, batch.span
    if not cases.has_times or not len(sources):
        return np.full(len(sources), np.nan)
    most = max(cases_holding(cases, _TIMED_EVENTS), _STRETCHES)
    starts = np.linspace(span.start, span.end, _STRETCHES, endpoint=False, dtype=np.int64).tolist()
    spans = [span] if span.size <= most else [Span(start, start + most // _STRETCHES) for start in starts]
    steps, waits = map(np.concatenate, zip(*batch.map(_waits, spans), strict=True))
    wanted = np.where(np.minimum(sources, targets) < 0, -1, sources * len(cases.activities) + targets)
    known, codes = factorize(np.concatenate([wanted, steps]))
    groups = codes[len(wanted) :].astype(np.min_scalar_type(len(known)))  # NumPy sorts 16 bits by radix.
    medians: Floats = quantiles_by(groups, waits, len(known), [0.5])[codes[: len(wanted)], 0] / SECOND
    return medians


def _waits(batch: StreamBatch) -> tuple[Ints, Ints]:
    """Each step from one activity to the next, and the time until that began."""
    log = batch.log
    if log.event_times is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    traces, times = log.variants.take(log.case_variants), log.event_times.values
    begins = times if log.event_begins is None else log.event_begins.values
    at = np.flatnonzero(np.diff(owners_of(traces.offsets)) == 0)
    steps = traces.values[at].astype(np.int64) * len(log.activities) + traces.values[at + 1]
    return steps, np.maximum(begins[at + 1] - times[at], 0)

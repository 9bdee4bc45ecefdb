"""Notices a `by` column that changes within cases, and so cuts them into fragments.

Tenants that each number their own cases also share ids. But each of their cases is whole, and the time
between two with the same id changes slowly, as one counter gains on the other.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, to_arrow, to_numpy
from drift_tasks.log.eventlog import Ragged
from drift_tasks.log.hashing import hash_texts

type Fragments = NDArray[np.void]
"""A record per case of a stream."""

_FIELDS = np.dtype([(name, np.int64) for name in ("id", "start", "end", "stream", "opens", "closes", "size")])
_SAMPLE_SIZE = 8192
_FEWEST_SHARED = 20
_LEAST_SHARED = 0.1


def sample_fragments(cases: pa.Table) -> Fragments:
    """Those of the ids with the least hashes, which are the same however the ids are spread."""
    ids = hash_texts(cases["case_id"])
    rows = np.flatnonzero(_is_sampled(ids))
    traces = Ragged.from_arrow(cases["trace"].take(to_arrow(rows)))
    rows, traces = rows[traces.lengths > 0], traces.take(np.flatnonzero(traces.lengths))
    fragments = np.empty(len(rows), _FIELDS)
    fragments["id"], fragments["size"] = ids[rows], traces.lengths
    fragments["opens"] = traces.values[traces.offsets[:-1]]
    fragments["closes"] = traces.values[traces.offsets[1:] - 1]
    fragments["stream"] = to_numpy(cases["stream"])[rows]
    for name in ("start", "end"):
        # Without times, the rows' order or numbers stand in.
        column = to_numpy(cases[name]) if name in cases.column_names else _places(cases)
        fragments[name] = column[rows]
    return fragments


def require_whole_cases(samples: Sequence[Fragments], by: str, source: str) -> None:
    fragments = np.concatenate(samples)
    fragments = np.sort(fragments[_is_sampled(fragments["id"])], order=["id", "start", "stream"])
    is_first = np.diff(fragments["id"], prepend=-1) != 0
    n_ids, handovers = int(is_first.sum()), np.flatnonzero(is_first[:-1] & ~is_first[1:])
    if len(handovers) < max(_FEWEST_SHARED, _LEAST_SHARED * n_ids):
        return
    if _continue_one_another(fragments, is_first, handovers):
        raise InputError(
            f"The column {by!r} of {source} changes within {len(handovers) / n_ids:.0%} of the cases, so "
            "`by` would cut them into fragments. Give as `by` a column that has one value for a whole case, "
            f"or leave it out and watch {by!r} through `resource` or `attributes`."
        )


def _continue_one_another(fragments: Fragments, is_first: Bools, handovers: NDArray[Any]) -> bool:
    is_last = np.empty(len(fragments), np.bool_)
    is_last[np.lexsort((fragments["start"], fragments["end"], fragments["id"]))] = np.append(
        is_first[1:], True
    )
    streams = fragments["stream"]
    sides = ((fragments["opens"], is_first), (fragments["closes"], is_last))
    # In one stream, the parts that come first open otherwise than the later ones.
    if max(_contrast(activities, is_outer, streams) for activities, is_outer in sides) > 0.5:
        return True
    if np.mean(fragments["size"] == 1) > 0.9 and _contrast(*sides[0], np.zeros_like(streams)) > 0.5:
        return True
    # Or each stream has its own steps, as departments do, but so do tenants with different processes.
    if min(_overlap(activities, is_outer) for activities, is_outer in sides) > 0.15:
        return False
    handovers = handovers[np.argsort(fragments["start"][handovers], kind="stable")]
    waits = fragments["start"][handovers + 1] - fragments["start"][handovers]
    ranks = np.searchsorted(np.sort(waits), waits).astype(np.float64)
    if not ranks.any():
        return bool(np.mean(np.diff(streams[handovers + 1]) != 0) > 0.3)
    # Von Neumann's ratio of the ranks is 2 if each wait is independent of the one before.
    return bool(np.mean(np.diff(ranks) ** 2) > 1.2 * ranks.var())


def _overlap(activities: NDArray[Any], is_outer: Bools) -> float:
    """The share of outer fragments that are matched by an inner one with the same activity."""
    counts = [np.bincount(activities, side) for side in (is_outer, ~is_outer)]
    return float(np.minimum(*counts).sum() / is_outer.sum())


def _contrast(activities: NDArray[Any], is_outer: Bools, groups: NDArray[Any]) -> float:
    """The total variation distance between the activities of outer and inner fragments, within groups."""
    groups = np.unique_inverse(groups).inverse_indices
    keys, cells = np.unique(groups << 32 | activities, return_inverse=True)
    sizes = np.array([np.bincount(groups, side) for side in (is_outer, ~is_outer)])
    weights = np.where(sizes.min(axis=0) >= 5, sizes.min(axis=0), 0)
    if weights.sum() < _FEWEST_SHARED:
        return 0.0
    counts = np.array([np.bincount(cells, side) for side in (is_outer, ~is_outer)])
    shares = counts / np.maximum(sizes, 1)[:, keys >> 32]
    return float(np.abs(shares[0] - shares[1]) @ weights[keys >> 32] / weights.sum() / 2)


def _is_sampled(ids: NDArray[Any]) -> Bools:
    if len(ids) <= _SAMPLE_SIZE:
        return np.ones(len(ids), np.bool_)
    is_sampled: Bools = ids <= np.partition(ids, _SAMPLE_SIZE)[_SAMPLE_SIZE]
    return is_sampled


def _places(cases: pa.Table) -> NDArray[Any]:
    keys = to_numpy(cases["key"])
    return keys if keys.any() else to_numpy(cases["tie"])

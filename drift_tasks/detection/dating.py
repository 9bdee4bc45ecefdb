"""The moment of a change that is already certain."""

import numpy as np

from drift_tasks.detection.moments import Move
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.measures.periods import Window
from drift_tasks.statistics.comparison import compare
from drift_tasks.statistics.counts import Sums

_MOST_MOMENTS = 4000
_REACH = 28


def moment_between(hits: Ints, others: Ints, window: Window, reach: int, rose: bool) -> tuple[int, float]:
    """When the share of hits among both sets of moments changed, and the evidence that it did.

    It lies within `reach` of the window's split.
    """
    start, split, end = window
    hits, others = (np.sort(times[(times >= start) & (times < end)]) for times in (hits, others))
    stride = (len(hits) + len(others)) // _MOST_MOMENTS + 1
    ends = hits[[0, -1]] if len(hits) else hits
    edges = np.concatenate([hits[::stride], ends, others[::stride], [start, end]])
    edges = np.sort(np.minimum(np.maximum(edges, split - reach), split + reach))
    edges = edges[np.append(True, edges[1:] > edges[:-1])]
    k = hits.searchsorted(edges[:-1], "right")[None].astype(float)
    m = k + others.searchsorted(edges[:-1], "right")
    found = compare(Sums(k, m), Sums(len(hits) - k, len(hits) + len(others) - m))
    evidence = found.evidence * (found.rose == rose)
    return _middle(edges, evidence), float(evidence.max())


def moment_of(move: Move) -> int:
    """By periods, from all the measures of its series that tell of the same change."""
    series, (start, split, end) = move.series, move.window
    if move.is_given:
        return series.periods.moment(split)
    companions = sorted(set(series.source.kin[move.measure].tolist()))
    splits = np.arange(max(start + 1, split - _REACH), min(end, split + _REACH))
    evidence = np.mean([series.likelihoods(measure, start, splits, end) for measure in companions], axis=0)
    # A change within a period is as likely to be put at either of its ends.
    edges = series.periods.moment(splits[0]) + ((np.arange(len(splits) + 1) - 0.5) * series.periods.length)
    middle = _middle(edges.astype(np.int64), evidence * len(companions) ** 0.5 / move.dispersion)
    return series.periods.moment(int(series.periods.index(middle + series.periods.length // 2)))


def _middle(edges: Ints, evidence: Floats) -> int:
    """The median over the stretches between the edges, each weighed by its length and its likelihood."""
    weights = np.zeros(len(edges))
    (np.exp(evidence - evidence.max()) * (edges[1:] - edges[:-1])).cumsum(out=weights[1:])
    return int(np.interp(weights[-1] / 2, weights, edges))

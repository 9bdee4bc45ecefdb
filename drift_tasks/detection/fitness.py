"""Fitness and precision, with a regime's relations standing in for its model."""

import numpy as np

from drift_tasks.detection.blocks import Blocks
from drift_tasks.detection.result import Conformance
from drift_tasks.log.arrays import Codes, Floats, Ints, offsets_of
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.evidence import running_totals

_SMALLEST_WINDOW = 48
_WINDOW_SHARE = 0.01
_STEPS_PER_WINDOW = 4
_KNOWN = 0.05
"""A relation is part of a regime if a window expects at least this many cases with it."""


def conformance_of(blocks: Blocks, settled: Span, drifts: list[Span]) -> Conformance:
    """Each window is held against the old regime until it is clear of the drift, so a drift is a dip."""
    n_cases, block = int(blocks.edges[-1]), int(blocks.edges[1])
    width = min(len(blocks), round(max(_SMALLEST_WINDOW, _WINDOW_SHARE * n_cases) / block))
    ends = np.arange(len(blocks), width - 1, -max(width // _STEPS_PER_WINDOW, 1))[::-1]
    firsts = np.array([0, *(-(-drift.end // block) for drift in drifts)])
    lasts = np.array([*(drift.start // block for drift in drifts), settled.end])
    lasts = np.minimum(np.maximum(lasts, firsts + width), len(blocks))
    shares = np.array([_shares(blocks, first, last) for first, last in zip(firsts, lasts, strict=True)])
    shares[shares * width * block < _KNOWN] = 0
    known = np.flatnonzero(shares.any(axis=0))
    models, regimes = shares.take(known, axis=1), np.searchsorted(firsts[1:] + 2 * width, ends)
    totals = running_totals(blocks.counts.only(known).hits, np.ones(len(blocks), np.bool_))
    all_totals = offsets_of(blocks.counts.hits.sum(axis=1))
    fitting, covered = np.zeros((2, len(ends)))
    _match(totals, models, regimes, ends.copy(), width, fitting, covered)
    fitness = fitting / np.maximum(all_totals[ends] - all_totals[ends - width], 1)
    precision = covered / np.maximum(models.sum(axis=1), 1e-9)[regimes]
    precision = precision.round(12)  # The two sums add in different orders.
    shown = ends <= max(settled.end, ends[0])  # Unfinished cases would lower both.
    positions, windows = blocks.edges[ends] - 1, blocks.edges[ends] - blocks.edges[ends - width]
    return Conformance(positions[shown], windows[shown], fitness[shown], precision[shown])


def _shares(blocks: Blocks, first: int, last: int) -> Floats:
    shares: Floats = blocks.counts.hits[first:last].sum(axis=0) / max(
        blocks.edges[last] - blocks.edges[first], 1
    )
    return shares


@kernel
def _match(
    totals: Codes, models: Floats, regimes: Ints, ends: Ints, width: int, fitting: Floats, covered: Floats
) -> None:
    """Per window, its relations that the regime knows, and the regime's shares that it shows."""
    for window in range(len(ends)):
        first, last, model = totals[ends[window] - width], totals[ends[window]], models[regimes[window]]
        n_fitting, share_covered = 0, 0.0
        for relation in range(len(model)):
            seen = last[relation] - first[relation]
            n_fitting += seen * (model[relation] > 0)
            share_covered += model[relation] * (seen > 0)
        fitting[window], covered[window] = n_fitting, share_covered

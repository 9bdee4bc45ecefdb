"""Fitness and precision, with a regime's relations standing in for its model."""

import numpy as np

from drift_tasks.detection.blocks import Blocks
from drift_tasks.detection.result import Conformance
from drift_tasks.log.arrays import Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Span

_SMALLEST_WINDOW = 48
_WINDOW_SHARE = 0.01
_STEPS_PER_WINDOW = 4
_KNOWN = 0.05
"""A relation is part of a regime if a window expects at least this many cases with it."""


def conformance_of(blocks: Blocks, settled: Span, drifts: list[Span]) -> Conformance:
    n_blocks, n_cases, block = len(blocks), blocks.edges.item(-1), blocks.edges.item(1)
    width = min(n_blocks, round(max(_SMALLEST_WINDOW, _WINDOW_SHARE * n_cases) / block))
    step = max(width // _STEPS_PER_WINDOW, 1)
    first_end = width + (n_blocks - width) % step
    # Unfinished cases would lower both.
    ends = np.arange(first_end, max(settled.end, first_end) + 1, step)
    firsts = [0, *(-(-drift.end // block) for drift in drifts)]
    lasts = [*(drift.start // block for drift in drifts), settled.end]
    regimes = [(a, min(max(b, a + width), n_blocks)) for a, b in zip(firsts, lasts, strict=True)]
    fitness, precision = np.empty(len(ends)), np.empty(len(ends))
    _match(blocks.counts.hits, blocks.edges, np.array(regimes), ends, width, fitness, precision)
    until = blocks.edges[ends]
    return Conformance(until - 1, until - blocks.edges[ends - width], fitness, precision)


@kernel
def _match(
    hits: Codes, edges: Ints, regimes: Ints, ends: Ints, width: int, fitness: Floats, precision: Floats
) -> None:
    """Per window, the share of its relations that the regime knows, and of the regime's that it shows."""
    regime, model = 0, _model(hits, edges, regimes[0], width)
    for window in range(len(ends)):
        # The old regime serves until the window is clear of the drift, so that a drift is a dip.
        while regime + 1 < len(regimes) and regimes[regime + 1, 0] + 2 * width < ends[window]:
            regime += 1
            model = _model(hits, edges, regimes[regime], width)
        seen = _totals(hits, ends[window] - width, ends[window])
        n_fitting, n_seen, covered, known = 0, 0, 0.0, 0.0
        for relation, share in enumerate(model):
            n_fitting, n_seen = n_fitting + seen[relation] * (share > 0), n_seen + seen[relation]
            covered, known = covered + share * (seen[relation] > 0), known + share
        fitness[window], precision[window] = n_fitting / max(n_seen, 1), covered / max(known, 1e-9)


@kernel
def _model(hits: Codes, edges: Ints, regime: Ints, width: int) -> Floats:
    """The shares of the relations that are part of a regime."""
    totals, shares = _totals(hits, regime[0], regime[1]), np.zeros(hits.shape[1])
    for relation, total in enumerate(totals):
        share = total / max(edges[regime[1]] - edges[regime[0]], 1)
        shares[relation] = share if share * width * edges[1] >= _KNOWN else 0.0
    return shares


@kernel
def _totals(hits: Codes, start: int, end: int) -> Codes:
    totals = np.zeros(hits.shape[1], np.int32)
    for block in range(start, end):
        for relation in range(len(totals)):
            totals[relation] += hits[block, relation]
    return totals

"""Fitness and precision, with a regime's relations standing in for its model."""

import numpy as np

from drift_tasks.detection.multiscale.blocks import Blocks
from drift_tasks.detection.result import Conformance
from drift_tasks.eventlog import Span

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
    totals = np.zeros((len(blocks) + 1, len(blocks.keys)), np.int32)
    np.cumsum(blocks.counts, axis=0, out=totals[1:])
    firsts = np.array([0, *(-(-drift.end // block) for drift in drifts)])
    lasts = np.array([*(drift.start // block for drift in drifts), settled.end])
    lasts = np.minimum(np.maximum(lasts, firsts + width), len(blocks))
    shares = (totals[lasts] - totals[firsts]) / np.maximum(blocks.edges[lasts] - blocks.edges[firsts], 1)[
        :, None
    ]
    shares[shares * width * block < _KNOWN] = 0
    expected = shares[np.searchsorted(firsts[1:] + 2 * width, ends)]
    seen = totals[ends] - totals[ends - width]
    fitness = (seen * (expected > 0)).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    precision = (expected * (seen > 0)).sum(axis=1) / np.maximum(expected.sum(axis=1), 1e-9)
    shown = ends <= max(settled.end, ends[0])  # Unfinished cases would lower both.
    positions, windows = blocks.edges[ends] - 1, blocks.edges[ends] - blocks.edges[ends - width]
    return Conformance(positions[shown], windows[shown], fitness[shown], precision[shown])

"""Fitness and precision, with a regime's relations standing in for its model."""

import numpy as np

from drift_tasks.arrays import Codes, Floats, Ints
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
    firsts = np.array([0, *(-(-drift.end // block) for drift in drifts)])
    lasts = np.array([*(drift.start // block for drift in drifts), settled.end])
    lasts = np.minimum(np.maximum(lasts, firsts + width), len(blocks))
    shares = np.array([_shares(blocks, first, last) for first, last in zip(firsts, lasts, strict=True)])
    shares[shares * width * block < _KNOWN] = 0
    known = np.flatnonzero(shares.any(axis=0))
    expected = shares[:, known][np.searchsorted(firsts[1:] + 2 * width, ends)]
    seen = _in_windows(blocks.counts.take(known, axis=1), ends, width)
    n_seen = _in_windows(blocks.counts.sum(axis=1, keepdims=True), ends, width)[:, 0]
    fitness = (seen * (expected > 0)).sum(axis=1) / np.maximum(n_seen, 1)
    precision = (expected * (seen > 0)).sum(axis=1) / np.maximum(expected.sum(axis=1), 1e-9)
    shown = ends <= max(settled.end, ends[0])  # Unfinished cases would lower both.
    positions, windows = blocks.edges[ends] - 1, blocks.edges[ends] - blocks.edges[ends - width]
    return Conformance(positions[shown], windows[shown], fitness[shown], precision[shown])


def _shares(blocks: Blocks, first: int, last: int) -> Floats:
    shares: Floats = blocks.counts[first:last].sum(axis=0) / max(blocks.edges[last] - blocks.edges[first], 1)
    return shares


def _in_windows(counts: Codes | Ints, ends: Ints, width: int) -> Ints:
    totals = np.zeros((len(counts) + 1, counts.shape[1]), np.int64)
    np.cumsum(counts, axis=0, out=totals[1:])
    return totals[ends] - totals[ends - width]

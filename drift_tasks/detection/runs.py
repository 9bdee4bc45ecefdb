"""Transitions in which old and new cases take turns in runs, as a hidden Markov chain."""

import math

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Floats
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Span

_WIDEST = 50_000


def in_runs(ratios: Floats, mixed: Span, likelihood: float) -> Span | None:
    """From the first new run to the last old one, if runs beat the `likelihood` of independent mixing.

    `ratios` says how much likelier each case is under the new behaviour.
    """
    if not 0 < mixed.size <= _WIDEST:
        return None
    first, last = max(mixed.start - mixed.size, 0), min(mixed.end + mixed.size, len(ratios))
    near = ratios[first:last]
    mean_run, starts = max(
        ((run, _openings(near, 1 / run, 1 / mixed.size)) for run in tuning.MEAN_RUNS),
        key=lambda fit: fit[1].max(),
    )
    if starts.max() + np.log(ratios[last:]).sum() < likelihood:
        return None
    # Seen backwards, the old behaviour is the one that takes over.
    ends = _openings(1 / near[::-1], 1 / mean_run, 1 / mixed.size)
    start, end = first + int(starts.argmax()), last - int(ends.argmax())
    return Span(start, end) if start < end else None


@kernel
def _openings(ratios: Floats, switching: float, settling: float) -> Floats:
    """Per case, the log-likelihood that it opens the first new run: the backward algorithm, rescaled."""
    logs = np.empty(len(ratios))
    old, new, settled, scale = 0.0, 0.0, 1.0, 0.0
    for case in range(len(ratios) - 1, -1, -1):
        after_old = (1 - switching) * old + switching * new + settling * settled
        new = ratios[case] * ((1 - switching) * new + switching * old)
        old, settled = after_old, ratios[case] * settled
        total = old + new + settled
        old, new, settled, scale = old / total, new / total, settled / total, scale + math.log(total)
        logs[case] = math.log(new + 1e-300) + scale
    return logs

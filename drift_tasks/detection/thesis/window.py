"""AdjustWindow, Algorithms 3.2 and 4.2."""

import numpy as np

from drift_tasks.detection.thesis.reference import Reference
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.log.eventlog import Span

_SMALLEST, _LARGEST = 10, 1000
_ENOUGH, _AMPLE = 50, 100
"""How many cases it takes to show a process. With noise, it takes the larger number."""
_AGREEMENT = 0.05
"""Models agree if each rejects at most this much more of its neighbour's cases than of its own."""


def minimum_window(stream: Subject) -> int:
    """The user's window, or 1% of the log: but enough cases to show a process, and few enough to mine."""
    n_cases = len(stream)
    wanted = _AMPLE if stream.noise else max(_ENOUGH, min(_AMPLE, n_cases // 50))
    return stream.settings.window or max(_SMALLEST, min(wanted, n_cases // 4), min(n_cases // 100, _LARGEST))


def reference_from(stream: Subject, start: int) -> Reference:
    """The model of the regime that begins here."""
    n = minimum_window(stream)
    if stream.settings.window or start + 3 * n > len(stream):
        return Reference(stream, Span(start, min(start + n, len(stream))))
    return adjust_window(stream, start, n)


def adjust_window(stream: Subject, start: int, n: int) -> Reference:
    """Double the window until the models of three consecutive windows agree, or agree no better."""
    reference, disagreement = _compare_models(stream, start, n)
    while disagreement > _AGREEMENT and start + 6 * n <= len(stream):
        n *= 2
        wider, wider_disagreement = _compare_models(stream, start, n)
        if wider_disagreement >= disagreement:
            break
        reference, disagreement = wider, wider_disagreement
    return reference


def _compare_models(stream: Subject, start: int, n: int) -> tuple[Reference, float]:
    """The first of three models, and how many more of a neighbour's cases than of its own each rejects."""
    references = [Reference(stream, Span(start + k * n, start + (k + 1) * n)) for k in range(3)]
    span = Span(start, start + 3 * n)
    rejected = np.array([(r.misfits(span) > 0).reshape(3, n).mean(axis=1) for r in references])
    excess = rejected - rejected.diagonal()[:, None]
    # The better pair counts, since a drift may fall into the third window.
    return references[0], float(min(excess[0, 1] + excess[1, 0], excess[1, 2] + excess[2, 1]) / 2)

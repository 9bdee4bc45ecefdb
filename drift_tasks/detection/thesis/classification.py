"""ClassifyDrifts: line 29 of Algorithm 4.1, and Algorithm 5.2."""

from collections.abc import Iterator

import numpy as np

from drift_tasks.detection.thesis.noise import likely_at_most
from drift_tasks.detection.thesis.reference import Reference, Sublog
from drift_tasks.detection.thesis.subject import Selection
from drift_tasks.log.eventlog import Span

_MOST_SUBLOGS = 6
"""In a slow drift, rare paths appear late and vanish early, and each makes a change point of its own."""
_MIMICRY = 0.1
"""The share of noisy cases that may happen to fit the other model."""


def classify_drifts(sublogs: list[Sublog]) -> Iterator[Span]:
    if len(sublogs) > 2:
        sublogs = list(map(_with_central_model, sublogs))
    first = 1
    while first < len(sublogs):
        farthest = min(first + _MOST_SUBLOGS, len(sublogs) - 1)
        gradual = (last for last in range(farthest, first, -1) if _is_gradual(*sublogs[first - 1 : last + 1]))
        last = next(gradual, first)
        yield Span(sublogs[first].span.start, sublogs[last].span.start)
        first = last + 1


def _with_central_model(sublog: Sublog) -> Sublog:
    """The first window of a regime may still hold a straggler of the one before. Its middle does not."""
    span, reference = sublog
    n = reference.window.size
    start = span.start + (span.size - n) // 2
    if start <= reference.window.start:
        return sublog
    reference.stream.budget.earn(span.size)
    return Sublog(span, Reference(reference.stream, Span(start, start + n)))


def _is_gradual(*sublogs: Sublog) -> bool:
    old, *inner, new = sublogs
    return all(_is_mixture(span, old, new) for span, _ in inner)


def _is_mixture(span: Span, old: Sublog, new: Sublog) -> bool:
    """Whether both behaviours occur in these cases, and nothing else does but noise."""
    stream = old.reference.stream
    fits_old, fits_new = old.reference.misfits(span) == 0, new.reference.misfits(span) == 0
    # A model may allow more than its cases showed, so an old case is also known by a path that vanished.
    vanished = old.reference.is_path & old.reference.is_present & ~new.reference.is_present
    is_old = fits_old & (~fits_new | Selection(stream, np.arange(*span)).shows_any(vanished))
    is_new = fits_new & ~fits_old
    # A pure regime may begin and end with stragglers of its neighbours.
    edge = span.size // 4 if span.size > old.reference.window.size else 0
    middle = slice(edge, span.size - edge)
    mimics = likely_at_most(_MIMICRY * stream.noise * (span.size - 2 * edge))
    if min(is_old[middle].sum(), is_new[middle].sum()) <= mimics:
        return False
    unfit_share = max(stream.noise, _unfit_share(old), _unfit_share(new))
    return bool((~fits_old & ~fits_new).sum() <= likely_at_most(unfit_share * span.size))


def _unfit_share(sublog: Sublog) -> float:
    """A model from one window also misses some rare behaviour of its own regime."""
    return float((sublog.reference.misfits(sublog.span) > 0).mean())

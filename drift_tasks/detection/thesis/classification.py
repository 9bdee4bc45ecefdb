"""ClassifyDrifts: line 29 of Algorithm 4.1, and Algorithm 5.2."""

from collections.abc import Iterator

from drift_tasks.detection.thesis.noise import likely_at_most
from drift_tasks.detection.thesis.reference import Sublog
from drift_tasks.eventlog import Span

_MOST_SUBLOGS = 6
"""In a slow drift, rare paths appear late and vanish early, and each makes a change point of its own."""
_MIMICRY = 0.1
"""The share of noisy cases that may happen to fit the other model."""


def classify_drifts(sublogs: list[Sublog]) -> Iterator[Span]:
    first = 1
    while first < len(sublogs):
        farthest = min(first + _MOST_SUBLOGS, len(sublogs) - 1)
        gradual = (last for last in range(farthest, first, -1) if _is_gradual(*sublogs[first - 1 : last + 1]))
        last = next(gradual, first)
        yield Span(sublogs[first].span.start, sublogs[last].span.start)
        first = last + 1


def _is_gradual(*sublogs: Sublog) -> bool:
    """Whether each inner sublog mixes the behaviour of the outer two, and holds nothing else but noise."""
    old, *inner, new = sublogs
    noise = old.reference.stream.noise
    for span, _ in inner:
        fits_old, fits_new = old.reference.misfits(span) == 0, new.reference.misfits(span) == 0
        mimics = likely_at_most(_MIMICRY * noise * span.size)
        if min((fits_old & ~fits_new).sum(), (fits_new & ~fits_old).sum()) <= mimics:
            return False
        r = max(noise, _unfit_share(old), _unfit_share(new))
        if (~fits_old & ~fits_new).sum() > likely_at_most(r * span.size):
            return False
    return True


def _unfit_share(sublog: Sublog) -> float:
    """A model from one window also misses some rare behaviour of its own regime."""
    return float((sublog.reference.misfits(sublog.span) > 0).mean())

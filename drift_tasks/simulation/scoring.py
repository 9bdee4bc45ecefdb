"""F-score, delay and overlap, as in sections 3.3 and 4.3 of the thesis."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import nan
from statistics import fmean
from typing import Protocol


class Region(Protocol):
    """A `Span` or a `Drift`."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


@dataclass(frozen=True)
class Score:
    true_positives: int
    false_positives: int
    false_negatives: int
    delay: float
    """The mean distance between a true drift's start and that of its match. NaN if nothing matched."""
    overlap: float
    """The mean share of a true gradual drift that its match covers, 0 if missed. NaN without any."""

    @property
    def f_score(self) -> float:
        """1 if there was nothing to find and nothing was found."""
        errors = self.false_positives + self.false_negatives
        return 2 * self.true_positives / (2 * self.true_positives + errors) if errors else 1.0


def score_sudden(truth: Sequence[Region], found: Iterable[Region], tolerance: float) -> Score:
    """Section 3.3: a detection counts if it is the first to start within `tolerance` of a true drift."""
    return _score(truth, found, lambda real, detected: abs(real.start - detected.start) <= tolerance)


def score_gradual(truth: Sequence[Region], found: Iterable[Region]) -> Score:
    """Section 4.3: a detection counts if it is the first to touch the region of a true drift."""
    return _score(truth, found, lambda real, detected: _shared(real, detected) >= 0)


def _score(truth: Sequence[Region], found: Iterable[Region], hits: Callable[[Region, Region], bool]) -> Score:
    missed, matches = list(truth), []
    detections = sorted(found, key=lambda region: region.start)
    for detected in detections:
        if candidates := [real for real in missed if hits(real, detected)]:
            real = min(candidates, key=lambda region: abs(region.start - detected.start))
            missed.remove(real)
            matches.append((real, detected))
    delays = [abs(real.start - detected.start) for real, detected in matches]
    covered = sum(
        max(_shared(real, detected), 0) / (real.end - real.start)
        for real, detected in matches
        if real.end > real.start
    )
    n_gradual = sum(real.end > real.start for real in truth)
    return Score(
        len(matches),
        len(detections) - len(matches),
        len(missed),
        fmean(delays) if delays else nan,
        covered / n_gradual if n_gradual else nan,
    )


def _shared(a: Region, b: Region) -> int:
    """How many cases two regions share. Negative if they lie apart."""
    return min(a.end, b.end) - max(a.start, b.start)

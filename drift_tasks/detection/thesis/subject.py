"""One stream's cases, as the detectors see them."""

from collections import Counter
from functools import cached_property

import numpy as np

from drift_tasks.detection.thesis.budget import Budget
from drift_tasks.detection.thesis.model import Trace
from drift_tasks.detection.thesis.noise import counts_above_noise, estimate_noise
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.measures.relations import Relations, relations_of
from drift_tasks.settings import DetectSettings

_IMF_THRESHOLD = 0.1
_NOISE_SAMPLE = 10_000


def spread(positions: Ints, most: int) -> Ints:
    """At most so many of the positions, evenly spaced."""
    return positions[np.linspace(0, len(positions) - 1, min(len(positions), most), dtype=np.int64)]


class Subject:
    def __init__(self, cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> None:
        log = cases.slice(Span(0, len(cases)))
        self.log = log.narrowed(log.used_activities())
        self.settings = settings
        self.finished: Bools = ~log.pending(pending_since)
        self.relations = relations_of(self.log)
        self.budget = Budget()

    def __len__(self) -> int:
        return len(self.log)

    @cached_property
    def noise(self) -> float:
        """The share of noisy cases. Only R-CRIER allows for any."""
        if self.settings.method != "r-crier":
            return 0.0
        if self.settings.noise is not None:
            return self.settings.noise
        return estimate_noise(self.log.take(spread(np.flatnonzero(self.finished), _NOISE_SAMPLE)))

    @property
    def imf_threshold(self) -> float:
        return _IMF_THRESHOLD if self.noise else 0.0

    def trace(self, variant: int) -> Trace:
        return tuple(self.log.variants[variant].tolist())


class Selection:
    """Some cases of a stream, with the relations that they show."""

    def __init__(self, stream: Subject, positions: Ints) -> None:
        self._stream = stream
        self._variants = stream.log.case_variants[positions]
        self._rows = stream.relations.of_variants.take(self._variants)

    @cached_property
    def counts(self) -> Ints:
        """How many of the cases show each relation."""
        return np.bincount(self._rows.values, minlength=len(self._stream.relations.keys))

    @cached_property
    def needed(self) -> Ints:
        """How many must show it for it to be present, rather than noise."""
        stream = self._stream
        return counts_above_noise(stream.relations.keys, self.counts, len(self._variants), stream.noise)

    def shows_any(self, relations: Bools) -> Bools:
        return Relations(self._stream.relations.keys, self._rows).variants_with(relations)

    def clean_traces(self) -> Counter[Trace]:
        """IMf alone turns a few noisy cases into a model that allows too much, and so hides later drifts."""
        is_clean = ~self.shows_any(self.counts < self.needed)
        variants = Counter((self._variants[is_clean] if is_clean.any() else self._variants).tolist())
        return Counter({self._stream.trace(variant): count for variant, count in variants.items()})

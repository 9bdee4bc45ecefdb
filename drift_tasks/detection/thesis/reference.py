"""The model of a reference window, and how the stream's cases conform to it."""

from typing import NamedTuple

import numpy as np

from drift_tasks.detection.thesis.discovery import heuristics_miner, inductive_miner
from drift_tasks.detection.thesis.subject import Selection, Subject
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.measures.relations import endpoints

UNFIT = 1000
"""The misfit of a case that does not fit at all. Misfits are integers, so that their sums are exact."""


class Reference:
    def __init__(self, stream: Subject, window: Span) -> None:
        self.stream, self.window = stream, window
        sample = Selection(stream, np.arange(*window))
        if stream.settings.miner == "heuristics":
            self.model = heuristics_miner(sample.clean_traces(), stream.budget)
        else:
            self.model = inductive_miner(sample.clean_traces(), stream.imf_threshold, stream.budget)
        pairs = zip(*(codes.tolist() for codes in endpoints(stream.relations.keys)), strict=True)
        # For each relation of the stream:
        self.is_path: Bools = np.array([pair in self.model.paths for pair in pairs])
        self.needed = sample.needed
        self.is_present: Bools = sample.counts >= sample.needed
        self._misfits: dict[int, int] = {}

    def misfits(self, span: Span) -> Ints:
        """From 0 to `UNFIT` for each case. Each variant is replayed once."""
        cases = slice(*span)
        # A kind is a variant, and whether the case is finished.
        kinds = 2 * self.stream.log.case_variants[cases].astype(np.int64) + self.stream.finished[cases]
        distinct, indices = np.unique(kinds, return_inverse=True)
        return np.array([self._misfit(kind) for kind in distinct.tolist()], np.int64)[indices]

    def _misfit(self, kind: int) -> int:
        if kind not in self._misfits:
            variant, finished = divmod(kind, 2)
            aligns = self.stream.settings.fitness == "alignment"
            fitness = self.model.alignment_fitness if aligns else self.model.replays
            self._misfits[kind] = round(UNFIT * (1 - fitness(self.stream.trace(variant), bool(finished))))
        return self._misfits[kind]


class Sublog(NamedTuple):
    """The cases between two change points, and their model."""

    span: Span
    reference: Reference

"""Scoring cases against a norm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints, factorize
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import EventLog, Ragged
from drift_tasks.mining.norms import Norm
from drift_tasks.screening.calibrating import surprise
from drift_tasks.screening.likeness import FAR, Bags, Neighbourhood, Terms

NO_STEP = -1


class Oddity(NamedTuple):
    """Per trace, the activity whose count differs most from that in the nearest unflagged prototype."""

    activity: Codes
    """A code of the log, or if the trace lacks the activity, the complement of the norm's code."""
    seen: Codes
    usual: Codes
    """The same as `seen` where nothing differs."""


@dataclass(frozen=True)
class Scorer:
    """A norm, applied to traces over one log's activities."""

    norm: Norm
    activities: tuple[str, ...]
    accepted: tuple[str, ...] = ()

    def scores(self, traces: Ragged, unfinished: Bools) -> Floats:
        """A trace is flagged if its score is above the norm's threshold."""
        norm, bags = self.norm, self._bags(traces)
        novelties = bags.count_of(np.arange(len(self._log_codes)) >= len(norm.activities))
        distances = self._neighbourhood.distances(bags, unfinished)
        scores = self._surprise(novelties, distances)
        has_odd_step = self.odd_steps(traces, unfinished)[1] != NO_STEP
        flagged = np.flatnonzero((scores > norm.threshold) | has_odd_step)
        # Shares cannot rank the cases that lie beyond all held-out ones, so the measures themselves do.
        excess = np.log10(2 + novelties[flagged]) + distances[flagged] / FAR
        scores[flagged] = np.maximum(scores[flagged], norm.threshold) + excess
        return scores

    def scores_of_finished(self, log: EventLog) -> Floats:
        """Per case, of a log in which none goes on."""
        return self.scores(log.variants, np.zeros(len(log.variants), np.bool_))[log.case_variants]

    def odd_steps(self, traces: Ragged, unfinished: Bools) -> Codes:
        """Per trace, of its first unseen step, the activity before it and the event's index.

        The start is the activity -1, and the end the event past the last.
        """
        successors = self.norm.successors
        if not successors:
            return np.full((2, len(traces)), NO_STEP, np.int32)
        edge = len(successors) - 1
        is_odd = np.zeros((edge + 2, edge + 2), np.bool_)
        for code, seen in enumerate(successors):
            is_odd[code, : edge + 1], is_odd[code, list(seen)] = True, False
        # No step to or from `edge + 1` is odd, and an event with the code -1 is passed over.
        codes = np.where((self._codes < edge) & ~self._is_accepted, self._codes, edge + 1)
        codes[self._is_accepted & (self._codes >= len(self.norm.activities))] = -1
        return _odd_steps(traces.values, traces.offsets, codes, unfinished, is_odd)

    def oddities(self, traces: Ragged, unfinished: Bools) -> Oddity:
        bags, near = self._bags(traces), self._neighbourhood
        is_flagged = self._surprise(np.zeros_like(near.penalties), near.penalties) > self.norm.threshold
        # A prototype that would be flagged itself is no example of a normal case, so it is put out of reach.
        near = replace(near, penalties=(near.penalties + 2 * FAR * is_flagged).astype(np.int32))
        usual = near.prototypes.take(near.nearest(bags, unfinished).astype(np.int64))
        found = np.zeros((3, len(traces)), np.int32)
        n_known = len(self.norm.activities)
        _oddities(bags, near.terms(bags), usual, near.terms(usual), unfinished, n_known, found)
        code, count, usual_count = found
        return Oddity(np.where(count > 0, self._log_codes[code], ~code), count, usual_count)

    def _surprise(self, novelties: Ints | Codes, distances: Codes) -> Floats:
        n_cases = self.norm.n_cases
        by_novelty = surprise(novelties, self.norm.novelties, n_cases)
        return by_novelty + surprise(distances, self.norm.distances, n_cases)

    def _bags(self, traces: Ragged) -> Bags:
        if self._is_accepted.any():
            traces = traces.keep(~self._is_accepted[traces.values])
        bags = Bags.of_traces(traces, len(self.activities))
        return bags._replace(activities=self._codes.take(bags.activities))

    @cached_property
    def _codes(self) -> Codes:
        """Of the log's activities. The unknown ones follow the norm's own."""
        code_of = {name: code for code, name in enumerate(self.norm.activities)}
        return np.array([code_of.setdefault(name, len(code_of)) for name in self.activities], np.int32)

    @cached_property
    def _log_codes(self) -> Codes:
        """The inverse of `_codes`."""
        codes = np.zeros(max(len(self.norm.activities), int(self._codes.max(initial=0)) + 1), np.int32)
        codes[self._codes] = np.arange(len(self.activities))
        return codes

    @cached_property
    def _is_accepted(self) -> Bools:
        accepted = set(self.accepted)
        return np.array([name in accepted for name in self.activities], np.bool_)

    @cached_property
    def _neighbourhood(self) -> Neighbourhood:
        norm = self.norm
        penalties = np.array([prototype.penalty for prototype in norm.prototypes], np.int32)
        bags, accepted = Bags.of_prototypes(norm.prototypes), set(self.accepted)
        bags.counts[np.array([name in accepted for name in norm.activities], np.bool_)[bags.activities]] = 0
        return Neighbourhood(bags, penalties, np.array(norm.cases_with), norm.n_cases)


def kinds_of(case_variants: Codes, unfinished: Bools) -> tuple[Ints, Bools, Codes]:
    """The distinct pairs of a variant and whether it is unfinished, and each case's index among them."""
    kinds, index = factorize(2 * case_variants.astype(np.int64) + unfinished)
    return kinds >> 1, kinds % 2 == 1, index


@kernel
def _odd_steps(values: Codes, offsets: Ints, codes: Codes, unfinished: Bools, is_odd: Bools) -> Codes:
    found, edge = np.full((2, len(unfinished)), NO_STEP, np.int32), len(is_odd) - 2
    for row in range(len(unfinished)):
        trace, before, activity = values[offsets[row] : offsets[row + 1]], edge, -1
        for event in range(len(trace)):
            code = codes[trace[event]]
            if code >= 0:
                if is_odd[before, code]:
                    found[0, row], found[1, row] = activity, event
                    break
                before, activity = code, trace[event]
        else:
            if is_odd[before, edge] and not unfinished[row] and before != edge:
                found[0, row], found[1, row] = activity, len(trace)
    return found


@kernel
def _oddities(
    own: Bags,
    own_terms: Terms,
    usual: Bags,
    usual_terms: Terms,
    unfinished: Bools,
    n_known: int,
    found: Codes,
) -> None:
    gaps, counts = np.zeros(n_known), np.zeros((2, n_known), np.int32)
    for row in range(len(unfinished)):
        ours = range(own.offsets[row], own.offsets[row + 1])
        theirs = range(usual.offsets[row], usual.offsets[row + 1])
        for entry in ours:
            if own.activities[entry] < n_known:
                gaps[own.activities[entry]] = own_terms[entry]
                counts[0, own.activities[entry]] = own.counts[entry]
        for entry in theirs:
            gaps[usual.activities[entry]] -= usual_terms[entry]
            counts[1, usual.activities[entry]] = usual.counts[entry]
        widest = 0.0
        for activities, entries in ((own.activities, ours), (usual.activities, theirs)):
            for entry in entries:
                code = activities[entry]
                if code < n_known:
                    gap = gaps[code] if unfinished[row] else abs(gaps[code])
                    if gap > widest:
                        widest, found[0, row], found[1:, row] = gap, code, counts[:, code]
                    gaps[code] = counts[0, code] = counts[1, code] = 0

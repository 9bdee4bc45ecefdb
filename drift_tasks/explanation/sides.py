"""The cases on the two sides of a change, to be compared as the detector compared them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.survey import Survey
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.log.sampling import joined, scattered
from drift_tasks.statistics.comparison import Differences, compare
from drift_tasks.statistics.counts import Sums
from drift_tasks.statistics.evidence import Evidence

MIN_SAMPLE = 50
"""However long cases are, a bound on events leaves this many."""
N_EXAMPLES = 3
_MOSTLY = 0.85
_MARGIN = 0.15
"""At both ends of a side, this share of cases may be touched by a change whose position is inexact."""


@dataclass(frozen=True, eq=False)
class Sides:
    log: EventLog
    """The cases before the change, then those after it."""
    is_after: Bools
    strata: Ints
    calibration: Evidence
    cut_share: float
    """Of the earlier cases, those that would not have finished had they been as young as the later ones."""

    @classmethod
    def read(cls, cases: Cases, before: Sequence[Span], after: Sequence[Span], survey: Survey) -> Sides:
        log = joined(*map(cases.slice, (*before, *after)))
        positions = np.concatenate([np.arange(*span) for span in (*before, *after)])
        is_after = np.arange(len(log)) >= sum(span.size for span in before)
        strata = survey.evidence.strata[positions // survey.timeline.block]
        earlier, later = (
            np.bincount(strata[side] + 1, minlength=strata.max() + 2) for side in (~is_after, is_after)
        )
        # Strata of -1 are left out, so the sides must have another in common.
        if not (earlier * later)[1:].any():
            strata = np.zeros_like(strata)
        log, n_cut = _equally_followed(log, is_after, survey.blocks.last_time)
        return cls(log, is_after, strata, survey.evidence, n_cut / np.count_nonzero(~is_after))

    def weights(self, cases: Bools) -> Ints:
        """How many of these cases each variant has."""
        return np.bincount(self.log.case_variants[cases], minlength=len(self.log.variants))

    def compare(self, count: Callable[[Ints], Ints], dispersion: Floats | float = 1.0) -> Differences:
        """Compare features, which `count` sums over weighted variants."""
        before, after = (
            Sums(np.array([count(w) for w in side], float), side.sum(axis=1, keepdims=True, dtype=float))
            for side in self._weights_by_stratum
        )
        return compare(before, after, dispersion=dispersion)

    @cached_property
    def _weights_by_stratum(self) -> list[Ints]:
        strata = [self.strata == stratum for stratum in range(self.strata.max() + 1)]
        return [
            np.array([self.weights(side & s) for s in strata]) for side in (~self.is_after, self.is_after)
        ]

    def settled_shares(self, count: Callable[[Ints], Ints]) -> tuple[Floats, Floats]:
        """The shares before and after, without the cases that lie close to a change."""
        before, after = (self.weights(_core(cases)) for cases in (~self.is_after, self.is_after))
        return count(before) / max(int(before.sum()), 1), count(after) / max(int(after.sum()), 1)

    def examples(self, variants: Bools) -> tuple[str, ...]:
        """The ids of the first few cases of these variants after the change."""
        found = np.flatnonzero(variants[self.log.case_variants] & self.is_after)[:N_EXAMPLES]
        return tuple(self.log.case_ids[index].as_py() for index in found.tolist())


def significant(differences: Differences) -> Bools:
    bar: float = np.log(max(len(differences.evidence), 1) / tuning.FALSE_LINES)
    return differences.evidence > bar


def mostly_within(parts: Bools, whole: Bools, log: EventLog) -> Bools:
    """For each set of variants in `parts`, whether nearly all of its cases lie in `whole`."""
    return np.asarray(parts @ (log.variant_counts * whole) >= _MOSTLY * (parts @ log.variant_counts))


def _equally_followed(log: EventLog, is_after: Bools, last_time: int | None) -> tuple[EventLog, int]:
    """Cut each earlier case at the age that a later one has reached, so that youth is no difference."""
    if log.event_times is None or log.start_times is None or log.end_times is None or last_time is None:
        return log, 0
    ages = last_time - log.start_times[is_after]
    partners = (scattered(np.arange(len(log))) * len(ages)).astype(np.int64)
    limits = np.where(is_after, last_time, log.start_times + ages[partners])
    n_cut = int(np.count_nonzero(log.end_times > limits))
    if n_cut < tuning.FEWEST_SHOWING:
        return log, 0
    is_seen = log.event_times.values <= np.repeat(limits, log.event_times.lengths)
    variants, case_variants = log.variants.take(log.case_variants).keep(is_seen).factorize()
    return replace(log, variants=variants, case_variants=case_variants, event_times=None), n_cut


def _core(cases: Bools) -> Bools:
    rank, n = np.cumsum(cases), int(cases.sum())
    margin = int(_MARGIN * n)
    return cases & (rank > margin) & (rank <= n - margin)

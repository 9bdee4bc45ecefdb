"""One kind of measures counted per period, ready for any window to be compared."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints, factorize
from drift_tasks.measures.kinds import MISS, Key, Measures, Observations
from drift_tasks.measures.periods import DAY, Periods
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import Differences, Floor, compare
from drift_tasks.statistics.counts import Counts, columns_of
from drift_tasks.statistics.swings import Swings, swings_in

_OUTCOME_BITS = 20
_MOST_MEASURES = 2048
EXPOSURE = 1 << 26
"""A count is hits among so many trials that their number no longer matters, as in Poisson's limit."""
_FEWEST_TELLING = 20


@dataclass(frozen=True, eq=False)
class Trials:
    """One kind's observations, numbered so that those of any set of cases are quickly counted."""

    kind: Measures
    steps: Steps
    seen: Observations
    floor: Floor
    keys: Ints
    """Of the measures that are common enough to be evidence."""
    rows: Ints
    """Per measure, the row of its group's trials in a table whose first rows are the hits."""
    cells: Ints
    """Two per observation: where it counts as a hit, and as a trial."""

    @classmethod
    def of(cls, kind: Measures, steps: Steps, seen: Observations, least_share: float | None = None) -> Trials:
        names, of_trial = factorize(seen.group << _OUTCOME_BITS | seen.outcome - MISS)
        totals = np.bincount(of_trial, minlength=len(names)) * (names % (1 << _OUTCOME_BITS) != 0)
        commonest = np.lexsort((names, -totals))[:_MOST_MEASURES]
        keys = np.sort(names[commonest[totals[commonest] >= tuning.FEWEST_SHOWING]])
        groups, of_key = np.unique(keys >> _OUTCOME_BITS, return_inverse=True)
        # Each half of the table ends with a row for what is too rare.
        rows = np.stack([columns_of(names, keys), columns_of(names >> _OUTCOME_BITS, groups) + len(keys) + 1])
        cells = (rows * steps.periods.n).take(of_trial, axis=1) + steps.period[seen.step]
        demand = kind.demand
        floor = Floor(max(demand.share, least_share or 0), demand.cohens_h, demand.ratio)
        return cls(kind, steps, seen, floor, keys, of_key + len(keys) + 1, cells)

    def key(self, measure: int) -> Key:
        group, outcome = divmod(int(self.keys[measure]), 1 << _OUTCOME_BITS)
        return Key(group, outcome + MISS)

    @cached_property
    def cases(self) -> Ints:
        return self.steps.case[self.seen.step]

    def count(self, cases: Bools | None = None) -> Series:
        cells, n = self.cells if cases is None else self.cells[:, cases[self.cases]], self.steps.periods.n
        sizes = np.bincount(cells.ravel(), minlength=(self.rows.max(initial=0) + 2) * n)
        table = sizes.astype(np.int32).reshape(-1, n)
        hits, trials = table[: len(self.keys)], table[self.rows]
        if (exposure := self.kind.exposure(self.steps)) is not None:
            trials[:] = exposure * EXPOSURE
        return Series(self, cases, Counts(self.keys, hits.T, trials.T))


@dataclass(frozen=True, eq=False)
class Series:
    source: Trials
    cases: Bools | None
    """Those of a segment, or None for all."""
    counts: Counts

    @property
    def periods(self) -> Periods:
        return self.source.steps.periods

    @property
    def floor(self) -> Floor:
        return self.source.floor

    def compare(self, measures: Ints, windows: Ints) -> tuple[Differences, Floats]:
        """Per row of period edges (start, split, end), with the dispersion that its own periods show."""
        swings = self._swings(measures, windows, self._usual_swing)
        found = compare(swings.before, swings.after, self.floor, swings.dispersion)
        # A dispersion from few periods is itself uncertain, which flattens the evidence as in Student's test.
        evidence = swings.freedom / 2 * np.log1p(2 * found.evidence / swings.freedom)
        return found._replace(evidence=evidence), swings.dispersion

    def likelihoods(self, measure: int, windows: Ints) -> Floats:
        """For placing a change: the evidence as if trials were independent, and without a floor."""
        swings = self._swings(np.full(len(windows), measure), windows, 0.0)
        return compare(swings.before, swings.after).evidence

    def _swings(self, measures: Ints, windows: Ints, usual: float) -> Swings:
        return swings_in(self.counts, self.periods.strata, self._has_rhythm, measures, windows, usual)

    @cached_property
    def _has_rhythm(self) -> Bools:
        """Strata cost a measure history, so it gets them only if they differ by more than its periods do."""
        strata, hits, trials = self.periods.strata, self.counts.hits, self.counts.trials
        if self.periods.length < DAY or (trials == EXPOSURE).any():
            return np.ones(hits.shape[1], np.bool_)
        members = (strata == np.arange(strata.max() + 1)[:, None]) * 1.0
        k, n = members @ hits, members @ trials
        explained, total = (
            (k**2 / np.maximum(n, 1)).sum(axis=0),
            (hits**2.0 / np.maximum(trials, 1)).sum(axis=0),
        )
        between = explained - k.sum(axis=0) ** 2 / np.maximum(n.sum(axis=0), 1)
        n_strata, n_periods = np.count_nonzero(n, axis=0), np.count_nonzero(trials, axis=0)
        within = (total - explained) / np.maximum(n_periods - n_strata, 1)
        return np.asarray(between > tuning.RHYTHM_F * within * (n_strata - 1) + 1e-9)

    @cached_property
    def _usual_swing(self) -> float:
        """That of the median measure. One that has been all or nothing so far cannot show its own."""
        hits, trials = self.counts.hits, self.counts.trials
        starts = np.arange(0, max(len(hits) - tuning.LEAST_HISTORY, 1), tuning.USUAL_HISTORY)
        k, n = (np.add.reduceat(table, starts, dtype=float) for table in (hits, trials))
        stretches, measures = np.nonzero(np.minimum(k, n - k) >= _FEWEST_TELLING)
        ends = np.append(starts[1:], len(hits))[stretches]
        swings = self._swings(measures, np.column_stack([starts[stretches], ends, ends]), 0.0)
        return float(np.median(swings.correlation)) if len(measures) else 0.0

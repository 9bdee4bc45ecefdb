"""One kind's observations, arranged so that those of any set of cases are quickly counted per period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import DAY, Bools, Codes, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.measures.kinds import MISS, Key, Measures, Observations
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import Floor
from drift_tasks.statistics.counts import PeriodCounts

EXPOSURE = 1 << 26
"""A count is hits among so many trials that their number no longer matters, as in Poisson's limit."""
_MOST_MEASURES = 2048
_MOST_KIN, _MOST_WITNESSES = 8, 24
_ALL_CASES = np.empty(0, np.bool_)


@dataclass(frozen=True, eq=False)
class Trials:
    kind: Measures
    steps: Steps
    floor: Floor
    least_dispersion: float
    seen: Codes
    """Two rows, each trial's step and outcome, in order of their groups."""
    offsets: Ints
    """Where each group begins in `seen`."""
    measures: Ints
    """Those that are common enough to be evidence, in order. Rows of group, outcome and number of hits."""

    @classmethod
    def of(
        cls,
        kind: Measures,
        steps: Steps,
        seen: Observations,
        batching: float = 1.0,
        floor: Floor | None = None,
    ) -> Trials:
        """`batching` is the dispersion that runs of like cases give. The floor is by default the kind's."""
        grouped, offsets, measures = _by_group(*seen, tuning.FEWEST_SHOWING)
        if len(measures) > _MOST_MEASURES:
            measures = measures[np.sort(np.argsort(-measures[:, 2], kind="stable")[:_MOST_MEASURES])]
        floor = floor or Floor(kind.demand.share, kind.demand.cohens_h, kind.demand.ratio)
        return cls(
            kind, steps, floor, batching if kind.exposure() is None else 1.0, grouped, offsets, measures
        )

    def key(self, measure: int) -> Key:
        return Key(*self.measures[measure, :2].tolist())

    def of_measure(self, measure: int, cases: Bools | None = None) -> tuple[Ints, Bools]:
        """The steps of its trials among these cases, and which of them are hits."""
        group, outcome = self.key(measure)
        steps, outcomes = self.seen[:, self.offsets[group] : self.offsets[group + 1]]
        wanted = slice(None) if cases is None else cases[self.steps.case[steps]]
        return steps[wanted].astype(np.int64), outcomes[wanted] == outcome

    @cached_property
    def subjects(self) -> Ints:
        """A number that the measures of one thing share, as the quartiles of a number do."""
        groups, outcomes, _ = self.measures.T
        things: Ints = groups // self.kind.n_thresholds
        return things if self.kind.outcomes_are_kin else things << 32 | outcomes

    @cached_property
    def kin(self) -> Ints:
        """Per measure: itself and the commonest others of its subject, padded with itself."""
        subjects, selves = self.subjects, np.arange(len(self.measures))[:, None]
        order = np.lexsort((-self.measures[:, 2], subjects))
        firsts, ends = (subjects[order].searchsorted(subjects, side) for side in ("left", "right"))
        places = firsts[:, None] + np.arange(min(int((ends - firsts).max()), _MOST_KIN))
        kin: Ints = np.where(places < ends[:, None], order.take(places, mode="clip"), selves)
        kin[:, -1] = np.where((kin == selves).any(axis=1), kin[:, -1], selves[:, 0])
        return kin

    @cached_property
    def witnesses(self) -> Ints:
        """The measures with the most hits and misses, whose swings show best."""
        hits = self.measures[:, 2]
        doubt: Ints = np.minimum(hits, self.whole.trials.sum(axis=1) - hits)
        return (-doubt).argsort(kind="stable")[:_MOST_WITNESSES]

    @cached_property
    def whole(self) -> PeriodCounts:
        return self.among(_ALL_CASES)

    def among(self, cases: Bools) -> PeriodCounts:
        steps, exposure, n_measures = self.steps, self.kind.exposure(), len(self.measures)
        hits, trials = np.zeros((2, n_measures, steps.periods.n), np.int32)
        tally = PeriodCounts(hits, trials, np.ones(n_measures, np.bool_))
        # Hours of the day, and counts, are always held against their like.
        rhythm_f = tuning.RHYTHM_F if steps.periods.length >= DAY and exposure is None else 0.0
        of_steps = steps.period, steps.case, cases
        _count(self.seen, self.offsets, self.measures, of_steps, steps.periods.strata, rhythm_f, tally)
        if exposure is not None:
            trials[:] = exposure * EXPOSURE
        return tally


@kernel
def _by_group(steps: Ints, groups: Ints, outcomes: Ints, fewest: int) -> tuple[Codes, Ints, Ints]:
    """`Trials.seen`, `offsets` and `measures`, by a counting sort."""
    n_groups, n_outcomes = (groups.max() + 1, outcomes.max() + 1) if len(steps) else (0, 0)
    sizes, seen = np.zeros(n_groups + 1, np.int64), np.empty((2, len(steps)), np.int32)
    for group in groups:
        sizes[group + 1] += 1
    offsets = sizes.cumsum()
    places = offsets.copy()
    for trial, group in enumerate(groups):
        seen[0, places[group]], seen[1, places[group]] = steps[trial], outcomes[trial]
        places[group] += 1
    measures, n_measures = np.empty((min(len(steps) // fewest, n_groups * n_outcomes), 3), np.int64), 0
    totals = np.zeros(n_outcomes - MISS, np.int64)
    for group in range(n_groups):
        if offsets[group + 1] - offsets[group] < fewest:
            continue
        totals[:] = 0
        for trial in range(offsets[group], offsets[group + 1]):
            totals[seen[1, trial] - MISS] += 1
        for outcome in range(n_outcomes):
            if totals[outcome - MISS] >= fewest:
                measures[n_measures, 0], measures[n_measures, 1] = group, outcome
                measures[n_measures, 2], n_measures = totals[outcome - MISS], n_measures + 1
    return seen, offsets, measures[:n_measures]


@kernel
def _count(
    seen: Codes,
    offsets: Ints,
    measures: Ints,
    of_steps: tuple[Ints, Ints, Bools],
    strata: Ints,
    rhythm_f: float,
    tally: PeriodCounts,
) -> None:
    """Fill in the tally. `of_steps` holds each step's period and case, and the wanted cases if not all."""
    (periods, cases, wanted), (hits, trials, has_rhythm) = of_steps, tally
    first, n_strata = 0, int(strata.max()) + 1
    while first < len(measures):
        group, end = measures[first, 0], first
        while end < len(measures) and measures[end, 0] == group:
            end += 1
        # The last place serves for the outcomes beyond it, and for `MISS`.
        measure_of = np.full(measures[end - 1, 1] + 2, -1)
        for measure in range(first, end):
            measure_of[measures[measure, 1]] = measure
        for trial in range(offsets[group], offsets[group + 1]):
            step, measure = seen[0, trial], measure_of[min(seen[1, trial], len(measure_of) - 1)]
            counts = not len(wanted) or wanted[cases[step]]
            trials[first, periods[step]] += counts
            hits[measure, periods[step]] += counts & (measure >= 0)
        for measure in range(first, end):
            for period in range(len(strata)):
                trials[measure, period] = trials[first, period]
            if rhythm_f:
                has_rhythm[measure] = _has_rhythm(hits[measure], trials[measure], strata, n_strata, rhythm_f)
        first = end


@kernel
def _has_rhythm(hits: Codes, trials: Codes, strata: Ints, n_strata: int, least_f: float) -> bool:
    """Strata cost a measure history, so it gets them only if they differ by more than its periods do."""
    sums, total, n_periods = np.zeros((2, n_strata)), 0.0, 0
    for period, stratum in enumerate(strata):
        sums[0, stratum] += hits[period]
        sums[1, stratum] += trials[period]
        total += float(hits[period]) ** 2 / max(trials[period], 1)
        n_periods += trials[period] > 0
    explained, n_seen = 0.0, 0
    for stratum in range(n_strata):
        explained += sums[0, stratum] ** 2 / max(sums[1, stratum], 1)
        n_seen += sums[1, stratum] > 0
    between = explained - sums[0].sum() ** 2 / max(sums[1].sum(), 1)
    within = (total - explained) / max(n_periods - n_seen, 1)
    return bool(between > least_f * within * (n_seen - 1) + 1e-9)

"""One kind of measures counted per period, ready for any window to be compared."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints, factorize
from drift_tasks.measures.kinds import MISS, Key, Measures, Observations
from drift_tasks.measures.periods import DAY, Periods
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import NO_FLOOR, Differences, Floor, compare
from drift_tasks.statistics.counts import Counts, columns_of
from drift_tasks.statistics.precedent import precedents
from drift_tasks.statistics.swings import Swings, dispersions, side_sums

_OUTCOME_BITS = 20
_MOST_MEASURES = 2048
EXPOSURE = 1 << 26
"""A count is hits among so many trials that their number no longer matters, as in Poisson's limit."""
_MOST_KIN = 8
_MOST_WITNESSES, _FEWEST_PAIRS = 24, 8
_CLEAR_SWINGS = 5.0


@dataclass(frozen=True, eq=False)
class Trials:
    """One kind's observations, numbered so that those of any set of cases are quickly counted."""

    kind: Measures
    steps: Steps
    seen: Observations
    floor: Floor
    least_dispersion: float
    keys: Ints
    """Of the measures that are common enough to be evidence."""
    totals: Ints
    rows: Ints
    """Per measure, the row of its group's trials in a table whose first rows are the hits."""
    cells: Ints
    """Two per observation: where it counts as a hit, and as a trial."""

    @classmethod
    def of(
        cls, kind: Measures, steps: Steps, seen: Observations, floor: Floor, batching: float = 1.0
    ) -> Trials:
        """`batching` is the dispersion that runs of like cases give."""
        names, of_trial = factorize(seen.group << _OUTCOME_BITS | seen.outcome - MISS)
        totals = np.bincount(of_trial, minlength=len(names)) * (names % (1 << _OUTCOME_BITS) != 0)
        commonest = np.lexsort((names, -totals))[:_MOST_MEASURES]
        kept = commonest[totals[commonest] >= tuning.FEWEST_SHOWING]
        kept = kept[np.argsort(names[kept])]
        keys = names[kept]
        groups, of_key = np.unique(keys >> _OUTCOME_BITS, return_inverse=True)
        # Each half of the table ends with a row for what is too rare.
        rows = np.stack([columns_of(names, keys), columns_of(names >> _OUTCOME_BITS, groups) + len(keys) + 1])
        cells = (rows * steps.periods.n).take(of_trial, axis=1) + steps.period[seen.step]
        return cls(
            kind,
            steps,
            seen,
            floor,
            batching if kind.exposure(steps) is None else 1.0,
            keys,
            totals[kept],
            of_key + len(keys) + 1,
            cells,
        )

    def key(self, measure: int) -> Key:
        group, outcome = divmod(int(self.keys[measure]), 1 << _OUTCOME_BITS)
        return Key(group, outcome + MISS)

    @cached_property
    def kin(self) -> Ints:
        """Per measure: itself, then the others that tell of the same thing, padded with itself."""
        subjects = [self.kind.subject(self.key(measure)) for measure in range(len(self.keys))]
        members: dict[object, list[int]] = {}
        for measure in np.argsort(-self.totals, kind="stable").tolist():
            members.setdefault(subjects[measure], []).append(measure)
        width = min(max(map(len, members.values()), default=1), _MOST_KIN)
        rows = [
            (
                [measure, *(other for other in members[subject][:width] if other != measure)]
                + [measure] * width
            )[:width]
            for measure, subject in enumerate(subjects)
        ]
        return np.array(rows, np.int64).reshape(-1, width)

    @cached_property
    def cases(self) -> Ints:
        return self.steps.case[self.seen.step]

    @property
    def whole(self) -> Series:
        return Series(self, None, self._all_counts)

    @cached_property
    def _all_counts(self) -> Counts:
        """Kept without its series, since a cycle would keep a staged file mapped after its run."""
        return self.count().counts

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

    def compare(
        self, measures: Ints, windows: Ints, *, is_return: bool = False
    ) -> tuple[Differences, Floats]:
        """Per row of period edges (start, split, end), with the dispersion that its own periods show.

        Measures of one thing swing together, and the search would pick the one that happens to look calm.
        """
        measures, windows = np.ascontiguousarray(measures), np.ascontiguousarray(windows)
        kin, (usual, usual_persistence) = self.source.kin[measures], self._usual_swing(windows[:, 1])
        swings = self._swings(kin.T.ravel(), np.tile(windows, (kin.shape[1], 1)), is_return)
        own, shared = zip(
            *((values[: len(kin)], values.reshape(-1, len(kin)).mean(axis=0)) for values in swings),
            strict=True,
        )
        facts = np.maximum(own, shared)
        if self.cases is not None:
            # A segment shares the queues of all cases, and is too small to show them.
            facts = np.maximum(facts, self.source.whole._swings(measures, windows, is_return))
        correlation, persistence, n_pairs, z = facts
        # A measure that has been all or nothing so far cannot show its own swings.
        trust = n_pairs / (n_pairs + tuning.PRIOR_PERIODS)
        correlation = np.maximum(correlation, trust * correlation + (1 - trust) * usual)
        persistence = np.maximum(persistence, (1 - trust) * usual_persistence)
        # Where swings are faint their persistence is mostly noise.
        demand, clarity = self.source.kind.demand, z**2 / (z**2 + _CLEAR_SWINGS**2)
        persistence = np.minimum(persistence, clarity * persistence + (1 - clarity) * demand.memory)
        spread = partial(dispersions, self.counts.trials.T, measures, windows)
        found, measured = self._compare(measures, windows, self.floor), spread(correlation, persistence)
        spells = demand.spells**2 * found.before
        # The more a queue's days differ, the nearer it is to its capacity, and the longer it remembers.
        jammed = np.minimum(correlation / tuning.JAMMED, 1) * (demand.memory > 0)
        least_memory = demand.memory + jammed * (tuning.MOST_PERSISTENCE - demand.memory)
        memory = np.maximum(persistence, least_memory * ((z > tuning.SWING_Z) | (spells > 0)))
        feared = np.maximum(spread(np.maximum(correlation, spells), memory), self.source.least_dispersion)
        # A dispersion from few periods is itself uncertain, which flattens the evidence as in Student's test.
        freedom = (n_pairs + tuning.PRIOR_PERIODS) * (1 - persistence**2) / (1 + persistence**2)
        freedom = freedom / np.maximum(1 - 1 / measured, 1e-3) ** 2
        flattened = freedom / 2 * np.log1p(2 * found.evidence / measured / freedom)
        evidence = np.minimum(flattened, found.evidence / feared) - demand.tails * np.log(feared)
        hits, trials = self.counts.hits.T, self.counts.trials.T
        earlier = precedents(hits, trials, self.periods.strata, self._has_rhythm, measures, windows)
        return found._replace(evidence=np.maximum(evidence, 0) * (earlier < tuning.PRECEDENT)), feared

    def likelihoods(self, measure: int, windows: Ints) -> Floats:
        """For placing a change: the evidence as if trials were independent, and without a floor."""
        return self._compare(np.full(len(windows), measure), windows, NO_FLOOR).evidence

    def shares_in(self, measure: int, one: tuple[int, int], other: tuple[int, int]) -> tuple[float, float]:
        """In two stretches of periods that need not touch."""
        windows, measures = np.array([[*one, one[1]], [*other, other[1]]]), np.array([measure])
        sums = (
            side_sums(self.counts, self.periods.strata, self._has_rhythm, measures, w[None])[0]
            for w in windows
        )
        found = compare(next(sums), next(sums))
        return float(found.before[0]), float(found.after[0])

    def _compare(self, measures: Ints, windows: Ints, floor: Floor) -> Differences:
        before, after = side_sums(self.counts, self.periods.strata, self._has_rhythm, measures, windows)
        return compare(before, after, floor)

    def _swings(self, measures: Ints, windows: Ints, is_return: bool = False) -> Swings:
        return Swings.around(
            self.counts, self.periods.strata, self.periods.turn, measures, windows, is_return=is_return
        )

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

    def _usual_swing(self, splits: Ints) -> tuple[Floats, Floats]:
        """Before each split, the correlation and persistence of the median measure among the commonest."""
        hits = self.source.totals
        doubt = np.minimum(hits, self.source.whole.counts.trials.sum(axis=0) - hits)
        witnesses = np.argsort(-doubt, kind="stable")[:_MOST_WITNESSES]
        distinct, index = np.unique(splits, return_inverse=True)
        at = np.repeat(distinct, len(witnesses))
        swings = self._swings(np.tile(witnesses, len(distinct)), np.column_stack([at, at, at]))
        is_telling = (swings.n_pairs >= _FEWEST_PAIRS).reshape(len(distinct), -1)
        rows, middles = np.arange(len(distinct)), is_telling.sum(axis=1) // 2
        correlation, persistence = (
            np.sort(np.where(is_telling, values.reshape(is_telling.shape), np.inf))[rows, middles]
            for values in swings[:2]
        )
        return np.nan_to_num(correlation, posinf=0)[index], np.nan_to_num(persistence, posinf=0)[index]

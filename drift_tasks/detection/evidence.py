"""The two-sample test: a Bernoulli log-likelihood ratio per relation, summed over strata of like cases."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from drift_tasks.detection.blocks import running_totals
from drift_tasks.log.arrays import Codes, Floats, Ints
from drift_tasks.log.compiled import kernel

FALSE_ALARMS = 0.005
"""Bonferroni's level for one stream, over all its relations and places."""
_CASES_PER_PLACE = 10
_DEFAULT_SHARE = 0.001
_DEFAULT_COHENS_H = 0.06
"""Passes 0% to 0.1% and 50% to 53%, since the same difference means more the nearer it is to none or all."""


class Floor(NamedTuple):
    """The least change in a relation's share that counts."""

    share: float
    cohens_h: float

    @classmethod
    def of(cls, min_share: float | None) -> Self:
        return cls(_DEFAULT_SHARE, _DEFAULT_COHENS_H) if min_share is None else cls(min_share, 0.0)


class Sample(NamedTuple):
    hits: Floats
    """Strata by relations: the cases that show the relation."""
    cases: Floats
    """Per stratum."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.hits.sum(axis=0) / max(self.cases.sum(), 1)
        return shares


@dataclass(frozen=True, eq=False)
class Evidence:
    """Running totals over the blocks, so that any two stretches are compared in one step per relation."""

    hits: Codes
    """Strata by block edges by relations."""
    cases: Ints
    """Strata by block edges."""
    floor: Floor
    dispersion: Floats
    """Per relation, how many cases are worth one independent case."""
    bars: Floats
    """Per relation, the evidence that confirms a change between the shortest windows."""

    @classmethod
    def of(cls, counts: Codes, sizes: Ints, strata: Ints, floor: Floor) -> Self:
        """Blocks of stratum -1 are left out."""
        n_strata, n_relations = max(int(strata.max()), 0) + 1, counts.shape[1]
        hits = np.zeros((n_strata, len(counts) + 1, n_relations), np.int32)
        cases = np.zeros((n_strata, len(counts) + 1), np.int64)
        for stratum in range(n_strata):
            members = strata == stratum
            hits[stratum] = running_totals(counts, np.arange(n_relations), members)
            np.cumsum(sizes * members, out=cases[stratum, 1:])
        n_tests = max(n_relations, 1) * max(sizes.sum() / _CASES_PER_PLACE, 1)
        bar = math.log(n_tests / FALSE_ALARMS) + 1.5 * (n_strata - 1)  # Each stratum is a degree of freedom.
        return cls(hits, cases, floor, np.ones(n_relations), np.full(n_relations, bar))

    def dispersed(self, dispersion: Floats) -> Self:
        """Cases in runs weigh less, and their windows count as shorter."""
        return replace(self, dispersion=dispersion, bars=self.bars + np.log(dispersion / self.dispersion) / 2)

    def knowing(self, changing: list[int]) -> Self:
        """A relation that is known to change no longer has to be picked out of all the others."""
        bars = self.bars.copy()
        bars[changing] -= 0.7 * math.log(len(bars) / max(len(changing), 1))
        return replace(self, bars=bars)

    def only(self, relations: Ints) -> Self:
        hits = self.hits.take(relations, axis=2)
        return replace(self, hits=hits, dispersion=self.dispersion[relations], bars=self.bars[relations])

    def sample(self, start: int, end: int) -> Sample:
        hits, cases = self.hits[:, end] - self.hits[:, start], self.cases[:, end] - self.cases[:, start]
        return Sample(hits.astype(float), cases.astype(float))

    def between(self, one: Sample, other: Sample) -> Floats:
        """Per relation, the evidence that two samples differ."""
        return log_ratios(one, other, self.floor) / self.dispersion

    def excess(self, one: Sample, other: Sample) -> Floats:
        """Per relation, by how much that evidence passes the bar."""
        return self.between(one, other) - self.bars + _relief(one.cases.sum(), other.cases.sum())

    def margins(self, windows: Ints, least: float, *, rises_only: bool = False) -> Floats:
        """Per row of block edges (start, end, start, end), by how much its best relation passes the bar.

        Margins under `least` are returned as `least`, which spares most of the logarithms.
        """
        margins = np.full(len(windows), least, float)
        test = (self.floor.share, self.floor.cohens_h, rises_only)
        _margins(self.hits, self.cases, windows, self.dispersion, self.bars, test, margins)
        return margins


def log_ratios(one: Sample, other: Sample, floor: Floor) -> Floats:
    ratios = np.zeros(one.hits.shape[1])
    _log_ratios(*one, *other, floor.share, floor.cohens_h, ratios)
    return ratios


@kernel
def _relief(m: float, n: float) -> float:
    """A stream holds fewer long windows than short ones, so their bar is lower."""
    return 0.85 * math.log(max(min(m, n) / _CASES_PER_PLACE, 1.0))


@kernel
def _log_likelihood(hits: float, cases: float) -> float:
    if hits <= 0 or hits >= cases:
        return 0.0
    return hits * math.log(hits / cases) + (cases - hits) * math.log(1 - hits / cases)


@kernel
def _log_ratio(k: float, m: float, j: float, n: float, share: float, cohens_h: float) -> float:
    """Of two shares, `k` in `m` and `j` in `n`, against one. Zero if they are closer than the floor."""
    if m <= 0 or n <= 0 or abs(k / m - j / n) < share:
        return 0.0
    if 2 * abs(math.asin(math.sqrt(k / m)) - math.asin(math.sqrt(j / n))) < cohens_h:
        return 0.0
    return _log_likelihood(k, m) + _log_likelihood(j, n) - _log_likelihood(k + j, m + n)


@kernel
def _log_ratios(
    k: Floats, m: Floats, j: Floats, n: Floats, share: float, cohens_h: float, out: Floats
) -> None:
    for stratum in range(len(m)):
        for relation in range(len(out)):
            out[relation] += _log_ratio(
                k[stratum, relation], m[stratum], j[stratum, relation], n[stratum], share, cohens_h
            )


@kernel
def _margins(
    hits: Codes,
    cases: Ints,
    windows: Ints,
    dispersion: Floats,
    bars: Floats,
    test: tuple[float, float, bool],
    margins: Floats,
) -> None:
    share, cohens_h, rises_only = test
    ratios, promising = np.zeros(len(bars)), np.zeros(len(bars), np.bool_)
    for row in range(len(windows)):
        a, b, c, d = windows[row, 0], windows[row, 1], windows[row, 2], windows[row, 3]
        before = after = 0.0
        for stratum in range(len(cases)):
            before += cases[stratum, b] - cases[stratum, a]
            after += cases[stratum, d] - cases[stratum, c]
        relief, n_promising = _relief(before, after), 0
        for stratum in range(len(cases)):
            m, n = float(cases[stratum, b] - cases[stratum, a]), float(cases[stratum, d] - cases[stratum, c])
            scale, slack = m * n / max(m + n, 1.0) / len(cases), margins[row] - relief
            at_a, at_b, at_c, at_d = hits[stratum, a], hits[stratum, b], hits[stratum, c], hits[stratum, d]
            for f in range(len(bars)):
                k, j = float(at_b[f] - at_a[f]), float(at_d[f] - at_c[f])
                rise = j * m - k * n
                # Pearson's statistic bounds the ratio from above, and needs no logarithm.
                needed = max(bars[f] + slack, 0.0) * dispersion[f] * scale * (k + j) * (m + n - k - j)
                promising[f] = rise * rise > needed
                n_promising += promising[f]
            for f in range(len(bars) if n_promising else 0):
                if promising[f]:
                    k, j = float(at_b[f] - at_a[f]), float(at_d[f] - at_c[f])
                    if j * m > k * n or not rises_only:
                        ratios[f] += _log_ratio(k, m, j, n, share, cohens_h)
        for f in range(len(bars) if n_promising else 0):
            if ratios[f] > 0:
                margins[row] = max(margins[row], ratios[f] / dispersion[f] - bars[f] + relief)
                ratios[f] = 0.0

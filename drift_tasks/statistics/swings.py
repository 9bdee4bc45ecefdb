"""How far a measure swings when nothing has changed, and how much evidence for a change that leaves.

The trials of one period are alike, as in a batch or a queue, and a period is like the one before it. Both
correlations come from the differences between periods that lie one and two turns of the rhythm apart, all
around a change but never across it. So they owe nothing to how the search has cut the series.
"""

import math
from typing import NamedTuple

import numpy as np

from drift_tasks.log.arrays import Codes, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.statistics.counts import PeriodCounts

_PLAIN_STEP, _LEFT_OVER = 2.0, 0.1
_OVERLAP = 2.0
"""Pairs share their periods, so this many are worth one."""
_FEWEST_PAIRS = 8
_CLEAR_SWINGS = 5.0
_ROUNDING = 1e-9

type Edges = tuple[int, int, int]
"""Of a window, in periods: its start, split and end."""


class Swing(NamedTuple):
    correlation: float
    """Between two trials of one period."""
    persistence: float
    """Between two periods."""
    n_pairs: float
    z: float
    """By how many standard deviations the periods differ more than independent trials would."""


class SwingBasis(NamedTuple):
    """All that tells how the measures of a series swing."""

    own: PeriodCounts
    whole: PeriodCounts
    """Of all cases, where `own` is of a segment."""
    is_segment: bool
    strata: Ints
    turn: int
    reach: int
    """The periods before a split that should bear witness, however short its window."""
    kin: Ints
    """Per measure, those that tell of the same thing."""
    witnesses: Ints
    """The measures that show what is usual for their kind."""
    usual: Floats
    """Per split, their median correlation and persistence. NaN until it has been needed."""


class Caution(NamedTuple):
    """The numbers of `tuning`. They are passed in, since a cached kernel would not notice a change there."""

    memory: float
    tails: float
    spells: float
    least_dispersion: float
    prior_periods: float
    most_persistence: float
    jammed: float
    swing_z: float
    precedent: float


class Claims(NamedTuple):
    """Windows in which a measure may have moved. Of rivals, only the one that passes by most is wanted."""

    measures: Ints
    windows: Ints
    before: Floats
    evidence: Floats
    """As if trials were independent."""
    needed: Floats
    rivalry: Ints
    """A number that rivals share."""
    order: Ints
    """The likeliest winners first."""


@kernel
def discounted(claims: Claims, basis: SwingBasis, caution: Caution, is_return: bool) -> Floats:
    """The evidence that is left of each claim, and its dispersion. No evidence for one that is not wanted.

    Each further witness can only widen a swing, so a claim is dropped as soon as it cannot win.
    """
    result, leads = np.zeros((2, len(claims.order))), np.zeros(claims.rivalry.max() + 1)
    reach = 0 if is_return else basis.reach
    for row in claims.order:
        measure, plain, before = claims.measures[row], claims.evidence[row], claims.before[row]
        least = claims.needed[row] + max(leads[claims.rivalry[row]] - _ROUNDING, 0.0)
        if plain / caution.least_dispersion <= least:
            continue
        window = claims.windows[row, 0], claims.windows[row, 1], claims.windows[row, 2]
        trials = basis.own.trials[measure]
        swing = _swing(basis.own.hits[measure], trials, basis.strata, basis.turn, reach, window, caution)
        if _left(plain, before, trials, window, swing, caution)[0] <= least:
            continue
        if _precedent(basis.own, measure, basis.strata, window) >= caution.precedent:
            continue
        swing = _with_kin(swing, basis, measure, reach, window, caution)
        if _left(plain, before, trials, window, swing, caution)[0] <= least:
            continue
        swing = _with_usual(swing, basis, window[1], caution)
        most, feared = _left(plain, before, trials, window, swing, caution)
        flattened = _flattened(plain, trials, window, swing, caution) - caution.tails * math.log(feared)
        evidence = min(most, flattened)
        if evidence > least:
            result[0, row], result[1, row] = evidence, feared
            leads[claims.rivalry[row]] = evidence - claims.needed[row]
    return result


@kernel
def _left(
    evidence: float, before: float, trials: Codes, window: Edges, swing: Swing, caution: Caution
) -> tuple[float, float]:
    """The evidence at the dispersion that is to be feared, and that dispersion."""
    spells = caution.spells**2 * before
    memory = _persistence(swing, caution)
    if swing.z > caution.swing_z or spells > 0:
        # The more a queue's days differ, the nearer it is to its capacity, and the longer it remembers.
        jammed = min(swing.correlation / caution.jammed, 1.0) * (caution.memory > 0)
        memory = max(memory, caution.memory + jammed * (caution.most_persistence - caution.memory))
    feared = max(
        _dispersion(trials, window, max(swing.correlation, spells), memory), caution.least_dispersion
    )
    return evidence / feared - caution.tails * math.log(feared), feared


@kernel
def _flattened(evidence: float, trials: Codes, window: Edges, swing: Swing, caution: Caution) -> float:
    """A dispersion from few periods is itself uncertain, which flattens the evidence as in Student's test."""
    persistence = _persistence(swing, caution)
    measured = _dispersion(trials, window, swing.correlation, persistence)
    freedom = (swing.n_pairs + caution.prior_periods) * (1 - persistence**2) / (1 + persistence**2)
    freedom /= max(1 - 1 / measured, 1e-3) ** 2
    return freedom / 2 * math.log1p(2 * evidence / measured / freedom)


@kernel
def _persistence(swing: Swing, caution: Caution) -> float:
    """Where swings are faint their persistence is mostly noise."""
    clarity = swing.z**2 / (swing.z**2 + _CLEAR_SWINGS**2)
    return min(swing.persistence, clarity * swing.persistence + (1 - clarity) * caution.memory)


@kernel
def _dispersion(trials: Codes, window: Edges, correlation: float, persistence: float) -> float:
    """The variance of the difference between the sides, over what independent trials would give."""
    variance = independent = 0.0
    for side in range(2):
        total = pairs = carried = 0.0
        for period in range(window[side], window[side + 1]):
            n = float(trials[period])
            total, pairs = total + n, pairs + n * (n - 1 + 2 * carried)
            carried = persistence * (carried + n)
        if total:
            variance += (total + correlation * pairs) / total**2
            independent += 1 / total
    return variance / independent if independent else 1.0


@kernel
def _with_kin(
    own: Swing, basis: SwingBasis, measure: int, reach: int, window: Edges, caution: Caution
) -> Swing:
    """Measures of one thing swing together, and the search would pick the one that happens to look calm."""
    (hits, trials, _), strata, turn = basis.own, basis.strata, basis.turn
    total = np.zeros(len(own))
    for other in basis.kin[measure]:
        swing = (
            own
            if other == measure
            else _swing(hits[other], trials[other], strata, turn, reach, window, caution)
        )
        total += np.array(swing)
    widest = np.maximum(np.array(own), total / basis.kin.shape[1])
    if basis.is_segment:
        # A segment shares the queues of all cases, and is too small to show them.
        hits, trials, _ = basis.whole
        swing = _swing(hits[measure], trials[measure], strata, turn, reach, window, caution)
        widest = np.maximum(widest, np.array(swing))
    return Swing(widest[0], widest[1], widest[2], widest[3])


@kernel
def _with_usual(own: Swing, basis: SwingBasis, split: int, caution: Caution) -> Swing:
    """A measure that has been all or nothing so far cannot show its own swings."""
    (hits, trials, _), strata, usual = basis.own, basis.strata, basis.usual[split]
    if math.isnan(usual[0]):
        shown, n, window = np.zeros((2, len(basis.witnesses))), 0, (split, split, split)
        for other in basis.witnesses:
            swing = _swing(hits[other], trials[other], strata, basis.turn, basis.reach, window, caution)
            if swing.n_pairs >= _FEWEST_PAIRS:
                shown[0, n], shown[1, n], n = swing.correlation, swing.persistence, n + 1
        usual[0], usual[1] = _middle(shown[0, :n]), _middle(shown[1, :n])
    trust = own.n_pairs / (own.n_pairs + caution.prior_periods)
    correlation = max(own.correlation, trust * own.correlation + (1 - trust) * usual[0])
    return Swing(correlation, max(own.persistence, (1 - trust) * usual[1]), own.n_pairs, own.z)


@kernel
def _middle(values: Floats) -> float:
    """The upper median of a few, or zero. A sort would take longer to compile than this ever takes to run."""
    middle = 0.0
    for value in values:
        n_lower = 0
        for other in values:
            n_lower += other < value
        if n_lower <= len(values) // 2:
            middle = max(middle, value)
    return middle


@kernel
def _swing(
    hits: Codes, trials: Codes, strata: Ints, turn: int, reach: int, window: Edges, caution: Caution
) -> Swing:
    start, split, end = window
    # What follows a change may be restless itself, so it serves only where history is short.
    low = max(min(start, split - reach), split - 4 * reach, 0) if reach else start
    high = split if split - low >= 4 * turn else min(max(end, low + reach), len(strata))
    series, spanned = (hits, trials, strata), np.zeros(high - low + 1)
    sums = _sum_pairs(series, turn, low, high, (split, end, split), spanned)
    # One earlier step, which accounts for nearly all that the pairs differ by, is a change and no swing.
    if sums[0] > _PLAIN_STEP * sums[4]:
        cut = int(low + np.argmax(np.cumsum(spanned)))
        rest = _sum_pairs(series, turn, low, high, (split, end, cut), spanned)
        sums = rest if rest[0] < _LEFT_OVER * sums[0] and 3 * rest[4] > sums[4] else sums
    excess, weight, products, pair_weight, n_pairs = sums
    if excess <= 0 or weight <= 0:
        return Swing(0.0, 0.0, n_pairs / _OVERLAP, 0.0)
    correlation = min(excess / weight, 1.0)
    persistence = min(max(products, 0.0) / max(correlation * pair_weight, 1e-18), caution.most_persistence)
    return Swing(correlation, persistence, n_pairs / _OVERLAP, excess / math.sqrt(_OVERLAP * 2 * n_pairs))


@kernel
def _sum_pairs(
    series: tuple[Codes, Codes, Ints],
    turn: int,
    low: int,
    high: int,
    cuts: tuple[int, int, int],
    spanned: Floats,
) -> tuple[float, float, float, float, float]:
    """Over the pairs that span no cut. The running total of `spanned` gets the excess across each period."""
    (hits, trials, strata), (split, end, cut) = series, cuts
    excess = weight = products = pair_weight = n_pairs = 0.0
    for lag in (turn, 2 * turn):
        last = last_root = 0.0
        for one in range(low, high - lag):
            other = one + lag
            m, n, both = float(trials[one]), float(trials[other]), hits[one] + hits[other]
            # One branch instead of five, since in a thin stream none of them could be predicted.
            if not ((m > 0) & (n > 0) & (both > 0) & (both < m + n) & (strata[one] == strata[other])):
                continue
            # A change may fall in the period on either side of its split.
            if one <= split <= other + 1 or one <= cut <= other + 1 or one < end <= other:
                continue
            variance = both * (m + n - both) * m * n / ((m + n) ** 2 * (m + n - 1))
            z = (hits[one] - both * m / (m + n)) / np.sqrt(variance)
            root = np.sqrt(2 * m * n / (m + n) - 1)
            excess, weight, n_pairs = excess + z * z - 1, weight + root * root, n_pairs + 1
            products, pair_weight = products + z * last, pair_weight + root * last_root
            spanned[one + 1 - low] += z * z - 1
            spanned[other + 1 - low] -= z * z - 1
            if root:
                last, last_root = z, root
    return excess, weight, products, pair_weight, n_pairs


@kernel
def _precedent(tally: PeriodCounts, measure: int, strata: Ints, window: Edges) -> float:
    """How far the most extreme earlier stretch of the same length went, as a part of the change, if any.

    Monthly batches and rare jams are too few to show in a measure's variance.
    """
    hits, trials, has_rhythm = tally.hits[measure], tally.trials[measure], tally.has_rhythm[measure]
    start, split, end = window
    length = end - split
    if 3 * length + 1 > split - start:
        return -np.inf
    usual = np.zeros((2, strata[start:end].max() + 1))
    for period in range(start, split):
        usual[0, strata[period] * has_rhythm] += hits[period]
        usual[1, strata[period] * has_rhythm] += trials[period]
    excess, seen = np.zeros(end - start + 1), np.zeros(end - start + 1)
    for period in range(start, end):
        stratum, n = strata[period] * has_rhythm, trials[period]
        expected = n * usual[0, stratum] / usual[1, stratum] if usual[1, stratum] else hits[period]
        excess[period - start + 1] = excess[period - start] + hits[period] - expected
        seen[period - start + 1] = seen[period - start] + n
    change, most = (
        (excess[-1] - excess[split - start]) / math.sqrt(max(seen[-1] - seen[split - start], 1)),
        -np.inf,
    )
    # The periods just before the split may belong to the change.
    for first in range(split - start - length - 1 if change else 0):
        z = (excess[first + length] - excess[first]) / math.sqrt(max(seen[first + length] - seen[first], 1))
        most = max(most, z / change)
    return most

"""A step is done more or less often within its usual time. Did its pace change, or the cases that take it?

Each reading is fitted to the trials after the change, with unfinished ones as censored: the old waits
stretched by some factor, the old waits in another share of the cases, or some cases left standing.
"""

from typing import Literal, NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.quantiles import median, quantiles

_STEP, _LOWEST, _N_BINS = 0.1, -120, 440
"""Waits are binned by the logarithm of their seconds, with room to be stretched either way."""
_DISTANCES = np.arange(-_N_BINS, _N_BINS) * _STEP
_KNOTS = (np.arange(24) + 0.5) / 24
_NARROW, _WIDE, _ODD = 0.12, 1.5, 0.03
"""The old waits are blurred a little, and a few of them much, so that no single wait is impossible."""
_STRETCHES = np.unique(np.geomspace(3, 100, 28).round().astype(np.int64))
_LONGEST_UNSEEN = 16
"""In bins, five times as long. Waits that are longer still, and have yet to end, are a step that stopped."""
_FAR = 3
"""A fitted wait is stated only up to this many times the longest that has been seen."""
_PARTS = (0.15, 0.3, 0.5)
_SHARES = np.sin(np.linspace(0.03, np.pi / 2 - 0.03, 31)) ** 2
_SOMETIMES_LAST, _NEARLY_ALL = 0.1, 0.99


class Timed(NamedTuple):
    """The trials on one side of a change."""

    wait: Ints
    """So far, for those still waiting."""
    is_hit: Bools
    is_waiting: Bools
    """Those that are neither went elsewhere."""

    def only(self, wanted: Bools) -> "Timed":
        return Timed(self.wait[wanted], self.is_hit[wanted], self.is_waiting[wanted])

    def binned(self) -> Floats:
        """Hits, those that went elsewhere and those waiting, by bins."""
        bins = np.rint(np.log(self.wait / SECOND + 1) / _STEP).astype(np.int64) - _LOWEST
        fates = np.where(self.is_hit, 0, 1 + self.is_waiting)
        return np.bincount(fates * _N_BINS + bins, minlength=3 * _N_BINS).reshape(3, -1).astype(float)


class Pace(NamedTuple):
    before: float
    after: float
    """The median waits, in seconds."""
    reading: Literal["time", "flow", "open"]
    is_bound: bool = False
    """Whether most have yet to finish, so that `after` is the least that it can be."""
    slowest: tuple[float, float] | None = None
    """The ninth deciles, where nearly all have finished."""


def pace_of(before: Timed, after: Timed, dispersion: float) -> Pace | None:
    """None if too few trials were hits before, or there are none after."""
    old, new = before.binned(), after.binned()
    if old[0].sum() < tuning.FEWEST_SHOWING or not new.any():
        return None
    (done, density), others_done = _blurred(old[0]), _blurred(old[1] + new[1] + old[0] / old[0].sum())[0]
    p, q = _eventual_shares(old, done, others_done)
    hits, waiting = np.flatnonzero(new[0]), np.flatnonzero(new[2])

    def fit(p: Floats | float, q: Floats | float, by: Ints, part: float = 1, others: int = 0) -> Floats:
        def stretched(curve: Floats, bins: Ints, part: float) -> Floats:
            mixed: Floats = part * curve.take(bins - by[:, None], mode="clip") + (1 - part) * curve[bins]
            return mixed

        p, q = np.reshape(p, (-1, 1)), np.reshape(q, (-1, 1))
        gone = p * stretched(done, waiting, part) + q * stretched(others_done, waiting, others)
        taken = np.log(p * stretched(density, hits, part)) @ new[0, hits] + new[1].sum() * np.log(q[:, 0])
        likelihoods: Floats = (taken + np.log(1 - gone) @ new[2, waiting]) / dispersion
        return likelihoods

    has_hits, same = new[0].sum() >= tuning.FEWEST_SHOWING, np.zeros(1, np.int64)
    seen = _STRETCHES[_STRETCHES <= _LONGEST_UNSEEN]
    by = np.concatenate([-_STRETCHES, _STRETCHES if has_hits else seen])
    whole = np.maximum(fit(p, q, by), fit(p, q, by, others=1))
    longest = np.searchsorted(np.cumsum(old[0]), _NEARLY_ALL * old[0].sum())
    some_are_late = new[0, longest + 1 :].sum() >= max(tuning.FEWEST_SHOWING, _ODD * new.sum())
    partly = np.append(-seen, _STRETCHES if some_are_late else seen)
    slower = max(whole.max(), *(fit(p, q, partly, part).max() for part in _PARTS))
    rerouted = max(fit(p, q, same)[0], fit((p + q) * _SHARES, (p + q) * (1 - _SHARES), same).max())
    stalled = max(fit((1 - q) * _SHARES, q, same).max(), fit(p * _SHARES, q * _SHARES, same).max())
    # Where cases often end here, more that do so are no wait.
    rival = max(rerouted, stalled) if 1 - p - q > _SOMETIMES_LAST else rerouted
    reading: Literal["time", "flow", "open"] = "time" if slower > rival + tuning.SETTLED_QUESTION else "open"
    # While a good many still get through, the others may only be slow.
    overdue = longest + (_LONGEST_UNSEEN if new[0].sum() > tuning.COME_OR_GONE * new[2].sum() else 1)
    are_stuck = new[2, overdue:].sum() >= max((1 - p - q + _ODD) * new.sum(), 2 * tuning.FEWEST_SHOWING)
    if max(rerouted, stalled if are_stuck else -np.inf) > slower + tuning.SETTLED_QUESTION:
        reading = "flow"
    usual, slowest = quantiles(before.wait[before.is_hit] / SECOND, [0.5, 0.9])
    # Where nearly all have finished, the waits speak for themselves.
    if has_hits and new[0].sum() >= 0.9 * p * new.sum():
        later, later_slowest = quantiles(after.wait[after.is_hit] / SECOND, [0.5, 0.9])
        return Pace(usual, later, reading, slowest=(slowest, later_slowest))
    # Waits that have yet to end fit any great stretch, so the least one that fits is stated.
    stretch = min(by[whole >= whole.max() - 0.5], key=abs)
    fitted, seen_so_far = (usual + 1) * float(np.exp(_STEP * stretch)), float(after.wait.max()) / SECOND
    if fitted > _FAR * seen_so_far and after.is_waiting.any():
        return Pace(usual, median(after.wait[after.is_hit | after.is_waiting]) / SECOND, reading, True)
    return Pace(usual, fitted, reading)


def _eventual_shares(trials: Floats, done: Floats, others_done: Floats) -> tuple[float, float]:
    """Of the hits and of those that go elsewhere, once all have had time. Each fate gets half a trial."""
    survives, left = np.stack([1 - done, 1 - others_done, np.ones(_N_BINS)]), trials.sum(axis=1) * [1, 1, 0]
    shares = np.full(3, 1 / 3)
    for _ in range(8):
        shares = (left + shares * (survives @ (trials[2] / (shares @ survives))) + 0.5) / (trials.sum() + 1.5)
    return float(shares[0]), float(shares[1])


def _blurred(waits: Floats) -> tuple[Floats, Floats]:
    """Their distribution function and density."""
    knots = waits.cumsum().searchsorted(_KNOTS * waits.sum())
    width = max(_NARROW, float(knots.std()) * _STEP * waits.sum() ** -0.4)
    blur = (1 + (1 - _ODD) * np.tanh(_DISTANCES / (2 * width)) + _ODD * np.tanh(_DISTANCES / (2 * _WIDE))) / 2
    done = blur[_N_BINS - knots[:, None] + np.arange(_N_BINS)].mean(axis=0)
    return done, np.gradient(done, _STEP) + 1e-9

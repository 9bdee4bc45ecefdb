"""A step is done more or less often within its usual time. Did its pace change, or the cases that take it?

Each answer is fitted to the trials after the change, with unfinished ones as censored: the old waits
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
_SLIGHT_STRETCHES = _STRETCHES[_STRETCHES <= _LONGEST_UNSEEN]
_FAR = 3
"""A fitted wait is stated only up to this many times the longest that has been seen."""
_PARTS = (0.15, 0.3, 0.5)
_SHARES = np.sin(np.linspace(0.03, np.pi / 2 - 0.03, 31)) ** 2
_SOMETIMES_LAST, _NEARLY_ALL = 0.1, 0.99
_HIT, _ELSEWHERE, _WAITING = range(3)

Verdict = Literal["time", "flow", "open"]
"""Whether the pace changed, or the cases that take the step, or it is too early to say."""


class Timed(NamedTuple):
    """The trials on one side of a change."""

    wait: Ints
    """So far, for those still waiting."""
    is_hit: Bools
    is_waiting: Bools
    """Those that are neither went elsewhere."""

    def only(self, wanted: Bools) -> Timed:
        return Timed(self.wait[wanted], self.is_hit[wanted], self.is_waiting[wanted])

    def binned(self) -> Floats:
        """Hits, those that went elsewhere and those waiting, by bins."""
        bins = np.rint(np.log(self.wait / SECOND + 1) / _STEP).astype(np.int64) - _LOWEST
        fates = np.where(self.is_hit, _HIT, _ELSEWHERE + self.is_waiting)
        return np.bincount(fates * _N_BINS + bins, minlength=3 * _N_BINS).reshape(3, -1).astype(float)


class Pace(NamedTuple):
    before: float
    after: float
    """The median waits, in seconds."""
    verdict: Verdict
    is_bound: bool = False
    """Whether most have yet to finish, so that `after` is the least that it can be."""
    slowest: tuple[float, float] | None = None
    """The ninth deciles, where nearly all have finished."""


class _Fit:
    """The log-likelihoods of the trials after a change, by the waits and shares of those before it."""

    def __init__(self, old: Floats, new: Floats, dispersion: float) -> None:
        self._new, self._dispersion = new, dispersion
        self._hits, self._waiting = new[_HIT].nonzero()[0], new[_WAITING].nonzero()[0]
        self._done = _blurred(old[_HIT])
        self._density = np.gradient(self._done, _STEP) + 1e-9
        self._others_done = _blurred(old[_ELSEWHERE] + new[_ELSEWHERE] + old[_HIT] / old[_HIT].sum())
        self.p, self.q = _eventual_shares(old, self._done, self._others_done)

    def stretched(self, by: Ints, part: float = 1.0, *, others_too: bool = False) -> Floats:
        """Had this part of the old waits moved by each of these numbers of bins."""

        def moved(curve: Floats, bins: Ints) -> Floats:
            mixed: Floats = part * curve.take(bins - by[:, None], mode="clip") + (1 - part) * curve[bins]
            return mixed

        others = moved(self._others_done, self._waiting) if others_too else self._others_done[self._waiting]
        gone = self.p * moved(self._done, self._waiting) + self.q * others
        return self._total(self.p * moved(self._density, self._hits), self.q, gone)

    def shared(self, p: Floats, q: Floats) -> float:
        """At the old waits, with the best of these shares of hits and of those that go elsewhere."""
        gone = p[:, None] * self._done[self._waiting] + q[:, None] * self._others_done[self._waiting]
        return float(self._total(p[:, None] * self._density[self._hits], q, gone).max())

    def _total(self, densities: Floats, q: Floats | float, gone: Floats) -> Floats:
        new = self._new
        taken = np.log(densities) @ new[_HIT, self._hits] + new[_ELSEWHERE].sum() * np.log(q)
        likelihoods: Floats = (taken + np.log(1 - gone) @ new[_WAITING, self._waiting]) / self._dispersion
        return likelihoods


def pace_of(before: Timed, after: Timed, dispersion: float) -> Pace | None:
    """None if too few trials were hits before, or there are none after."""
    old, new = before.binned(), after.binned()
    if old[_HIT].sum() < tuning.FEWEST_SHOWING or not new.any():
        return None
    fit, has_hits = _Fit(old, new, dispersion), new[_HIT].sum() >= tuning.FEWEST_SHOWING
    by = np.concatenate([-_STRETCHES, _STRETCHES if has_hits else _SLIGHT_STRETCHES])
    likelihoods = np.maximum(fit.stretched(by), fit.stretched(by, others_too=True))
    verdict = _verdict(fit, old, new, float(likelihoods.max()))
    usual, slowest = quantiles(before.wait[before.is_hit] / SECOND, [0.5, 0.9])
    # Where nearly all have finished, the waits speak for themselves.
    if has_hits and new[_HIT].sum() >= 0.9 * fit.p * new.sum():
        later, later_slowest = quantiles(after.wait[after.is_hit] / SECOND, [0.5, 0.9])
        return Pace(usual, later, verdict, slowest=(slowest, later_slowest))
    # Waits that have yet to end fit any great stretch, so the least one that fits is stated.
    stretch = min(by[likelihoods >= likelihoods.max() - 0.5], key=abs)
    fitted, seen_so_far = (usual + 1) * float(np.exp(_STEP * stretch)), float(after.wait.max()) / SECOND
    if fitted > _FAR * seen_so_far and after.is_waiting.any():
        return Pace(usual, median(after.wait[after.is_hit | after.is_waiting]) / SECOND, verdict, True)
    return Pace(usual, fitted, verdict)


def _verdict(fit: _Fit, old: Floats, new: Floats, all_stretched: float) -> Verdict:
    p, q = fit.p, fit.q
    longest = old[_HIT].cumsum().searchsorted(_NEARLY_ALL * old[_HIT].sum())
    some_are_late = new[_HIT, longest + 1 :].sum() >= max(tuning.FEWEST_SHOWING, _ODD * new.sum())
    by = np.concatenate([-_SLIGHT_STRETCHES, _STRETCHES if some_are_late else _SLIGHT_STRETCHES])
    slower = max(all_stretched, *(fit.stretched(by, part).max() for part in _PARTS))
    rerouted = fit.shared(np.append(p, (p + q) * _SHARES), np.append(q, (p + q) * (1 - _SHARES)))
    stalled = max(
        fit.shared((1 - q) * _SHARES, np.full_like(_SHARES, q)), fit.shared(p * _SHARES, q * _SHARES)
    )
    # While a good many still get through, the others may only be slow.
    overdue = longest + (
        _LONGEST_UNSEEN if new[_HIT].sum() > tuning.COME_OR_GONE * new[_WAITING].sum() else 1
    )
    are_stuck = new[_WAITING, overdue:].sum() >= max(
        (1 - p - q + _ODD) * new.sum(), 2 * tuning.FEWEST_SHOWING
    )
    if max(rerouted, stalled if are_stuck else -np.inf) > slower + tuning.SETTLED_QUESTION:
        return "flow"
    # Where cases often end here, more that do so are no wait.
    rival = max(rerouted, stalled) if 1 - p - q > _SOMETIMES_LAST else rerouted
    return "time" if slower > rival + tuning.SETTLED_QUESTION else "open"


def _eventual_shares(trials: Floats, done: Floats, others_done: Floats) -> tuple[float, float]:
    """Of the hits and of those that go elsewhere, once all have had time. Each fate gets half a trial."""
    survives, left = np.stack([1 - done, 1 - others_done, np.ones(_N_BINS)]), trials.sum(axis=1) * [1, 1, 0]
    shares = np.full(3, 1 / 3)
    for _ in range(8):
        shares = (left + shares * (survives @ (trials[_WAITING] / (shares @ survives))) + 0.5) / (
            trials.sum() + 1.5
        )
    return float(shares[0]), float(shares[1])


def _blurred(waits: Floats) -> Floats:
    """Their distribution function."""
    knots = waits.cumsum().searchsorted(_KNOTS * waits.sum())
    width = max(_NARROW, float(knots.std()) * _STEP * waits.sum() ** -0.4)
    blur = (1 + (1 - _ODD) * np.tanh(_DISTANCES / (2 * width)) + _ODD * np.tanh(_DISTANCES / (2 * _WIDE))) / 2
    done: Floats = blur[_N_BINS - knots[:, None] + np.arange(_N_BINS)].mean(axis=0)
    return done

"""Position and shape: a step, or a stretch in which old and new cases mix, by their likelihoods."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.marks import N_GRADES
from drift_tasks.detection.runs import in_runs
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.log.eventlog import Span

_LEVELS = np.sin(np.linspace(0, np.pi / 2, 41)) ** 2
"""Shares of new cases, finest near none and all."""
_PROGRESS = (np.arange(128) + 0.5) / 128
_CURVES = (  # The share of new cases through a transition, and how common each curve is taken to be.
    (_PROGRESS, 0.55),
    (np.array([(1 + math.erf((5 * done - 2) / math.sqrt(2))) / 2 for done in _PROGRESS]), 0.08),
    (1 - np.exp(-6.9 * _PROGRESS), 0.06),
    (np.expm1(3 * _PROGRESS) / np.expm1(3), 0.06),
    *((np.full(len(_PROGRESS), share), 0.03) for share in (0.2, 0.35, 0.65, 0.8)),
    (np.full(len(_PROGRESS), 0.5), 0.13),
)
_CURVE_LEVELS = np.array([np.abs(curve[:, None] - _LEVELS).argmin(axis=1) for curve, _ in _CURVES])
_IMPOSSIBLE = -1e15
_PRIORS = np.array([prior for _, prior in _CURVES])
_HOPELESS = -2.0
"""A gradual change is not fitted more closely once its log Bayes factor against a step is below this."""
_CANDIDATES = 24


@dataclass(frozen=True, eq=False)
class Odds:
    """How much likelier each case of a zone is under the new behaviour than under the old."""

    kinds: Ints
    """Per case: its stratum and grade."""
    ratios: Floats
    """Per kind."""
    dispersion: float
    all_old: float
    """The log-likelihood of the zone under the old behaviour."""

    @classmethod
    def learned(cls, kinds: Ints, transition: Span, dispersion: float) -> Self:
        """From the cases on either side of a transition."""
        n_kinds = (int(kinds.max()) // N_GRADES + 1) * N_GRADES
        sides = (
            np.bincount(side, minlength=n_kinds).reshape(-1, N_GRADES)
            for side in (kinds[: transition.start], kinds[transition.end :])
        )
        seen = np.bincount(kinds, minlength=n_kinds).reshape(-1, N_GRADES)
        both = np.sqrt(seen + 1e-9) / np.sqrt(seen + 1e-9).sum(axis=1, keepdims=True)
        old, new = ((side + both) / (side.sum(axis=1, keepdims=True) + 1) for side in sides)
        all_old = (np.bincount(kinds, minlength=n_kinds) * np.log(old.ravel())).sum() / dispersion
        return cls(kinds, (new / old).ravel(), dispersion, float(all_old))

    @cached_property
    def steps(self) -> Floats:
        """The log-likelihood of a step before each case, and after the last."""
        logs: Floats = np.log(self.ratios)[self.kinds] / self.dispersion
        return np.append(np.cumsum(logs[::-1])[::-1], 0.0)

    def step(self) -> int:
        """The posterior median, which is the least far off on average."""
        return _median(np.exp(self.steps - self.steps.max()))

    def mixtures(self, cells: Ints, n_cells: int, cases: slice) -> Floats:
        """Cells by `_LEVELS`: the log-likelihood of each cell's cases at that share of new ones."""
        n_kinds = len(self.ratios)
        counts = np.bincount(cells * n_kinds + self.kinds[cases], minlength=n_cells * n_kinds)
        logs = np.log(1 - _LEVELS + _LEVELS * self.ratios[:, None]) / self.dispersion
        likelihoods: Floats = np.einsum("ck,kl->cl", counts.reshape(n_cells, n_kinds), logs)
        return likelihoods

    def transitions(self, starts: Ints, ends: Ints) -> Floats:
        """Starts by ends: the log-likelihood of a transition between them, averaged over the curves."""
        even = np.linspace(starts[0], ends[-1], _CANDIDATES).astype(np.int64)
        edges = np.unique(np.concatenate([starts, ends, even]))
        cells = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        mixtures = self.mixtures(cells, len(edges) - 1, slice(edges[0], edges[-1]))
        fits = np.full((len(starts), len(ends), len(_CURVES)), _IMPOSSIBLE)
        firsts, lasts = np.searchsorted(edges, starts), np.searchsorted(edges, ends)
        _fit_curves(mixtures, edges, firsts, lasts, _CURVE_LEVELS, tuning.NARROWEST_TRANSITION, fits)
        best = fits.max(axis=2)
        averaged = (np.exp(fits - best[..., None]) * _PRIORS).sum(axis=2)
        likelihoods: Floats = best + np.log(averaged) + self.steps[ends]
        return likelihoods


def locate(kinds: Ints, guess: Span, dispersion: float, times: Ints | None) -> Span:
    """The transition within a zone of cases. It is empty for a sudden change."""
    # The guess may miss the tails of a transition, so the first odds come from further out.
    odds = Odds.learned(kinds, Span(guess.start * 2 // 3, (2 * guess.end + len(kinds)) // 3), dispersion)
    sudden = Odds.learned(kinds, Span(odds.step(), odds.step()), dispersion)
    step = Span(sudden.step(), sudden.step())
    mixed, support = _mixed_stretch(odds)
    if support < _log_total(odds.steps) + _HOPELESS:
        return step
    odds = Odds.learned(kinds, mixed, dispersion)
    mixed, support = _mixed_stretch(odds)
    if mixed.size <= 0 or support + odds.all_old < _log_total(sudden.steps) + sudden.all_old:
        return step
    likelihood = float(odds.transitions(np.array([mixed.start]), np.array([mixed.end]))[0, 0])
    if times is not None and _is_one_moment(odds, mixed, likelihood, times):
        return step
    return in_runs(odds.ratios[kinds] ** (1 / dispersion), mixed, likelihood) or mixed


def _mixed_stretch(odds: Odds) -> tuple[Span, float]:
    """The likeliest gradual transition, and the log-likelihood of there being one."""
    step, n_cases = odds.step(), len(odds.kinds)
    if not 0 < step < n_cases or n_cases < tuning.NARROWEST_TRANSITION:
        return Span(step, step), -np.inf
    starts, ends = step - _reaches(step)[::-1], step + _reaches(n_cases - step)
    # Both models pay for their position; only the gradual one pays for a width.
    widths = np.maximum(ends - starts[:, None], tuning.NARROWEST_TRANSITION)
    weights = np.log(np.gradient(starts)[:, None] * np.gradient(ends) / widths / np.log(n_cases))
    posterior = odds.transitions(starts, ends) + weights
    support = _log_total(posterior)
    if support < _log_total(odds.steps) + _HOPELESS:
        return Span(step, step), support
    starts, ends = _plausible(starts, posterior.max(axis=1)), _plausible(ends, posterior.max(axis=0))
    posterior = odds.transitions(starts, ends) - np.log(
        np.maximum(ends - starts[:, None], tuning.NARROWEST_TRANSITION)
    )
    mass = np.exp(posterior - posterior.max())
    return Span(int(starts[_median(mass.sum(axis=1))]), int(ends[_median(mass.sum(axis=0))])), support


def _reaches(room: int) -> Ints:
    return np.unique(np.append(0, np.geomspace(min(4, room), room, _CANDIDATES).round().astype(np.int64)))


def _plausible(candidates: Ints, likelihoods: Floats) -> Ints:
    """An even, finer grid over the candidates that are in the running."""
    running = np.flatnonzero(likelihoods > likelihoods.max() - 6)
    first, last = candidates[max(running[0] - 1, 0)], candidates[min(running[-1] + 1, len(candidates) - 1)]
    return np.unique(np.linspace(first, last, _CANDIDATES).astype(np.int64))


def _is_one_moment(odds: Odds, mixed: Span, gradual: float, times: Ints) -> bool:
    """Whether a change at one moment, met by the cases then in flight, explains the mixing as well."""
    starts, ends = times
    inside = slice(*mixed)
    if 0 < starts[mixed.end - 1] - starts[mixed.start] < np.median(ends[inside] - starts[inside]) / 2:
        return True
    around = np.linspace(mixed.start + mixed.size / 2, mixed.end + mixed.size, 13).astype(np.int64)
    for moment in starts[np.minimum(around, len(starts) - 1)]:
        ahead = np.clip((ends - moment) / np.maximum(ends - starts, 1), 0, 1)
        ahead[starts >= moment] = 1
        if not ((ahead > 0) & (ahead < 1))[inside].mean() > 0.1:
            continue
        # Cases that ended before it are old and later ones new. The others go by how much lay ahead of them.
        cells = np.where(ahead == 1, 7, np.ceil(6 * ahead)).astype(np.int64)
        mixtures = odds.mixtures(cells, 8, slice(None))
        if mixtures[1:-1].max(axis=1).sum() + mixtures[-1, -1] >= gradual:
            return True
    return False


def _median(mass: Floats) -> int:
    totals = np.cumsum(mass)
    return int(np.searchsorted(totals, totals[-1] / 2))


def _log_total(logs: Floats) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).sum()))


@kernel
def _fit_curves(
    mixtures: Floats, edges: Ints, firsts: Ints, lasts: Ints, curves: Ints, narrowest: int, fits: Floats
) -> None:
    for i in range(len(firsts)):
        for j in range(len(lasts)):
            start, width = edges[firsts[i]], edges[lasts[j]] - edges[firsts[i]]
            if width < narrowest:
                continue
            for curve in range(len(curves)):
                fits[i, j, curve] = 0.0
            for cell in range(firsts[i], lasts[j]):
                progress = int(((edges[cell] + edges[cell + 1]) / 2 - start) / width * curves.shape[1])
                for curve in range(len(curves)):
                    fits[i, j, curve] += mixtures[cell, curves[curve, progress]]

"""How long cases wait for their next step, and for their last. An unfinished wait is a miss once old."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.measures.formats import duration, rounded
from drift_tasks.measures.kinds import MISS, Key, Measures, Moved, Observations, Perspective, Reading
from drift_tasks.measures.levels import quantiles_by
from drift_tasks.measures.pace import Pace, Timed, pace_of
from drift_tasks.measures.periods import DAY, SECOND
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

STARTED = "+start"
"""Ends the name of an activity's start, where the log has lifecycle pairs."""
_HORIZONS = (0.25, 0.5, 0.75, 0.95)
_CLOSING = 0.7
"""An activity closes a case if nothing follows it this often."""
_FEWEST_PERIODS = 3


@dataclass(frozen=True, eq=False)
class Waits(Measures):
    """Of the cases that reached a step long enough ago, those that went on to another within a horizon."""

    perspective: ClassVar[Perspective] = "time"
    demand: ClassVar = tuning.WAITS
    horizons: Ints
    """Activities by horizons. Those of -1 are not used."""

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        done = steps.counts & ~steps.is_start & (steps.following != EDGE)
        return cls(_horizons(steps.activity[done], steps.wait[done], len(steps.log.activities), steps))

    def observe(self, steps: Steps) -> Observations:
        steps_of = np.flatnonzero(steps.counts & ~steps.is_start)
        return _within(
            steps,
            steps_of,
            steps.activity[steps_of],
            steps.wait[steps_of],
            steps.following[steps_of],
            self.horizons,
        )

    def activities(self, key: Key) -> tuple[int, ...]:
        return key.group // len(_HORIZONS), key.outcome

    def label(self, key: Key, steps: Steps) -> str:
        a, b = map(steps.name, self.activities(key))
        return f"Time from “{a}” to “{b}”"

    def subject(self, key: Key) -> object:
        return self.activities(key)

    def describe(self, moved: Moved) -> Reading | None:
        a, b = self.activities(moved.key)
        times, timed = _timed(moved.steps, a, b)
        pace = _pace(times, timed, moved)
        if pace is None or not _is_shift(pace, moved):
            return None
        name, (start, split, _), points = (
            str(moved.steps.name(b)),
            moved.window,
            _points(times, timed, pace, moved),
        )
        if moved.steps.name(a) == name + STARTED:
            sentence = f"The work on “{name}” {moved_from(*pace[:2])}."
            return Reading("service", *pace[:2], "seconds", sentence, name, points=points)
        taken = moved.steps.within(start, split) & (moved.steps.following == b)
        here = np.count_nonzero(taken & (moved.steps.activity == a))
        after = "" if 2 * here > np.count_nonzero(taken) else f" after “{moved.steps.name(a)}”"
        name = name.removesuffix(STARTED)
        cost = _cost((pace.after - pace.before) * here / moved.steps.coverage * 30 * DAY / (split - start))
        sentence = f"The wait for “{name}”{after} {moved_from(*pace[:2])}{cost}."
        return Reading("wait", *pace[:2], "seconds", sentence, name, points=points)


@dataclass(frozen=True, eq=False)
class Durations(Measures):
    """Of the cases that started long enough ago, those that closed within a horizon."""

    perspective: ClassVar[Perspective] = "time"
    demand: ClassVar = tuning.WAITS
    closes: Bools
    """Per activity."""
    horizons: Ints
    true_starts_from: int

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        n, old = len(steps.log.activities), ~steps.is_start & (steps.time <= np.median(steps.time))
        n_last = np.bincount(steps.activity[old & (steps.following == EDGE)], minlength=n)
        closes = n_last > _CLOSING * np.bincount(steps.activity[old], minlength=n)
        lasted = (timed := _lasted(steps, closes)).wait[timed.is_hit]
        return cls(closes, _horizons(np.zeros_like(lasted), lasted, 1, steps), steps.true_starts_from)

    def observe(self, steps: Steps) -> Observations:
        timed, starts = _lasted(steps, self.closes), np.flatnonzero(steps.is_start)
        fair = steps.counts[starts] & (steps.time[starts] >= self.true_starts_from)
        outcomes = np.where(timed.is_hit[fair], 0, MISS)
        return _within(
            steps, starts[fair], np.zeros_like(outcomes), timed.wait[fair], outcomes, self.horizons
        )

    def label(self, key: Key, steps: Steps) -> str:
        return "Duration of a case"

    def subject(self, key: Key) -> object:
        return 0

    def describe(self, moved: Moved) -> Reading | None:
        times, timed = moved.steps.time[moved.steps.is_start], _lasted(moved.steps, self.closes)
        pace = _pace(times, timed, moved)
        if pace is None or not _is_shift(pace, moved, tuning.LEAST_DURATION_STRETCH):
            return None
        sentence = f"The duration of a case {moved_from(*pace[:2])}."
        return Reading("duration", *pace[:2], "seconds", sentence, points=_points(times, timed, pace, moved))


def pace_between(moved: Moved, a: int, b: int) -> Pace | None:
    return _pace(*_timed(moved.steps, a, b), moved)


def _timed(steps: Steps, a: int, b: int) -> tuple[Ints, Timed]:
    visits = np.flatnonzero(steps.counts & (steps.activity == a))
    following = steps.following[visits]
    return steps.time[visits], Timed(steps.wait[visits], following == b, following == EDGE)


def _pace(times: Ints, timed: Timed, moved: Moved) -> Pace | None:
    """A few days are held against the same days of earlier weeks, since office hours shape the waits."""
    periods, (start, split, end) = moved.steps.periods, moved.window
    before, after = (times >= start) & (times < split), (times >= split) & (times < end)
    strata = periods.strata[np.maximum(periods.index(times), 0)]
    before &= np.isin(strata, strata[after])
    return pace_of(timed.only(before), timed.only(after), moved.dispersion)


def _is_shift(pace: Pace, moved: Moved, least: float = tuning.LEAST_STRETCH) -> bool:
    if moved.window.end - moved.window.split < _FEWEST_PERIODS * moved.steps.periods.length:
        return False
    if abs(pace.after - pace.before) < min(
        tuning.LEAST_DELAY, tuning.LEAST_DELAY_SHARE * np.median(moved.steps.lasted) / SECOND
    ):
        return False
    slower = (pace.after + 1) / (pace.before + 1)
    agrees = (slower > 1) == (moved.shares[1] < moved.shares[0])
    return pace.reading == "time" and agrees and max(slower, 1 / slower) >= least


def _points(times: Ints, timed: Timed, pace: Pace, moved: Moved) -> tuple[Ints, Floats]:
    """Of the newest cases only the quick ones have finished."""
    shown = timed.is_hit & (times < moved.steps.periods.last_time - 1.5 * pace.after * SECOND)
    return times[shown], timed.wait[shown] / SECOND


def _horizons(groups: Ints, waits: Ints, n_groups: int, steps: Steps) -> Ints:
    """A horizon longer than a third of the window would leave too few trials that are old enough."""
    horizons = np.minimum(quantiles_by(groups, waits, n_groups, _HORIZONS), steps.periods.span // 3)
    is_new = np.diff(horizons, prepend=-1) > 0
    return np.where(is_new, np.nan_to_num(horizons), -1).astype(np.int64)


def _within(
    steps: Steps, trials: Ints, rows: Ints, waits: Ints, outcomes: Ints, horizons: Ints
) -> Observations:
    periods, times, parts = steps.periods, steps.time[trials], []
    for column, horizon in enumerate(horizons.T):
        old_enough = np.where(horizon < 0, periods.start, periods.whole_until(periods.last_time - horizon))
        hit = np.where(waits <= horizon[rows], outcomes, MISS)
        parts.append(Observations(trials, rows * len(_HORIZONS) + column, hit).only(times < old_enough[rows]))
    return Observations.joined(parts)


def _lasted(steps: Steps, closes: Bools) -> Timed:
    """Per case."""
    last, starts = steps.last_of_case, steps.time[steps.is_start]
    is_closed = closes[steps.activity[last]]
    return Timed(steps.time[last] + ~is_closed * steps.wait[last] - starts, is_closed, ~is_closed)


def moved_from(before: float, after: float) -> str:
    return f"{'rose' if after > before else 'fell'} from {duration(before)} to {duration(after)}"


def _cost(seconds_a_month: float) -> str:
    amount, unit = abs(seconds_a_month) / 86_400, "days"
    if amount < 2:
        amount, unit = 24 * amount, "hours"
    more = "more" if seconds_a_month > 0 else "fewer"
    return f", about {rounded(amount)} {more} {unit} of waiting a month" if amount >= 2 else ""

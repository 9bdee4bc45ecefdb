"""How long cases wait for their next step, and for their last. An unfinished wait is a miss once old."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import DAY, Bools, Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.measures.formats import duration, rounded
from drift_tasks.measures.kinds import MISS, Key, Measures, Moved, Observations, Perspective, Reading
from drift_tasks.measures.pace import Pace, Timed, pace_of
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.quantiles import median, quantiles_by
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps

STARTED = "+start"
"""Ends the name of an activity's start, where the log has lifecycle pairs."""
_HORIZONS = (0.25, 0.5, 0.75, 0.95)
_CLOSING = 0.7
"""An activity closes a case if nothing follows it this often."""
_FEWEST_PERIODS = 4
_SLOWEST = 0.1


@dataclass(frozen=True, eq=False)
class Waits(Measures):
    """Of the cases that reached a step long enough ago, those that went on to another within a horizon."""

    perspective: ClassVar[Perspective] = "time"
    demand: ClassVar = tuning.WAITS
    n_thresholds: ClassVar[int] = len(_HORIZONS)
    horizons: Ints
    """Activities by horizons. Those of -1 are not used."""

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        done = (steps.is_counted_event & (steps.following != EDGE)).nonzero()[0]
        return cls(_horizons(steps.activity[done], steps.wait[done], len(steps.log.activities), steps))

    def observe(self, steps: Steps) -> Observations:
        trials = steps.is_counted_event.nonzero()[0]
        fates = steps.activity[trials], steps.wait[trials], steps.following[trials]
        return _within(steps, trials, *fates, self.horizons)

    def activities(self, key: Key) -> tuple[int, ...]:
        return key.group // len(_HORIZONS), key.outcome

    def label(self, key: Key, steps: Steps) -> str:
        a, b = map(steps.name, self.activities(key))
        return f"Time from “{a}” to “{b}”"

    def threshold(self, key: Key) -> str:
        return f"under {duration(self.horizons.flat[key.group] / SECOND)}"

    def describe(self, moved: Moved) -> Reading | None:
        a, b = self.activities(moved.key)
        times, timed = _timed(moved.steps, a, b)
        if (told := _told(times, timed, moved, tuning.LEAST_STRETCH)) is None:
            return None
        name, (start, split, _), (levels, words, points) = str(moved.steps.name(b)), moved.window, told
        if moved.steps.name(a) == name + STARTED:
            return Reading(
                "service", *levels, "seconds", f"The work on “{name}” {words}.", name, points=points
            )
        ways = moved.steps.activity[
            moved.steps.during((moved.steps.following == b).nonzero()[0], start, split)
        ]
        here = np.count_nonzero(ways == a)
        after = "" if 2 * here > len(ways) else f" after “{moved.steps.name(a)}”"
        a_month = here / moved.steps.coverage * 30 * DAY / (split - start) * (1 if points else _SLOWEST)
        name, cost = name.removesuffix(STARTED), _cost((levels[1] - levels[0]) * a_month)
        return Reading(
            "wait", *levels, "seconds", f"The wait for “{name}”{after} {words}{cost}.", name, points=points
        )


@dataclass(frozen=True, eq=False)
class Durations(Measures):
    """Of the cases that started long enough ago, those that closed within a horizon."""

    perspective: ClassVar[Perspective] = "time"
    demand: ClassVar = tuning.WAITS
    n_thresholds: ClassVar[int] = len(_HORIZONS)
    closes: Bools
    """Per activity."""
    horizons: Ints
    true_starts_from: int

    @classmethod
    def fit(cls, steps: Steps) -> Self:
        n, old = len(steps.log.activities), ~steps.is_start & (steps.time <= median(steps.time))
        n_last = np.bincount(steps.activity[old & (steps.following == EDGE)], minlength=n)
        closes = n_last > _CLOSING * np.bincount(steps.activity[old], minlength=n)
        lasted = (timed := _lasted(steps, closes)).wait[timed.is_hit]
        return cls(closes, _horizons(np.zeros_like(lasted), lasted, 1, steps), steps.true_starts_from)

    def observe(self, steps: Steps) -> Observations:
        timed, starts = _lasted(steps, self.closes), steps.visits(EDGE)
        fair = steps.counts[starts] & (steps.start_time >= self.true_starts_from)
        outcomes = np.where(timed.is_hit[fair], 0, MISS)
        return _within(
            steps, starts[fair], np.zeros_like(outcomes), timed.wait[fair], outcomes, self.horizons
        )

    def label(self, key: Key, steps: Steps) -> str:
        return "Duration of a case"

    def threshold(self, key: Key) -> str:
        return f"under {duration(self.horizons.flat[key.group] / SECOND)}"

    def describe(self, moved: Moved) -> Reading | None:
        times, timed = moved.steps.start_time, _lasted(moved.steps, self.closes)
        told = _told(times, timed, moved, tuning.LEAST_DURATION_STRETCH)
        return told and Reading(
            "duration", *told.levels, "seconds", f"The duration of a case {told.words}.", points=told.points
        )


def pace_between(moved: Moved, a: int, b: int) -> Pace | None:
    return _pace(*_timed(moved.steps, a, b), moved)


def _timed(steps: Steps, a: int, b: int) -> tuple[Ints, Timed]:
    visits = steps.visits(a)[steps.counts[steps.visits(a)]]
    following = steps.following[visits]
    return steps.time[visits], Timed(steps.wait[visits], following == b, following == EDGE)


def _pace(times: Ints, timed: Timed, moved: Moved) -> Pace | None:
    """A few days are held against the same days of earlier weeks, since office hours shape the waits."""
    periods, (start, split, end) = moved.steps.periods, moved.window
    before, after = (times >= start) & (times < split), (times >= split) & (times < end)
    strata = periods.strata[np.maximum(periods.index(times), 0)]
    before &= np.bincount(strata[after], minlength=periods.strata.max() + 1)[strata] > 0
    return pace_of(timed.only(before), timed.only(after), moved.dispersion)


class _Slowed(NamedTuple):
    levels: tuple[float, float]
    words: str
    points: tuple[Ints, Floats] | None


def _told(times: Ints, timed: Timed, moved: Moved, least: float) -> _Slowed | None:
    """By the usual time or, if that hardly moved, by that of the slowest cases."""
    periods, (_, split, end) = moved.steps.periods, moved.window
    pace = _pace(times, timed, moved) if end - split >= _FEWEST_PERIODS * periods.length else None
    if pace is None or pace.verdict != "time":
        return None
    noticeable = min(tuning.LEAST_DELAY, tuning.LEAST_DELAY_SHARE * median(moved.steps.lasted) / SECOND)

    def is_large(before: float, after: float, least: float) -> bool:
        low, high = (before, after) if moved.shares[1] < moved.shares[0] else (after, before)
        return bool(high + 1 >= least * (low + 1) and high - low >= noticeable)

    if is_large(pace.before, pace.after, least):
        # Of the newest cases only the quick ones have finished.
        shown = timed.is_hit & (times < periods.last_time - 1.5 * pace.after * SECOND)
        words = _moved_from(pace.before, pace.after, "over " * pace.is_bound)
        return _Slowed(pace[:2], words, (times[shown], timed.wait[shown] / SECOND))
    if pace.slowest and is_large(*pace.slowest, least**2):
        return _Slowed(pace.slowest, f"{_moved_from(*pace.slowest)} for the slowest tenth", None)
    return None


def _horizons(groups: Ints, waits: Ints, n_groups: int, steps: Steps) -> Ints:
    """A horizon longer than a third of the window would leave too few trials that are old enough."""
    horizons = np.minimum(quantiles_by(groups, waits, n_groups, _HORIZONS), steps.periods.span // 3)
    is_new = horizons >= 0
    is_new[:, 1:] = horizons[:, 1:] > horizons[:, :-1]
    return np.where(is_new, horizons, -1).astype(np.int64)


def _within(
    steps: Steps, trials: Ints, rows: Ints, waits: Ints, outcomes: Ints, horizons: Ints
) -> Observations:
    """Each trial once for every horizon in its row, if it is old enough to have reached that."""
    periods = steps.periods
    until = np.where(horizons < 0, periods.start, periods.whole_until(periods.last_time - horizons))
    seen = np.empty((3, horizons.shape[1] * len(trials)), np.int64)
    n_seen = _try_horizons((trials, rows, waits, outcomes), steps.time, horizons, until, seen)
    return Observations(seen[0, :n_seen], seen[1, :n_seen], seen[2, :n_seen])


@kernel
def _try_horizons(
    trials: tuple[Ints, Ints, Ints, Ints], times: Ints, horizons: Ints, until: Ints, seen: Ints
) -> int:
    (steps, rows, waits, outcomes), n_seen, n_columns = trials, 0, horizons.shape[1]
    for trial, row in enumerate(rows):
        for column in range(n_columns):
            seen[0, n_seen], seen[1, n_seen] = steps[trial], row * n_columns + column
            seen[2, n_seen] = outcomes[trial] if waits[trial] <= horizons[row, column] else MISS
            n_seen += times[steps[trial]] < until[row, column]
    return n_seen


def _lasted(steps: Steps, closes: Bools) -> Timed:
    """Per case."""
    last, starts = steps.last_of_case, steps.start_time
    is_closed = closes[steps.activity[last]]
    return Timed(steps.time[last] + ~is_closed * steps.wait[last] - starts, is_closed, ~is_closed)


def _moved_from(before: float, after: float, bound: str = "") -> str:
    return f"{'rose' if after > before else 'fell'} from {duration(before)} to {bound}{duration(after)}"


def _cost(seconds_a_month: float) -> str:
    amount, unit = abs(seconds_a_month) / 86_400, "days"
    if amount < 2:
        amount, unit = 24 * amount, "hours"
    more = "more" if seconds_a_month > 0 else "fewer"
    return f", about {rounded(amount)} {more} {unit} of waiting a month" if amount >= 2 else ""

"""Awkward logs made from simulated ones: batched, cut off, or following the calendar."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from drift_tasks.log.arrays import Bools, Floats, Ints, to_arrow
from drift_tasks.log.eventlog import EventLog, Ragged, View
from drift_tasks.simulation import SimulationSettings, simulate

HOUR = 3_600_000_000
DAY = 24 * HOUR
VARIANTS = ["abd", "acd", "axd", "ayd"]
EVEN, NEW_PATH, ONLY_NEW = (0.5, 0.5, 0, 0), (0.25, 0.25, 0.5, 0), (0, 0, 1, 0)


def simulated(seed: int, **settings: object) -> EventLog:
    """The loan process for even seeds and a random one for odd seeds. Stable unless `drifts` is given."""
    process = "random" if seed % 2 else "loan"
    return simulate(
        SimulationSettings.parse(**{"drifts": 0, "process": process, "seed": seed, **settings})
    ).log


def retimed(log: EventLog, starts: Ints, durations: Ints) -> EventLog:
    """Each case's events keep their relative places. Where they had no times, they are evenly spaced."""
    rows = log.event_times or log.variants.take(log.case_variants)
    places = rows.values if log.event_times else np.arange(len(rows.values))
    first, last = (
        np.repeat(places[ends], rows.lengths) for ends in (rows.offsets[:-1], rows.offsets[1:] - 1)
    )
    progress = (places - first) / np.maximum(last - first, 1)
    times = np.repeat(starts, rows.lengths) + (progress * np.repeat(durations, rows.lengths)).astype(np.int64)
    ends = times[rows.offsets[1:] - 1]
    return replace(log, start_times=starts, end_times=ends, event_times=Ragged(times, rows.offsets))


def rearranged(log: EventLog, indices: Ints) -> EventLog:
    """Other cases at the same times."""
    return retimed(log.take(indices), log.start_times, log.end_times - log.start_times)


def shuffled(log: EventLog, seed: int) -> EventLog:
    """The cases in random order. Each keeps its duration and takes the start of the one that it replaces."""
    mixed = log.take(np.random.default_rng(seed).permutation(len(log)))
    shuffled = retimed(mixed, np.sort(log.start_times), mixed.end_times - mixed.start_times)
    return replace(shuffled, view=View())


def batched(log: EventLog, mean_run: int, seed: int) -> EventLog:
    """Runs of identical cases, of geometric lengths."""
    opens_run = np.random.default_rng(seed).random(len(log)) < 1 / mean_run
    return rearranged(log, np.maximum.accumulate(np.arange(len(log)) * opens_run))


def batched_by_branch(log: EventLog, longest_run: int, seed: int, n_regimes: int = 1) -> EventLog:
    """Runs of cases that agree on one choice and are otherwise independent."""
    rng = np.random.default_rng(seed)
    chances = np.repeat(rng.integers(0, 2, len(log)), rng.integers(1, longest_run + 1, len(log)))
    return steered(log, chances[: len(log)].astype(float), seed, n_regimes)


def with_rhythm(log: EventLog, kind: str, contrast: float, seed: int, n_regimes: int = 1) -> EventLog:
    """One choice leans the other way at the `weekend`, at `night`, at `both`, or in a daily `wave`."""
    local = log.start_times + seed % 24 * HOUR  # Any time zone.
    weekend, night = (local // DAY + 3) % 7 >= 5, local % DAY < 8 * HOUR
    wave = (1 + np.sin(2 * np.pi * (local % DAY) / DAY)) / 2
    level = {"weekend": weekend, "night": night, "both": weekend | night, "wave": wave}[kind]
    return steered(log, 0.5 + contrast * (level - 0.5), seed, n_regimes)


def steered(log: EventLog, chances: Floats, seed: int, n_regimes: int = 1) -> EventLog:
    """Redraw each case from its own regime, taking the process's most even choice with the given chance."""
    rng = np.random.default_rng(seed)
    regimes = list(pairwise(np.arange(n_regimes + 1) * len(log) // n_regimes))
    takes, wanted = _most_even_choice(log, regimes), rng.random(len(log)) < chances
    indices = np.arange(len(log))
    for start, end in regimes:
        for side in (False, True):
            places = start + np.flatnonzero(wanted[start:end] == side)
            indices[places] = rng.choice(start + np.flatnonzero(takes[start:end] == side), len(places))
    return rearranged(log, indices)


def _most_even_choice(log: EventLog, regimes: list[tuple[int, int]]) -> Bools:
    holds = np.zeros((len(log.variants), len(log.activities)), bool)
    holds[np.repeat(np.arange(len(log.variants)), log.variants.lengths), log.variants.values] = True
    shares = np.array([holds[log.case_variants[start:end]].mean(axis=0) for start, end in regimes])
    unevenness = np.abs(shares - 0.5).max(axis=0)
    if unevenness.min() < 0.5:
        return holds[log.case_variants, unevenness.argmin()]
    return log.case_variants % 2 == 0


def slowed(log: EventLog, spread: float, seed: int) -> EventLog:
    """Durations with a log-normal tail, about the same mean."""
    factors = np.random.default_rng(seed).lognormal(-(spread**2) / 2, spread, len(log))
    durations = ((log.end_times - log.start_times) * factors).astype(np.int64)
    return retimed(log, log.start_times, durations)


def of_choices(variants: list[str], choices: Ints) -> EventLog:
    """A log without times whose cases are these strings of one-letter activities."""
    few = EventLog.from_traces(variants).take(choices)
    return replace(few, case_ids=to_arrow(np.arange(len(choices))).cast("string"))


def stretches(*parts: tuple[int, tuple[float, ...]], seed: int = 0) -> EventLog:
    """A log without times, from (number of cases, chance of each of VARIANTS)."""
    rng = np.random.default_rng(seed)
    return of_choices(VARIANTS, np.concatenate([rng.choice(len(VARIANTS), n, p=p) for n, p in parts]))


def timed(log: EventLog, gap: int, duration: int) -> EventLog:
    return retimed(log, np.arange(len(log)) * gap, np.full(len(log), duration))


def _cut_off(seed: int, **settings: object) -> EventLog:
    log = simulated(seed, cases=5000, in_flight=(20, 100, 300)[seed % 3], **settings)
    return slowed(log, seed // 3 % 4 / 2, seed).seen_at(int(log.start_times[4500]))


def _batched(seed: int, **settings: object) -> EventLog:
    log = simulated(seed, cases=6000, **settings)
    if seed % 4 < 2:
        return batched(log, (5, 10, 25)[seed % 3], seed)
    return batched_by_branch(log, (20, 40, 60)[seed % 3], seed, 2 if settings else 1)


def _rhythmic(seed: int, kinds: tuple[str, ...], **settings: object) -> EventLog:
    log = simulated(seed, cases=(3000, 6000, 20_000)[seed % 3], period=f"{21 + seed % 5 * 4}d", **settings)
    contrast = (0.2, 0.5, 0.8, 1)[seed // 3 % 4]
    return with_rhythm(log, kinds[seed % len(kinds)], contrast, seed, 2 if settings else 1)


STABLE_KINDS: dict[str, Callable[..., EventLog]] = {
    "300 to 3,000 cases, noise": lambda seed, **settings: simulated(
        seed, cases=(300, 1000, 3000)[seed % 3], noise=seed % 6 / 20, **settings
    ),
    "cut off while cases run": _cut_off,
    "batches": _batched,
    "weekend mix": partial(_rhythmic, kinds=("weekend",)),
    "day and night mix": partial(_rhythmic, kinds=("night", "both", "wave", "night", "both")),
    "a million cases": partial(simulated, cases=1_000_000, noise=0.02),
}
"""Makers of stable logs from a seed. Given `drifts=1`, the middle of the uncut log is a drift."""

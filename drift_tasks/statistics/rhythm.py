"""Day and night, weekday and weekend: strata within which like is compared with like."""

from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import DAY, HOUR, Bools, Codes, Floats, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.counts import Counts


class _Cycle(NamedTuple):
    period: float
    fewest_switches: int
    longest_part: float
    """The largest share of the period that its shorter part may take."""


_CYCLES = (_Cycle(DAY, 5, 0.5), _Cycle(7 * DAY, 4, 0.45))


def calendar_strata(counts: Counts, times: Floats, fair: Span) -> Ints:
    """Each block's part of the day and of the week, where these measures follow them; -1 near a switch.

    `times` are those of the block edges.
    """
    strata, settled = np.zeros(len(counts), np.int64), slice(*fair)
    middles, sizes = (times[:-1] + times[1:]) / 2, counts.sizes
    for cycle in _CYCLES:
        n_periods = np.ptp(middles[settled]) / cycle.period
        if not cycle.fewest_switches / 2 - 1 <= n_periods <= fair.size / 4:
            continue
        for hits in counts.hits[settled].T:
            excess = _excess(hits, sizes[settled], strata[settled], middles[settled], cycle.period)
            if arc := _recurring_arc(excess, sizes[settled], middles[settled], cycle):
                strata = 2 * strata + _within(middles, arc, cycle.period)
                break
    return _without_switches(np.unique(strata, return_inverse=True)[1], times) if strata.any() else strata


def _excess(hits: Codes, sizes: Ints, strata: Ints, times: Floats, period: float) -> Floats:
    """Cases over what the known strata and the surrounding period suggest, in standard deviations a case."""
    usual = np.bincount(strata, hits) / np.maximum(np.bincount(strata, sizes), 1)
    excess = hits - sizes * usual[strata]
    starts = np.clip(times - period / 2, times[0], times[-1] - period)
    first, last = np.searchsorted(times, starts), np.searchsorted(times, starts + period, side="right")
    total, cases = np.append(0, np.cumsum(excess)), np.append(0, np.cumsum(sizes))
    trend = (total[last] - total[first]) / np.maximum(cases[last] - cases[first], 1)
    share = hits.sum() / sizes.sum()
    scaled: Floats = (excess - sizes * trend) / np.sqrt(max(share * (1 - share), 1e-9))
    return scaled


def _recurring_arc(excess: Floats, sizes: Ints, times: Floats, cycle: _Cycle) -> tuple[float, float] | None:
    """The part of the period in which the relation is more common, if it is so time after time."""
    arc, height = _fold(excess, times, cycle.period)
    share = (arc[1] - arc[0]) % cycle.period / cycle.period
    if min(share, 1 - share) > cycle.longest_part:
        return None
    inside = _within(times, arc, cycle.period)
    firsts = np.append(0, np.flatnonzero(np.diff(inside)) + 1)
    if len(firsts) <= cycle.fewest_switches:
        return None
    cases = np.add.reduceat(sizes, firsts)
    jumps = np.diff(np.add.reduceat(excess, firsts) / cases) * np.where(inside[firsts[1:]], 1, -1)
    z = np.sort(jumps / np.sqrt(1 / cases[1:] + 1 / cases[:-1]))
    # One episode makes two jumps, so the two largest prove nothing. Neighbouring jumps share a run.
    is_significant = z[:-2].sum() / np.sqrt(2 * len(z[:-2])) > tuning.RHYTHM_Z
    if not is_significant or z.mean() < max(tuning.NOTICEABLE_SWITCH, 2.5 * z.std() * np.sqrt(2 / len(z))):
        return None
    best_rival = max(_fold(excess, times, rival * cycle.period)[1] for rival in tuning.RIVAL_PERIODS)
    return arc if best_rival <= 1.02 * height + np.sqrt(sizes.sum()) / 2 else None


def _fold(excess: Floats, times: Floats, period: float) -> tuple[tuple[float, float], float]:
    """Lay the periods over each other. Returns the arc with the greatest total excess, and that total."""
    phases = times % period
    order = np.argsort(phases, kind="stable")
    totals = np.cumsum(excess[order] - excess.mean())
    low, high = totals.argmin(), totals.argmax()
    return (phases[order[low]], phases[order[high]]), totals[high] - totals[low]


def _within(times: Floats, arc: tuple[float, float], period: float) -> Bools:
    phases = (times % period - arc[0]) % period
    return (phases > 0) & (phases <= (arc[1] - arc[0]) % period)


def _without_switches(strata: Ints, times: Floats) -> Ints:
    """The blocks at a switch hold both kinds of case, and daylight saving moves it by an hour."""
    doubt = np.clip(2 * np.median(np.diff(times)), HOUR, 2.5 * HOUR)
    for switch in times[np.flatnonzero(np.diff(strata)) + 1]:
        first, last = np.searchsorted(times, [switch - doubt, switch + doubt])
        strata[max(first - 1, 0) : last] = -1
    return strata

"""The timing of one stream, in plain Python."""

import math
from itertools import pairwise
from statistics import fmean, pstdev

from drift_tasks.log.arrays import HOUR

WEEK = 168


def pending_since(starts, ends):
    now = max(ends)
    cases = sorted(zip(starts, ends, strict=True), key=lambda case: case[0])
    ages, durations = [now - start for start, _ in cases], [end - start for start, end in cases]

    def quantile(share, n=None):
        n = n or len(cases)
        horizon = sorted(durations[:n])[math.ceil(share * n) - 1]
        n_old = max(50, len(cases) // 10, sum(age >= 2 * horizon for age in ages))
        return horizon if n_old >= n else quantile(share, n_old)

    horizon, quarter = quantile(0.99), ages[int(0.75 * len(ages))]
    if horizon > quarter:
        horizon = quarter if ages[-1] > quantile(0.75) else max(quarter, quantile(0.95))
    return now - horizon + 1


def silent_after(starts, ends, since):
    hours = sorted({time // HOUR for time in (*starts, *ends) if time // HOUR >= since // HOUR})
    if len({hour // 24 for hour in hours}) < (10 if len(starts) < 50 else 1):
        return None
    hours = [hour for hour in hours if hour > hours[-1] - 52 * WEEK]
    unseen = set(range(WEEK)) - {hour % WEEK for hour in range(hours[0], hours[-1])}
    is_open = {hour % WEEK for hour in hours} | {hour for hour in unseen if hour // 24 not in (2, 3)}

    gaps = sorted(sum(hour % WEEK in is_open for hour in range(*pair)) for pair in pairwise(hours))
    span = hours[-1] - hours[0] + 1
    usual = gaps[: len(gaps) - min(span // WEEK // 3, len(gaps) // 20)] or [0]
    days_off = any(all((first + i) % WEEK not in is_open for i in range(24)) for first in range(WEEK))
    half = (len(is_open) + 1) // 2
    least = min(half, 24) if span < WEEK else half * days_off
    patience, hour = int(max(2 * usual[-1], fmean(usual) + 12 * pstdev(usual), least)), hours[-1]
    while patience:
        hour += 1
        patience -= hour % WEEK in is_open
    return (hour + 5) * HOUR

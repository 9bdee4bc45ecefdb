from datetime import timedelta
from functools import cache

import drift_tasks as dt
from drift_tasks.simulation import OPENING_DAY, office

STRUCK = 66.4
"""A Thursday morning."""


def day(number):
    return OPENING_DAY + timedelta(days=number)


def is_on_time(finding, number=STRUCK):
    return abs(finding["changed_at"] - day(number)) <= timedelta(days=2)


@cache
def quiet_office():
    return office(90, seed=5)


def seen(events, night, **reading):
    return dt.detect(dt.read_log(events, as_of=day(night), lookback="60d", **reading))


def alerts(events, first=67, **settings):
    return dt.replay(events, lookback="60d", start=day(first), **settings).to_pylist()

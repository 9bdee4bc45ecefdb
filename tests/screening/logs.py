"""Timed logs of a small order process."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

START = datetime(2025, 1, 1, tzinfo=UTC)
_DAY = 86_400e6


def day(n):
    return START + timedelta(days=n)


def table(rows):
    """From (case, activity, day)."""
    cases, activities, days = zip(*sorted(rows, key=lambda row: row[2]), strict=True)
    micros = (np.array(days) * _DAY).round().astype(np.int64) + int(START.timestamp() * 1e6)
    times = pa.array(micros).cast(pa.timestamp("us", "UTC"))
    return pa.table({"case": cases, "activity": activities, "timestamp": times})


def orders(days, per_day=40, edit=None, hours=1.0, spread=0.0, seed=0):
    """`edit` gets a trace, its first day and a random number. `spread` makes some cases far slower."""
    generator, rows = np.random.default_rng(seed), []
    for case, moment in enumerate(np.sort(generator.uniform(0, days, days * per_day))):
        middle = ["approve", "pay", "ship"] if generator.random() < 0.7 else ["reject"]
        trace, pace = ["create", "check", *middle, "close"], hours / 24 * generator.lognormal(0, spread)
        for activity in edit(trace, moment, generator.random()) if edit else trace:
            rows.append((f"c{case}", activity, moment))
            moment += generator.exponential(pace)
    return rows


def unpaid_from(first_day):
    return lambda trace, start, luck: [a for a in trace if a != "pay" or start < first_day or luck > 0.05]


def cases_with(rows, activity, until=np.inf):
    return {case for case, name, moment in rows if name == activity and moment <= until}


def cases_in(found):
    return set(found["case_id"].to_pylist())

"""Logs for judging nightly audits: real cases made steady, and changes planted in them at a moment."""

from pathlib import Path

import numpy as np
import pandas as pd

import drift_tasks as dt

WEEK = pd.Timedelta(weeks=1)
ORIGIN = pd.Timestamp("2025-01-06", tz="UTC")
REAL = {
    "Helpdesk": "real/Helpdesk.xes.gz",
    "Sepsis": "real/SEPSIS.xes.gz",
    "BPIC 2012": "real/BPI_Challenge_2012.xes.gz",
    "hospital billing": "attributes/hospital_billing.parquet",
    "payment requests": "attributes/payment_requests.parquet",
    "travel declarations": "attributes/travel_declarations.parquet",
    "BPIC 2013": "attributes/bpic2013_incidents.parquet",
    "building permits": "attributes/building_permits.parquet",
    "traffic fines": "attributes/road_traffic_fines.parquet",
}
_MOST_A_WEEK = 300


def events_of(data: Path, name: str) -> pd.DataFrame:
    log = dt.read_log(data / REAL[name], tolerance=0.001)
    traces = log.variants.take(log.case_variants)
    return pd.DataFrame(
        {
            "case": np.repeat(np.arange(len(log)), traces.lengths),
            "activity": np.array(log.activities, object)[traces.values],
            "timestamp": pd.to_datetime(log.event_times.values, unit="us", utc=True),
        }
    )


def steady(events: pd.DataFrame, days: int, seed: int) -> pd.DataFrame:
    """Cases drawn at random and moved by whole weeks, at the log's usual rate, from long before day 0."""
    random, cases = np.random.default_rng(seed), events.groupby("case").timestamp.agg(["min", "max", "size"])
    weeks = ((cases["min"] - ORIGIN) // WEEK).to_numpy()
    rate = min(0.8 * len(cases) / max(np.ptp(np.quantile(weeks, [0.1, 0.9])), 1), _MOST_A_WEEK)
    first, last = -int((cases["max"] - cases["min"]).quantile(0.99) / WEEK) - 1, days // 7 + 1
    drawn = random.integers(len(cases), size=random.poisson(rate * (last - first)))
    moves = random.integers(first, last, len(drawn)) - weeks[drawn]
    sizes, firsts = (
        cases["size"].to_numpy()[drawn],
        (cases["size"].cumsum() - cases["size"]).to_numpy()[drawn],
    )
    case = np.repeat(np.arange(len(drawn)), sizes)
    moved = events.iloc[(firsts - np.cumsum(sizes) + sizes)[case] + np.arange(len(case))]
    moved = moved.assign(case=case, timestamp=moved.timestamp + pd.to_timedelta(7 * moves[case], unit="D"))
    return moved[moved.timestamp < ORIGIN + pd.Timedelta(days=days)].reset_index(drop=True)


def common_step(events: pd.DataFrame, seed: int) -> str:
    """One of the three activities that most cases come to after their first."""
    later = events[events.activity != events.groupby("case").activity.transform("first")]
    return later.groupby("activity").case.nunique().nlargest(3).index[seed % 3]


def with_new_step(events: pd.DataFrame, after: str, moment: pd.Timestamp, seed: int) -> pd.DataFrame:
    is_chosen = np.random.default_rng(seed).random(events.case.max() + 1) < 0.5
    added = events[(events.activity == after) & (events.timestamp >= moment) & is_chosen[events.case]]
    added = added.drop_duplicates("case").assign(activity="New step")
    return pd.concat([events, added]).sort_index(kind="stable").reset_index(drop=True)


def without_step(events: pd.DataFrame, name: str, moment: pd.Timestamp) -> pd.DataFrame:
    return events[(events.activity != name) | (events.timestamp < moment)]

"""A lookback reads little of a long history in Parquet, and finds what a full read would."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.pipeline.shuffle import narrowing
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source, parquet, source
from tests.pipeline.logs import results
from tests.pipeline.test_feeds import day, orders, with_row


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(narrowing, "_FEWEST_ROWS", 0)
    for module in (parquet, source):
        monkeypatch.setattr(module, "PIECE_ROWS", 4000)


def history():
    """A few cases wait for months, and some rows land late."""
    slow = orders(20, days=100, wait_hours=1200, seed=1).assign(case=lambda events: -1 - events.case)
    events = pd.concat([orders(3000, days=300, wait_hours=10), slow])
    events = events[events.timestamp < day(300)]
    delays = pd.to_timedelta(np.random.default_rng(0).exponential(1, len(events)), "D")
    events = events.iloc[np.argsort(events.timestamp + delays)].reset_index(drop=True)
    return events.assign(tenant=events.case % 2, actor=events.case % 40)


def written(events, tmp_path, **options):
    pq.write_table(pa.table(events.reset_index(drop=True)), tmp_path / "log.parquet", 300, **options)
    return tmp_path / "log.parquet"


def facts(log):
    return log.case_ids.to_pylist(), log.traces(), log.event_times.values.tolist(), log.view


def assert_as_a_full_read(path, monkeypatch, skips=0.6, **options):
    settings = ReadSettings(lookback="20d", **options)
    opened = open_source(path, settings)
    assert narrowing.portion_of(opened, settings).n_skipped > skips * opened.estimated_rows
    narrow = dt.read_log(path, lookback="20d", **options)
    monkeypatch.setattr(narrowing, "_FEWEST_ROWS", 10**9)
    assert facts(narrow) == facts(dt.read_log(path, lookback="20d", **options))


SPELLINGS = {
    "zoned": lambda times: times,
    "local": lambda times: times.dt.tz_localize(None).dt.as_unit("ms"),
    "seconds": lambda times: times.dt.floor("s").dt.as_unit("s"),
    "nanoseconds": lambda times: times.dt.as_unit("ns"),
    "dates": lambda times: times.dt.date,
    "text": lambda times: times.dt.strftime("%d/%m/%Y %H:%M"),
    "epoch": lambda times: times.dt.as_unit("s").astype("int64"),
}


@pytest.mark.parametrize("as_of", [None, day(200)], ids=str)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_in_any_spelling(tmp_path, monkeypatch, spelling, as_of):
    path = written(history().assign(timestamp=lambda e: SPELLINGS[spelling](e.timestamp)), tmp_path)
    assert_as_a_full_read(path, monkeypatch, as_of=as_of, timezone="Pacific/Auckland")


@pytest.mark.parametrize(
    "options",
    [
        {"write_statistics": False},
        {"use_deprecated_int96_timestamps": True},
        {"coerce_timestamps": "ms", "allow_truncated_timestamps": True},
    ],
    ids=str,
)
def test_statistics_that_are_missing_or_in_another_unit(tmp_path, monkeypatch, options):
    assert_as_a_full_read(written(history(), tmp_path, **options), monkeypatch, as_of=day(250))


@pytest.mark.parametrize("gap", ["2h", "2d"])
def test_sessions_that_began_before_the_window(tmp_path, monkeypatch, gap):
    path = written(history().drop(columns="case"), tmp_path)
    assert_as_a_full_read(path, monkeypatch, 0.1, as_of=day(250), session_keys=["actor"], session_gap=gap)


def test_a_stray_time_among_the_old_rows(tmp_path, monkeypatch):
    events = history()
    events = pd.concat([with_row(events[:1000], datetime(2099, 1, 1, tzinfo=UTC)), events[1000:]])
    assert_as_a_full_read(written(events, tmp_path), monkeypatch)


def test_where_the_newest_rows_are_not_kept(tmp_path, monkeypatch):
    events = history().assign(kind=lambda events: np.where(events.timestamp < day(250), "old", "new"))
    assert_as_a_full_read(written(events, tmp_path), monkeypatch, keep={"kind": "old"})


def test_an_audit_of_hive_folders(tmp_path, monkeypatch):
    events = history().assign(week=lambda events: (events.timestamp - day(0)).dt.days // 7)
    pq.write_to_dataset(pa.table(events), tmp_path / "log", ["week", "tenant"])
    options = {"lookback": "30d", "as_of": day(280), "by": "tenant"}
    narrow = dt.audit(tmp_path / "log", tmp_path / "narrow", **options)
    monkeypatch.setattr(narrowing, "_FEWEST_ROWS", 10**9)
    full = dt.audit(tmp_path / "log", tmp_path / "full", **options)
    assert results(narrow) == results(full)
    counts = ["n_rows", "n_left_out", "n_events", "n_cases"]
    assert narrow.table("runs").select(counts) == full.table("runs").select(counts)


def test_a_bad_row_keeps_its_number_and_an_empty_window_its_newest_event(tmp_path):
    events = history()
    events.loc[len(events) - 10, "activity"] = None
    path = written(events, tmp_path)
    with pytest.raises(dt.InputError, match=f"row {len(events) - 9}\\b"):
        dt.read_log(path, lookback="20d")
    with pytest.raises(dt.InputError, match=f"Its newest is at {events.timestamp.max():%F %R}"):
        dt.read_log(path, lookback="20d", as_of=day(500))
    (row,) = dt.audit(path, tmp_path / "out", lookback="20d", as_of=day(500)).table("streams").to_pylist()
    assert (row["verdict"], row["last_time"]) == ("silent", events.timestamp.max())

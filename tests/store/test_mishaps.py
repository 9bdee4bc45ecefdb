"""Damaged files, stray dates, a full disk and a terminated process."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest

import drift_tasks as dt
from drift_tasks import store
from tests.store.staged import day, drift, ledger, news_of, publish, violation
from tests.store.test_failures import is_child_killed

RUN = "orders_20240111T000000Z.parquet"
# It waits in short naps, since Python may put off a signal's handler until a blocking call has returned.
STAGES_AND_WAITS = """
import time
import pyarrow as pa
from drift_tasks.pipeline import jobs
from drift_tasks.settings import StagingSettings

with jobs.staged(pa.table({"case": ["a"], "activity": ["b"]}), StagingSettings()):
    print(flush=True)
    for _ in range(1200):
        time.sleep(0.05)
"""


@pytest.mark.parametrize("content", [b"", b"PAR1 {"])
@pytest.mark.parametrize("name", ["findings.parquet", "history.json", "commit.json", "mutes.json"])
def test_a_damaged_memory_is_named_and_stops_only_its_own_audit(tmp_path, name, content):
    publish(tmp_path, 10, drifts=[drift(8)])
    (file := tmp_path / "_ledger/orders" / name).write_bytes(content)
    with pytest.raises(dt.InputError, match=f"{file} is damaged"):
        publish(tmp_path, 11)
    assert news_of(publish(tmp_path, 11, audit="other", drifts=[drift(8)])) == {"drift": 1}
    assert publish(tmp_path, 11, check=True).kind == "check"
    assert "other" in dt.status(tmp_path)["audit"].to_pylist()
    file.unlink()
    assert publish(tmp_path, 11).audit == "orders"


@pytest.mark.parametrize("path", [f"runs/{RUN}", f"streams/{RUN}", "_ledger/orders/standing.parquet"])
def test_a_damaged_table_stops_no_later_run(tmp_path, path):
    publish(tmp_path, 10, drifts=[drift(8)])
    (tmp_path / path).write_bytes(b"")
    assert len(dt.status(tmp_path)) == 1
    run = publish(tmp_path, 11, drifts=[drift(8)])
    assert (store.open_run(tmp_path), run.n_new["drift"]) == (run, 0)
    assert dt.prune(tmp_path, keep=1) == [RUN.removesuffix(".parquet")]


def test_an_index_that_cannot_be_written_holds_up_no_alert(tmp_path, caplog):
    (tmp_path / "reports/index.html").mkdir(parents=True)
    assert news_of(publish(tmp_path, 10, drifts=[drift(8)])) == {"drift": 1}
    assert "Cannot draw the index" in caplog.text


def test_a_run_dated_in_the_future_is_not_the_latest_and_overrules_nothing(tmp_path):
    stray = publish(tmp_path, 30_000, drifts=[drift(8)])
    assert news_of(stray) == {"drift": 1}
    real = publish(tmp_path, 11)
    assert (news_of(real), store.open_run(tmp_path)) == ({"withdrawn": 1}, real)
    assert dt.prune(tmp_path, keep=1) == [stray.run_id]


def test_a_stray_time_in_the_past_costs_no_real_run(tmp_path):
    runs = [publish(tmp_path, night) for night in (10, 300, 11, 12)]
    assert dt.prune(tmp_path, keep=2) == [runs[0].run_id]


def test_pruning_loses_no_alert_that_is_still_owed(tmp_path):
    news_of(publish(tmp_path, 10, violations=[violation("told", 9)], options={"lookback": "1d"}))
    publish(tmp_path, 12, violations=[violation("owed", 11.5)], options={"lookback": "1d"})
    latest = publish(tmp_path, 20, options={"lookback": "1d"})
    assert len(dt.prune(tmp_path, keep=1)) == 2
    assert ([entry["case_id"] for entry in ledger(latest)], news_of(latest)) == (["owed"], {"violation": 1})


def test_a_backfill_is_pruned_by_its_nights(tmp_path):
    runs = [publish(tmp_path, night, options={"as_of": day(night)}) for night in (12, 11, 10)]
    assert dt.prune(tmp_path, keep=1) == [runs[2].run_id, runs[1].run_id]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_pruning_frees_space_before_it_needs_any(tmp_path):
    old, latest = (publish(tmp_path, night) for night in (10, 11))

    def prune():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # Unlike a full disk, this never relents.
        with pytest.raises(dt.DriftTasksError, match="Cannot write"):
            dt.prune(tmp_path, keep=1)

    assert not is_child_killed(nullcontext, prune)
    assert store.list_runs(tmp_path) == [latest] and not old.report.exists()
    assert dt.prune(tmp_path, keep=1) == [old.run_id]


def test_no_copy_of_the_log_outlives_a_terminated_command_or_the_next_after_a_kill(tmp_path):
    def end_by(number):
        with subprocess.Popen(
            [sys.executable, "-c", STAGES_AND_WAITS],
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
        ) as process:
            process.stdout.readline()
            process.send_signal(number)
            assert process.wait(30) == -number
        return list(tmp_path.rglob("*.arrow")), len(list(tmp_path.iterdir()))

    assert end_by(signal.SIGKILL)[0]
    assert end_by(signal.SIGTERM) == ([], 0)

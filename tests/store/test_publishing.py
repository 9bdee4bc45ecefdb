import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks import store
from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.location import Location
from drift_tasks.pipeline.stages import merge as merging
from drift_tasks.pipeline.stages.merge import redraw_report
from drift_tasks.store import leftovers, locking
from drift_tasks.store.atomic import list_files
from drift_tasks.store.ledger import with_columns
from drift_tasks.store.publishing import Home
from drift_tasks.tables import FORMAT_VERSION, TABLES
from tests.store.staged import alert_of, column, day, drift, ledger, merge, publish, stage, violation


def files_in(out):
    return sorted(info.path.removeprefix(f"{out.path}/") for info in list_files(out, recursive=True))


def test_every_table_is_written_and_staging_is_removed(out):
    run = publish(out, 10, drifts=[drift(8)])
    public = [path for path in files_in(out) if not path.startswith("_ledger/")]
    reports = ["reports/index.html", f"reports/{run.run_id}.html"]
    assert public == sorted([*reports, *(f"{t}/{run.run_id}.parquet" for t in TABLES)])
    for name, table in run.tables().items():
        assert table.schema == TABLES[name].schema
        assert {(row["audit"], row["run_id"]) for row in table.to_pylist()} <= {("orders", run.run_id)}
    assert (run.as_of, run.n_drifts, column(run, "runs", "format_version")) == (day(10), 1, [FORMAT_VERSION])
    assert json.loads(json.dumps(run.summary()))["n_new_drifts"] == 1


def test_a_rerun_replaces_itself_alone(out):
    other = publish(out, 10, audit="other", drifts=[drift(3)])
    check = publish(out, 10, check=True, violations=[violation("a", 1)])
    publish(out, 10, drifts=[drift(8)])
    before = files_in(out)
    run = publish(out, 10, drifts=[drift(2), drift(8)])
    assert files_in(out) == before
    assert [len(r.table("drifts")) for r in (run, other)] + [len(check.table("violations"))] == [2, 1, 1]


def test_a_retry_after_success_returns_the_run(out):
    staging = stage(out, 10, drifts=[drift(8)])
    run = merge(staging, out)
    publish(out, 10, drifts=[drift(8)])
    publish(out, 11)
    assert merge(staging, out) == run
    with pytest.raises(DriftTasksError, match="no staged log"):
        merge(out / "_staging/never", out)


def test_a_try_whose_staged_files_another_has_published_returns_the_run(out, monkeypatch):
    rules = [{"stream": "all", "regime": 0, "template": "Init", "a": "order"}]
    staging, migrate, others = stage(out, 10, rules=rules), merging.migrate, []

    def overtaken(folder):
        monkeypatch.setattr(merging, "migrate", migrate)
        others.append(merge(staging, folder))

    monkeypatch.setattr(merging, "migrate", overtaken)
    assert [merge(staging, out)] == others
    assert column(others[0], "rules", "a") == ["order"]


def test_the_latest_run_is_the_one_with_the_latest_as_of(tmp_path):
    with pytest.raises(InputError, match="no published run"):
        store.open_run(tmp_path)
    runs = {night: publish(tmp_path, night) for night in (11, 12, 10)}
    assert store.list_runs(tmp_path) == [runs[10], runs[11], runs[12]]
    assert store.open_run(tmp_path) == runs[12]
    assert store.open_run(tmp_path, runs[10].run_id) == runs[10]


def test_two_sources_share_a_name_only_on_purpose(tmp_path):
    publish(tmp_path, 10, source="eu/orders.csv")
    with pytest.raises(InputError, match=r"eu/orders\.csv.*us/orders\.csv"):
        store.require_compatible(tmp_path, "orders", "us/orders.csv")
    with pytest.raises(InputError, match="name of its own"):
        publish(tmp_path, 10, source="us/orders.csv")
    assert store.open_run(tmp_path).source == "eu/orders.csv"
    assert (
        publish(tmp_path, 11, source="moved/orders.csv", options={"name": "orders"}).source
        == "moved/orders.csv"
    )


def test_a_newer_format_is_neither_read_nor_written_beside(tmp_path):
    run = publish(tmp_path, 10)
    newer = with_columns(run.table("runs"), format_version=FORMAT_VERSION + 1)
    pq.write_table(newer, tmp_path / "runs" / f"{run.run_id}.parquet")
    attempts = (store.open_run, lambda o: publish(o, 11, audit="other"), lambda o: dt.prune(o, keep=1))
    for attempt in attempts:
        with pytest.raises(InputError, match=f"format_version {FORMAT_VERSION + 1}"):
            attempt(tmp_path)
    assert len(pd.read_parquet(tmp_path / "runs")) == 1


def test_racing_runs_leave_one_whole_run_and_one_finding_each(out, monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 10)
    found = [[drift(8)], [drift(2), drift(8)], [drift(2), drift(5), drift(8)]]
    stagings = [stage(out, 10, drifts=drifts) for drifts in found] + [stage(out, 11, drifts=[drift(8)])]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda staging: merge(staging, out), stagings))
    tenth, eleventh = store.list_runs(out)
    assert tenth.n_drifts == len(tenth.table("drifts"))
    assert column(tenth, "changes", "drift_id") == column(tenth, "drifts", "drift_id")
    assert column(tenth, "drifts", "drift_id")[-1:] == column(eleventh, "drifts", "drift_id")
    assert len(ledger(tenth)) == 3


def test_a_lease_is_kept_while_its_holder_lives_and_lapses_when_it_dies(s3, monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 2)
    folder, entered = s3.location("store/lease"), []

    def enter():
        with locking.exclusively(folder):
            entered.append(True)

    (folder / "claims/dead").write_bytes(b"")
    with ThreadPoolExecutor(1) as pool, locking.exclusively(folder):
        rival = pool.submit(enter)
        time.sleep(4)
        assert not entered
    rival.result()
    assert entered and not files_in(folder)


def test_a_run_that_lost_its_lease_commits_nothing(s3):
    home = Home(s3.location("store/stalled"), "orders")
    with home.locked() as writer, pytest.raises(DriftTasksError, match="lost its lock"):
        home.file("claims").remove_folder()
        writer.commit({"runs/a.parquet": b"late"})
    assert not (home.out / "runs/a.parquet").exists()


def test_only_the_staging_data_of_dead_runs_is_swept(tmp_path):
    out = Location.of(tmp_path)
    waiting, abandoned, alive = (stage(out, night) for night in (1, 2, 3))
    with leftovers.owned(alive):
        long_ago = time.time() - leftovers.ABANDONED_AFTER.total_seconds() - 60
        for staging in (abandoned, alive):
            folder = tmp_path / "_staging" / staging.name
            for path in (folder, *folder.rglob("*")):
                os.utime(path, (long_ago, long_ago))
        publish(out, 10)
        assert {staging.name for staging in (out / "_staging").children()} == {waiting.name, alive.name}
    assert (out / "_staging").children() == [waiting]


def test_a_report_is_drawn_again_without_unmasking(tmp_path):
    for audit, masked, asked in (("a", True, False), ("b", False, True), ("c", False, False)):
        run = publish(tmp_path, 10, audit=audit, mask_case_ids=masked, drifts=[drift(8)])
        run.report.write_bytes(b"")
        redraw_report(run, asked)
        page = run.report.read_bytes()
        assert b"The process changed" in page
        assert (b"alice@example.org" in page) == (audit == "c")


def test_pruning_keeps_the_latest_runs_and_the_memory_of_drifts(out):
    for night in (12, 10, 11):
        found = {"drifts": [drift(8)], "violations": [violation(f"case {night}", night - 1)]}
        run = publish(out, night, options={"as_of": day(night)}, **found)
    other = publish(out, 1, audit="other")
    alert_of(run)
    (out / "models/orders_20240111T000000Z/all_0.pnml").write_bytes(b"<pnml/>")
    assert dt.prune(out, keep=2) == ["orders_20240111T000000Z"]
    assert dt.prune(out, older_than="36500d") == dt.prune(out, keep=1, audit="other") == []
    assert dt.prune(out, older_than="1d") == ["orders_20240112T000000Z"]
    assert [run.run_id for run in store.list_runs(out)] == [other.run_id, "orders_20240113T000000Z"]
    assert not [path for path in files_in(out) if "20240111" in path or "20240112" in path]
    assert [entry["case_id"] for entry in ledger(run)] == ["case-8", "case 12"]
    assert alert_of(publish(out, 10, drifts=[drift(8)])) is None


@pytest.mark.parametrize("options", [{}, {"keep": 0}, {"older_than": "soon"}, {"keep": 1, "audit": "typo"}])
def test_pruning_refuses_an_unclear_request(tmp_path, options):
    runs = [publish(tmp_path, night) for night in (10, 11)]
    with pytest.raises(InputError):
        dt.prune(tmp_path, **options)
    assert store.list_runs(tmp_path) == runs

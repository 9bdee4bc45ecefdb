"""Carrying on from files that the release with format 1 wrote."""

import shutil
from itertools import count

import pandas as pd
import pyarrow.parquet as pq
import pytest

from drift_tasks import store
from drift_tasks.location import Location
from drift_tasks.store.migration import migrate
from drift_tasks.tables import FORMAT_VERSION, TABLES
from tests.store import format_1
from tests.store.staged import alert_of, column, day, ledger, news_of, publish, shift, statuses, stream
from tests.store.test_failures import is_killed


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(format_1.ARCHIVE, tmp_path)
    return tmp_path / "out"


def files_of(out):
    return {str(f.relative_to(out)): pq.read_table(f) for f in out.glob("[!_]*/*.parquet")}


def assert_migrated(out, before):
    after = files_of(out)
    for path, table in before.items():
        names = [name for name in table.column_names if name != "format_version"]
        assert after[path].select(names) == table.select(names)
    for name, contract in TABLES.items():
        assert list(pd.read_parquet(out / name).columns) == contract.schema.names
        assert [t.schema for p, t in after.items() if p.startswith(f"{name}/")] == [contract.schema] * len(
            store.list_runs(out)
        )
    assert set(pd.read_parquet(out / "runs").format_version) == {FORMAT_VERSION}


def test_old_runs_open_whole_without_being_written_to(old):
    before = files_of(old)
    for run in store.list_runs(old):
        assert {name: table.schema for name, table in run.tables().items()} == {
            name: contract.schema for name, contract in TABLES.items()
        }
        assert (len(run.table("drifts")), run.summary()["n_new_shifts"]) == (run.n_drifts, 0)
    assert len(before) > 30 and files_of(old) == before


def test_the_next_nights_repeat_no_alert(old):
    before, known = files_of(old), store.open_run(old, "orders_20240131T000000Z")
    drift_ids = column(known, "drifts", "drift_id")
    for night in (31, 32):
        run = format_1.audit(old, night)
        assert (alert_of(run), alert_of(format_1.screen(old, night))) == (None, None)
    assert drift_ids and column(run, "drifts", "drift_id") == drift_ids
    assert ("silence", "open") in statuses(run)
    assert_migrated(old, before)
    assert news_of(format_1.screen(old, 33)) == {"violation": 1}


def test_the_first_run_records_earlier_shifts_without_an_alert(old):
    def night(number, *starts):
        shifts = [shift(start, activity=str(start), stream="north") for start in starts]
        streams = [stream("north", last=number, verdict="too_few_cases", reason="Too few to judge the flow.")]
        return publish(
            old, number, options={"name": "orders", "by": "region"}, streams=streams, shifts=shifts
        )

    run = night(31, 12, 30.5)
    assert (column(run, "shifts", "is_new"), news_of(run)) == ([False, True], {"shift": 1})
    assert statuses(run).count(("shift", "open")) == 2
    assert column(night(31, 12, 30.5), "shifts", "is_new") == [False, True]
    assert news_of(night(32, 12, 30.5, 29)) == {"shift": 1}


def test_tables_whose_ledger_was_lost_are_migrated_too(old):
    before = files_of(old)
    shutil.rmtree(old / "_ledger")
    publish(old, 31, audit="other")
    assert_migrated(old, before)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_killed_migration_is_finished_by_the_next(old, tmp_path):
    before, clean = files_of(old), Location.of(shutil.copytree(old, tmp_path / "clean"))
    migrate(clean)
    for step in count(0, 23):
        out = Location.of(here := shutil.copytree(old, tmp_path / str(step)))
        if not is_killed(out, step, lambda out=out: migrate(out)):
            break
        assert [run.n_drifts for run in store.list_runs(out)] == [
            len(run.table("drifts")) for run in store.list_runs(out)
        ]
        migrate(out)
        assert files_of(here) == files_of(tmp_path / "clean")
        assert ledger(store.open_run(out, "orders_20240131T000000Z")) == ledger(
            store.open_run(clean, "orders_20240131T000000Z")
        )
    assert step > 100
    assert_migrated(here, before)


def test_the_latest_old_run_gets_its_findings(old):
    migrate(Location.of(old))
    findings = store.open_run(old, "orders_20240131T000000Z").table("findings").to_pylist()
    assert {(row["kind"], row["status"]) for row in findings} == {
        ("silence", "open"),
        ("drift", "open"),
        ("drift", "withdrawn"),
    }
    assert all(day(7) < row["changed_at"] < day(26) for row in findings)

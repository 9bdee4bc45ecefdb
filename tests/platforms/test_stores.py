"""Google Cloud Storage and Azure Blob Storage, on emulators."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

import drift_tasks as dt
from drift_tasks import simulation, store
from drift_tasks.store.atomic import list_files
from tests.store import test_failures
from tests.store.staged import drift, publish


@pytest.fixture(params=["gcs", "azure"])
def out(request):
    return request.getfixturevalue(request.param).location(uuid4().hex)


test_a_killed_publisher = test_failures.test_after_a_kill_at_any_step_a_retry_gives_the_tables_of_a_clean_run


@pytest.mark.parametrize("workers", [None, 1])
def test_an_audit_reads_and_publishes_there(out, workers):
    simulation.write(out / "logs/a.parquet", simulation.SimulationSettings(cases=1500, drifts=1))
    run = dt.audit(out / "logs/*.parquet", out / "results", workers=workers)
    assert (run.n_cases, run.n_drifts) == (1500, 1)
    assert dt.open_run(out / "results").tables() == run.tables()
    assert not list_files(out / "results/_staging", recursive=True)


def test_runs_side_by_side_tell_of_a_drift_once_and_are_pruned(out):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda night: publish(out, night, drifts=[drift(8)]), (10, 11)))
    assert len({run.table("drifts")["drift_id"][0].as_py() for run in runs}) == 1
    latest = publish(out, 12)
    dt.prune(out, keep=1)
    assert [run.run_id for run in store.list_runs(out)] == [latest.run_id]


def test_a_kill_while_replacing_a_file_leaves_the_old_one(out, monkeypatch):
    file, streams = out / "file", []
    file.write_bytes(b"old")

    def open_and_die(place, data):
        streams.append(place.filesystem.open_output_stream(place.path))
        raise test_failures.Killed

    with monkeypatch.context() as patch, pytest.raises(test_failures.Killed):
        patch.setattr(type(file), "write_bytes", open_and_die)
        file.replace_bytes(b"new")
    assert file.read_bytes() == b"old"
    streams.clear()
    file.replace_bytes(b"new")
    assert file.read_bytes() == b"new"

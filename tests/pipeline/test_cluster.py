"""Real Dask clusters: embedded, and existing ones with their faults."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import dask
import psutil
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster, Security, WorkerPlugin

import drift_tasks as dt
from drift_tasks.location import Location
from drift_tasks.pipeline.runtime import capacity, remote
from drift_tasks.pipeline.runtime.runner import open_runner
from drift_tasks.pipeline.stages.detect import detect_drifts
from drift_tasks.pipeline.stages.merge import merge_results
from drift_tasks.pipeline.stages.mine import mine_rules
from drift_tasks.pipeline.stages.partition import partition_log
from drift_tasks.pipeline.staging import new_staging
from drift_tasks.settings import AuditSettings, ClusterSettings
from tests.pipeline.logs import loan_events, results


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "events.parquet"
    pq.write_table(loan_events(), path)
    return path


@pytest.fixture(scope="module")
def clean_results(source, tmp_path_factory):
    return results(dt.audit(source, tmp_path_factory.mktemp("out")))


@contextmanager
def existing_cluster(**options):
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(threads_per_worker=1, **loopback, **options) as cluster, Client(cluster) as client:
        yield client


def test_the_embedded_cluster_listens_on_loopback_only(tmp_path):
    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {c.laddr for process in processes for c in process.net_connections() if c.status == "LISTEN"}

    before = listening()
    with open_runner(ClusterSettings(workers=1)) as runner:
        runner.start(Location.of(tmp_path), 0)
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}


def test_a_script_needs_no_main_guard(source, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys, drift_tasks as dt\nprint(dt.audit(*sys.argv[1:], workers=1).n_drifts)\n")
    done = subprocess.run([sys.executable, script, source, tmp_path / "out"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr


def test_a_worker_killed_in_each_stage_changes_nothing(source, clean_results, tmp_path):
    fuse, out = tmp_path / "fuse", Location.of(tmp_path / "out")

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing":
                try:
                    fuse.unlink()
                except FileNotFoundError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    with existing_cluster(n_workers=2) as client:
        client.register_plugin(DieOnce())
        settings, staging = AuditSettings(scheduler=client.scheduler.address, partitions=4), new_staging(out)
        with open_runner(settings) as runner:
            for stage in (
                lambda: partition_log(source, staging, settings, runner, out=out),
                lambda: detect_drifts(staging, settings, runner),
                lambda: mine_rules(staging, settings, runner),
            ):
                fuse.touch()
                stage()
                assert not fuse.exists()
    assert results(merge_results(staging, out, settings)) == clean_results


def test_an_existing_cluster_with_tls_and_its_unfit_workers(source, clean_results, tmp_path):
    keys = Security.temporary()
    files = {
        "tls_ca_file": keys.tls_ca_file,
        "tls_cert": keys.tls_client_cert,
        "tls_key": keys.tls_client_key,
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with existing_cluster(n_workers=1, security=keys) as client:
        options = {"scheduler": client.scheduler.address} | {name: str(tmp_path / name) for name in files}
        (worker,) = client.nthreads()
        assert results(dt.audit(source, tmp_path / "out", **options)) == clean_results

        # The same path, but another folder for each process: as a local disk is on another machine.
        with open_runner(ClusterSettings(**options)) as runner, pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            private = Location(Location.of(tmp_path).filesystem, "/proc/self/cwd/staging")
            with pytest.raises(dt.DriftTasksError, match=f"{worker} cannot read and write"):
                runner.start(private, 0)

        client.run(lambda: setattr(sys.modules["drift_tasks"], "__version__", "0.0.1"))
        with pytest.raises(dt.DriftTasksError, match=f"{worker} has Drift Tasks 0.0.1"):
            dt.audit(source, tmp_path / "out", **options)


def test_cancelling_drops_the_tasks_that_wait(tmp_path):
    marks = tmp_path / "marks"
    marks.mkdir()

    def slow(number):
        (marks / str(number)).touch()
        time.sleep(0.5)

    def cancel_once_started():
        while not any(marks.iterdir()):
            time.sleep(0.05)
        runner.cancel()

    with existing_cluster(n_workers=1) as client:
        with open_runner(ClusterSettings(scheduler=client.scheduler.address)) as runner:
            runner.start(Location.of(tmp_path), 0)
            threading.Thread(target=cancel_once_started, daemon=True).start()
            with pytest.raises(dt.DriftTasksError, match="cancelled"):
                runner.map(slow, range(200))
        while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            time.sleep(0.05)
    assert len(list(marks.iterdir())) < 100


def test_the_dashboard_shows_each_step_by_name(source, tmp_path):
    with existing_cluster(n_workers=1, processes=False, protocol="tcp://") as client:
        dt.audit(source, tmp_path, scheduler=client.scheduler.address)
        names = set(client.cluster.scheduler.task_prefixes)
    steps = {
        "reading-events",
        "grouping-events-into-cases",
        "ordering-cases",
        "detecting-drifts",
        "mining-rules",
    }
    assert steps <= names
    assert "working" not in names


def test_a_large_log_stays_on_threads_where_a_failure_drops_the_tasks_that_wait(tmp_path):
    begun = []

    def fail(number):
        begun.append(number)
        raise KeyError(os.getpid())

    with open_runner(ClusterSettings()) as runner:
        runner.start(Location.of(tmp_path), 10**9)
        with pytest.raises(KeyError, match=str(os.getpid())):
            runner.map(fail, range(1000))
    assert len(begun) <= runner.n_workers


def test_an_adaptive_cluster_at_zero_workers_scales_up(source, clean_results, tmp_path):
    with existing_cluster(n_workers=0, processes=False, protocol="tcp://") as client:
        client.cluster.adapt(minimum=0, maximum=2, interval="100ms", wait_count=10)
        assert results(dt.audit(source, tmp_path, scheduler=client.scheduler.address)) == clean_results


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_run_stops_with_what_it_has_lost(tmp_path, monkeypatch, lost):
    monkeypatch.setattr(remote, "_WORKERLESS_SECONDS", 1)
    monkeypatch.setitem(dask.config.get("distributed.comm.timeouts"), "connect", "2s")
    with existing_cluster(n_workers=1, processes=False, protocol="tcp://") as client:
        cluster, address = client.cluster, client.scheduler.address
        (worker,) = cluster.workers.values()
        with open_runner(ClusterSettings(scheduler=address)) as runner:
            runner.start(Location.of(tmp_path), 0)
            threading.Timer(
                0.3, cluster.sync, [(worker if lost == "workers" else cluster.scheduler).close]
            ).start()
            cause = (
                f"{address} has had no workers"
                if lost == "workers"
                else f"lost the Dask scheduler at {address}"
            )
            with pytest.raises(dt.DriftTasksError, match=cause):
                runner.map(time.sleep, [0.05] * 200)


def test_a_small_container_on_a_large_machine_gets_few_workers(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(f"{4 << 30}\n")
    monkeypatch.setattr(capacity, "_CGROUP_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr("dask.system.CPU_COUNT", 32)
    with open_runner(ClusterSettings()) as runner:
        runner.start(Location.of(tmp_path), 10**9)
        threads = runner.map(lambda _: time.sleep(0.01) or threading.get_ident(), range(40))
    assert runner.n_workers == len(set(threads)) == 4


def test_items_with_one_home_run_on_one_worker(tmp_path):
    with open_runner(ClusterSettings(workers=2)) as runner:
        runner.start(Location.of(tmp_path), 0)
        first, second, third, fourth = runner.map(lambda _: os.getpid(), range(4), homes=[0, 1, 1, 2])
    assert first == fourth != second == third

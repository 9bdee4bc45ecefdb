"""Starts the embedded Dask cluster, or connects to an existing one and checks its workers."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any
from uuid import uuid4

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, KilledWorker, LocalCluster, Security

from drift_tasks import __version__
from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.location import Location
from drift_tasks.settings import ClusterSettings

_WORKER_WAIT_SECONDS = 120
_POLL_SECONDS = 0.5

_EMBEDDED_CONFIG = {
    # Tasks return little, so there is nothing to spill, and a paused worker would never resume.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's default makes glibc return freed memory at once, and each new array then faults its pages in.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 1 << 25,
}


@contextmanager
def connect(settings: ClusterSettings, staging: Location) -> Iterator[Client]:
    with open_client(settings) if settings.scheduler else _embedded(settings) as client:
        if settings.scheduler:
            _require_shared(client, staging)
        yield client


def compute(client: Client, graph: dict[Any, Any], advance: Callable[[int], None]) -> list[Any]:
    """The results of a graph's tasks. `advance` hears how many more are done, and may raise to end them."""
    futures = client.get(graph, list(graph), sync=False) if graph else []
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    try:
        n_waiting = len(futures)
        while n_waiting:
            advance(0)
            with suppress(Empty):
                if (future := ended.get(timeout=_POLL_SECONDS)).status != "finished":
                    future.result()
                n_waiting -= 1
                advance(1)
        return list(client.gather(futures))
    except KilledWorker as error:
        raise DriftTasksError(
            f"A task ended each worker that ran it, last {error.last_worker.address}, most likely for "
            "lack of memory. Give the workers more memory, or the run more partitions."
        ) from error
    finally:
        for future in futures:
            future.release()


@contextmanager
def _embedded(settings: ClusterSettings) -> Iterator[Client]:
    try:
        memory_limit = parse_bytes(settings.memory_limit) if settings.memory_limit else "auto"
    except ValueError:
        raise InputError(
            f"Cannot use memory_limit={settings.memory_limit!r}: give a size, such as 2GB."
        ) from None
    with (
        dask.config.set(_EMBEDDED_CONFIG),
        _empty_main(),
        LocalCluster(
            n_workers=settings.workers or CPU_COUNT,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            security=True,  # Without keys, any user of this machine could run code on the workers.
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _empty_main() -> Iterator[None]:
    """A spawned worker runs its parent's main script again, which may be Airflow or an unguarded program."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def open_client(settings: ClusterSettings) -> Iterator[Client]:
    """A client of an existing cluster, once it has workers with this version of the package."""
    security = None
    if settings.tls_ca_file or settings.tls_cert:
        security = Security(
            require_encryption=True,
            tls_ca_file=settings.tls_ca_file,
            tls_client_cert=settings.tls_cert,
            tls_client_key=settings.tls_key,
        )
    try:
        client = Client(settings.scheduler, security=security, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise DriftTasksError(
            f"Cannot connect to the Dask scheduler at {settings.scheduler}: {error}"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, _WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise DriftTasksError(f"The Dask scheduler at {settings.scheduler} has no workers.") from None
        _require_same_version(client)
        yield client


def _require_same_version(client: Client) -> None:
    def installed_version() -> str:  # Nested, so that it is sent whole to workers that lack the package.
        import drift_tasks

        return drift_tasks.__version__

    for worker, version in client.run(installed_version, on_error="return").items():
        if version != __version__:
            found = f"Drift Tasks {version}" if isinstance(version, str) else "no working Drift Tasks"
            raise DriftTasksError(
                f"The Dask worker {worker} has {found}. Install version {__version__} there."
            )


def _require_shared(client: Client, staging: Location) -> None:
    """A path that exists on a worker may be its own disk, so each must find a file that only we wrote."""
    folder = staging / f"probe-{uuid4().hex}"
    (folder / "client").write_bytes(b"")
    try:
        for worker, error in client.run(_answer_probe, folder, on_error="return").items():
            if error is not None:
                raise DriftTasksError(
                    f"The Dask worker {worker} cannot read and write the staging area {staging} "
                    f"({type(error).__name__}). Put the results on a shared file system or on S3."
                )
    finally:
        folder.remove_folder()


def _answer_probe(folder: Location) -> None:
    (folder / uuid4().hex).write_bytes((folder / "client").read_bytes())

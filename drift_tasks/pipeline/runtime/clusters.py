"""Starts the embedded Dask cluster, or connects to an existing one."""

import logging
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.process import AuthenticationString  # type: ignore[attr-defined]
from types import ModuleType
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, Security

from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.pipeline.runtime.capacity import count_workers, memory_bytes
from drift_tasks.settings import ClusterSettings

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
def open_client(settings: ClusterSettings) -> Iterator[Client]:
    with _existing(settings) if settings.scheduler else _embedded(settings) as client:
        yield client


@contextmanager
def _embedded(settings: ClusterSettings) -> Iterator[Client]:
    n_workers = settings.workers or count_workers()
    try:
        memory_limit = parse_bytes(settings.memory_limit or memory_bytes() // n_workers)
    except ValueError:
        raise InputError(
            f"Cannot use memory_limit={settings.memory_limit!r}: give a size, such as 2GB."
        ) from None
    with (
        dask.config.set(_EMBEDDED_CONFIG),
        _empty_main(),
        _as_plain_process(),
        LocalCluster(
            n_workers=n_workers,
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
def _as_plain_process() -> Iterator[None]:
    """Celery's processes are daemonic, which forbids children, and their key refuses to be sent to one."""
    process: Any = multiprocessing.current_process()
    config = process._config
    process._config = config | {"daemon": False, "authkey": AuthenticationString(config["authkey"])}
    try:
        yield
    finally:
        process._config = config


def _existing(settings: ClusterSettings) -> Client:
    security = None
    if settings.tls_ca_file or settings.tls_cert:
        security = Security(
            require_encryption=True,
            tls_ca_file=settings.tls_ca_file,
            tls_client_cert=settings.tls_cert,
            tls_client_key=settings.tls_key,
        )
    try:
        return Client(settings.scheduler, security=security, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise DriftTasksError(
            f"Cannot connect to the Dask scheduler at {settings.scheduler}: {error}"
        ) from error

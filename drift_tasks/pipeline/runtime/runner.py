"""Runs Dask tasks: on this process's threads, unless a cluster is asked for or pays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa

from drift_tasks.errors import BoundToProcessError, DriftTasksError
from drift_tasks.location import Location
from drift_tasks.pipeline.runtime.capacity import count_cores, count_workers
from drift_tasks.pipeline.runtime.progress import QUIET_SECONDS, Progress
from drift_tasks.settings import ClusterSettings

if TYPE_CHECKING:
    from drift_tasks.pipeline.runtime.remote import Remote


_CLUSTER_START_SECONDS = 3.5
"""With the imports and kernels that each new process loads."""
_TINY_LOG_EVENTS = 100_000
"""Up to here, a second thread saves less time than importing Dask takes."""
_SECONDS_AN_EVENT = 2e-7
_MOST_ITEMS_A_TASK = 8


class Runner:
    def __init__(self, settings: ClusterSettings, resources: ExitStack, quiet_seconds: float) -> None:
        self._settings = settings
        self._resources = resources
        self._cancelled = Event()
        self._quiet_seconds = quiet_seconds
        self._progress = Progress("Working", quiet_seconds)
        self._threads: ThreadPoolExecutor | None = None
        self._n_threads = 1
        self._is_locked = False
        self._remote: Remote | None = None

    @property
    def n_workers(self) -> int:
        return max(self._remote.n_threads, 1) if self._remote else self._n_threads

    @property
    def is_one_machine(self) -> bool:
        return not self._settings.scheduler

    def start(self, staging: Location | None, n_events: int, locked_seconds: float = 0) -> None:
        """Get workers that suit a stage, unless an earlier one did.

        Work on events releases Python's lock. Work per stream holds it, for about `locked_seconds` in all,
        and only processes can share that. Where it prevails, threads would just contend, so one does it all.
        """
        settings = self._settings
        is_asked_for = settings.scheduler or settings.workers or settings.memory_limit
        is_tiny = n_events <= _TINY_LOG_EVENTS and locked_seconds < _CLUSTER_START_SECONDS
        self._is_locked = locked_seconds > n_events * _SECONDS_AN_EVENT
        if self._remote or (is_tiny and not is_asked_for):
            return
        if self._threads is None:
            self._n_threads = count_workers()
            self._threads = self._resources.enter_context(ThreadPoolExecutor(self._n_threads))
            pa.set_cpu_count(min(pa.cpu_count(), count_cores()))  # Arrow does not see a container's quota.
        if is_asked_for or locked_seconds * (1 - 1 / self._n_threads) > _CLUSTER_START_SECONDS:
            from drift_tasks.pipeline.runtime.clusters import open_client
            from drift_tasks.pipeline.runtime.remote import Remote

            client = self._resources.enter_context(open_client(settings))
            self._remote = Remote(client, staging if settings.scheduler else None)
            with self.step("Waiting for a Dask worker"):
                self._advance(added=1)
                self._remote.await_workers(self._advance)

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        """Name the tasks run within, on Dask's dashboard and in the display of progress."""
        outer = self._progress
        try:
            with closing(Progress(label, self._quiet_seconds)) as self._progress:
                yield
        finally:
            self._progress = outer

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        quick: bool = False,
        homes: Sequence[int] | None = None,
    ) -> list[Result]:
        """The first failure cancels the rest. May be called from several threads.

        Dask spends milliseconds on a task, so many items share one, above all if each is `quick`.
        On a cluster, items with equal `homes` prefer the same worker, which may still hold their files.
        """
        items = list(items)
        size = min(max(len(items) // (self.n_workers * (2 if quick else 16)), 1), _MOST_ITEMS_A_TASK)
        homes = homes if self._remote else None
        size = size if homes is None else 1
        name = "-".join([*self._progress.label.lower().split(), uuid4().hex])
        # Within a partial, Dask does not search the arguments for keys and nested tasks.
        tasks = {
            (name, first): partial(_each, function, items[first : first + size])
            for first in range(0, len(items), size)
        }
        self._advance(added=len(tasks))
        return [result for batch in self._compute(tasks, homes) for result in batch]

    def _compute(self, tasks: dict[tuple[str, int], Any], homes: Sequence[int] | None) -> Any:
        if self._remote:
            with suppress(BoundToProcessError):
                return self._remote.compute(tasks, self._advance, homes)
        if self._threads is None or self._is_locked:
            return [self._run_here(task) for task in tasks.values()]
        import dask.threaded

        after_task = (None, None, None, lambda *_: self._advance(done=1), None)
        graph = {key: (task,) for key, task in tasks.items()}
        return dask.threaded.get(graph, list(graph), pool=self._threads, callbacks=[after_task])

    def _run_here(self, task: Callable[[], Any]) -> Any:
        result = task()
        self._advance(done=1)
        return result

    def cancel(self) -> None:
        """From any thread: drop the tasks that wait, and make the running stage raise."""
        self._cancelled.set()

    def _advance(self, done: int = 0, added: int = 0) -> None:
        if self._cancelled.is_set():
            raise DriftTasksError("The run was cancelled.")
        self._progress.advance(done, added)


def _each[Item, Result](function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]


@contextmanager
def open_runner(settings: ClusterSettings, quiet_seconds: float = QUIET_SECONDS) -> Iterator[Runner]:
    with ExitStack() as resources:
        yield Runner(settings, resources, quiet_seconds)

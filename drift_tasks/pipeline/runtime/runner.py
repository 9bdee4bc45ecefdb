"""Runs Dask tasks: on this process's threads, unless a cluster is asked for or pays."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from threading import Event
from typing import Any, TypeVar
from uuid import uuid4

import dask.threaded
from dask.system import CPU_COUNT

from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.pipeline.runtime.progress import Progress
from drift_tasks.settings import ClusterSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work on events releases the GIL. Work per stream holds it, and this many streams repay starting processes.
_MOST_STREAMS_ON_THREADS = 2000
_MOST_ITEMS_A_TASK = 8


class Runner:
    def __init__(self, settings: ClusterSettings, resources: ExitStack) -> None:
        self._settings = settings
        self._resources = resources
        self._cancelled = Event()
        self._progress = Progress("Working")
        self._threads = resources.enter_context(ThreadPoolExecutor(CPU_COUNT))
        self._client: Any = None
        self.n_workers: int = CPU_COUNT

    def start(self, staging: Location, n_events: int, n_streams: int = 1) -> None:
        """Move to a cluster if one suits the log, unless an earlier stage did."""
        settings = self._settings
        pays = n_streams > _MOST_STREAMS_ON_THREADS and self.n_workers > 1
        if self._client is None and (settings.scheduler or settings.workers or settings.memory_limit or pays):
            from drift_tasks.pipeline.runtime.clusters import connect

            self._client = self._resources.enter_context(connect(settings, staging))
            self.n_workers = sum(self._client.nthreads().values())

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        """Name the tasks run within, on Dask's dashboard and in the display of progress."""
        with closing(Progress(label)) as self._progress:
            yield

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], quick: bool = False
    ) -> list[Result]:
        """The first failure cancels the rest. May be called from several threads.

        Dask spends milliseconds on a task, so many items share one, above all if each is `quick`.
        """
        items = list(items)
        size = min(max(len(items) // (self.n_workers * (2 if quick else 16)), 1), _MOST_ITEMS_A_TASK)
        name = "-".join([*self._progress.label.lower().split(), uuid4().hex])
        # Within a partial, Dask does not search the arguments for keys and nested tasks.
        graph = {
            (name, first): (partial(_each, function, items[first : first + size]),)
            for first in range(0, len(items), size)
        }
        self._advance(added=len(graph))
        if self._client is None:
            after_task = (None, None, None, lambda *_: self._advance(done=1), None)
            batches = dask.threaded.get(graph, list(graph), pool=self._threads, callbacks=[after_task])
        else:
            from drift_tasks.pipeline.runtime.clusters import compute

            batches = compute(self._client, graph, self._advance)
        return [result for batch in batches for result in batch]

    def cancel(self) -> None:
        """From any thread: drop the tasks that wait, and make the running stage raise."""
        self._cancelled.set()

    def _advance(self, done: int = 0, added: int = 0) -> None:
        if self._cancelled.is_set():
            raise DriftTasksError("The run was cancelled.")
        self._progress.advance(done, added)


def _each(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]


@contextmanager
def open_runner(settings: ClusterSettings) -> Iterator[Runner]:
    with ExitStack() as resources:
        yield Runner(settings, resources)

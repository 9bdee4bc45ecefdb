"""Runs tasks: on Dask, or on threads where the log is too small to repay a cluster's start."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Event
from typing import TypeVar

from drift_tasks.collector import collecting_rarely
from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.pipeline.runtime.progress import Progress
from drift_tasks.settings import ClusterSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALL_LOG_EVENTS = 4_000_000
_SMALL_LOG_STREAMS = 2000
_POLL_SECONDS = 0.5
_MOST_ITEMS_A_TASK = 8


class Runner:
    def __init__(self, settings: ClusterSettings, resources: ExitStack) -> None:
        self._settings = settings
        self._resources = resources
        self._cancelled = Event()
        self._progress = Progress("Working")
        self._executor: Executor | None = None
        self._is_on_dask = False
        self.n_workers = 1

    def start(self, staging: Location, n_events: int, n_streams: int = 1) -> None:
        """Get workers that suit the log, unless an earlier stage did."""
        settings = self._settings
        is_asked_for = settings.scheduler or settings.workers or settings.memory_limit
        is_large = n_events > _SMALL_LOG_EVENTS or n_streams > _SMALL_LOG_STREAMS
        if (is_asked_for or is_large) and not self._is_on_dask:
            from drift_tasks.pipeline.runtime.clusters import connect

            self._executor, self.n_workers = self._resources.enter_context(connect(settings, staging))
            self._is_on_dask = True
        elif self._executor is None:
            self.n_workers = os.cpu_count() or 1
            self._executor = self._resources.enter_context(ThreadPoolExecutor(self.n_workers))

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        """Show the progress of the tasks run within, under this label."""
        self._progress = Progress(label)
        try:
            yield
        finally:
            self._progress.close()

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], quick: bool = False
    ) -> list[Result]:
        """The first failure cancels the rest. May be called from several threads.

        Dask spends milliseconds on a task, so many items share one, above all if each is `quick`.
        """
        assert self._executor is not None, "A stage starts the runner before it maps."
        self._raise_if_cancelled()
        items = list(items)
        size = min(max(len(items) // (self.n_workers * (2 if quick else 16)), 1), _MOST_ITEMS_A_TASK)
        batches = (items[start : start + size] for start in range(0, len(items), size))
        # Within a partial, Dask does not search the arguments for keys and nested tasks.
        futures = [self._executor.submit(partial(_each, function, batch)) for batch in batches]
        self._progress.advance(added=len(futures))
        running = set(futures)
        try:
            while running:
                done, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                self._raise_if_cancelled()
                for future in done:
                    future.result()
                self._progress.advance(done=len(done))
        finally:
            for future in running:
                future.cancel()
        return [result for future in futures for result in future.result()]

    def cancel(self) -> None:
        """From any thread: drop the tasks that wait, and make the running stage raise."""
        self._cancelled.set()

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise DriftTasksError("The run was cancelled.")


def _each(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]


@contextmanager
def open_runner(settings: ClusterSettings) -> Iterator[Runner]:
    with collecting_rarely(), ExitStack() as resources:
        yield Runner(settings, resources)

"""Runs tasks on a Dask cluster whose workers may come and go."""

import operator
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Lock
from time import monotonic
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from drift_tasks import __version__
from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location

_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 120
_WORKERLESS_SECONDS = 600  # An adaptive cluster may first have to start a machine.


class Remote:
    """Each worker is checked when it is first seen: for this version, and for access to `staging`."""

    def __init__(self, client: Client, staging: Location | None = None) -> None:
        self._client = client
        self._address = client.scheduler.address
        self._staging = staging
        self._checked: set[str] = set()
        self._checking = Lock()
        self._workers: list[str] = []
        self.n_threads = 0

    def await_workers(self, advance: Callable[[int], None]) -> None:
        """Only a task makes an adaptive cluster start a worker."""
        self.compute({(f"awaiting-workers-{uuid4().hex}", 0): int}, advance)

    def compute(
        self,
        tasks: Mapping[Any, Callable[[], Any]],
        advance: Callable[[int], None],
        homes: Sequence[int] | None = None,
    ) -> list[Any]:
        """The results of tasks, by key. `advance` hears how many more are done, and may raise to end them."""
        # As bytes, so that the scheduler needs none of our libraries.
        graph = {key: (operator.call, (pickle.loads, cloudpickle.dumps(task))) for key, task in tasks.items()}
        self.check_workers()
        futures = self._submit(graph, homes) if graph else []
        try:
            self._wait(futures, advance)
            return list(self._client.gather(futures))
        except KilledWorker as error:
            raise DriftTasksError(
                f"A task ended each worker that ran it, last {error.last_worker.address}, most likely for "
                "lack of memory. Give the workers more memory, or the run more partitions."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise self._lost(error) from error
        finally:
            for future in futures:
                future.release()

    def _submit(self, graph: dict[Any, Any], homes: Sequence[int] | None) -> Any:
        if homes is None or not (workers := self._workers):
            return self._client.get(graph, list(graph), sync=False)
        return [
            self._client.get(
                {key: graph[key]},
                key,
                workers=[workers[home % len(workers)]],
                allow_other_workers=True,
                sync=False,
            )
            for key, home in zip(graph, homes, strict=True)
        ]

    def _wait(self, futures: list[Any], advance: Callable[[int], None]) -> None:
        ended: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        # A future whose worker died after it had finished is pending again, so its status decides.
        waiting, last_seen = futures, monotonic()
        while waiting:
            with suppress(Empty):
                ended.get(timeout=_POLL_SECONDS)
                while True:
                    ended.get_nowait()
            still = [future for future in futures if future.status != "finished"]
            advance(len(waiting) - len(still))
            waiting, failed = still, [future for future in still if future.status in ("error", "cancelled")]
            if self.check_workers():  # First, since an unfit worker explains a failure.
                last_seen = monotonic()
            if failed:
                failed[0].result()
            if monotonic() - last_seen > _WORKERLESS_SECONDS:
                raise DriftTasksError(
                    f"The Dask scheduler at {self._address} has had no workers for {_WORKERLESS_SECONDS} "
                    "seconds. See in its log why they left or did not start."
                )

    def check_workers(self) -> int:
        """Returns the number of their threads."""
        with self._checking:
            with self._asking_the_scheduler():
                threads = self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
            if new := [worker for worker in threads if worker not in self._checked]:
                self._require_same_version(new)
                if self._staging is not None:
                    self._require_shared(new, self._staging)
                self._checked.update(new)
            self._workers, self.n_threads = sorted(threads), sum(threads.values())
            return self.n_threads

    @contextmanager
    def _asking_the_scheduler(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost("the connection is closed")
        try:
            yield
        except (OSError, CancelledError) as error:
            raise self._lost(error) from error

    def _lost(self, cause: object) -> DriftTasksError:
        return DriftTasksError(
            f"The run has lost the Dask scheduler at {self._address}: {cause or 'no answer'}"
        )

    def _ask(self, workers: list[str], function: Callable[..., object], *arguments: object) -> dict[str, Any]:
        """The answers, or errors, of those workers that are still there."""
        with self._asking_the_scheduler():
            answers = self._client.run(function, *arguments, workers=workers, on_error="return")
            present = self._client.nthreads()
        return {w: a for w, a in answers.items() if w in present and not isinstance(a, CommClosedError)}

    def _require_same_version(self, workers: list[str]) -> None:
        def installed_version() -> str:  # Nested, so that it is sent whole to workers that lack the package.
            import drift_tasks

            return drift_tasks.__version__

        for worker, version in self._ask(workers, installed_version).items():
            if version != __version__:
                found = f"Drift Tasks {version}" if isinstance(version, str) else "no working Drift Tasks"
                raise DriftTasksError(
                    f"The Dask worker {worker} has {found}. Install version {__version__} there."
                )

    def _require_shared(self, workers: list[str], staging: Location) -> None:
        """A path that exists on a worker may be its own disk, so each must find a file that only we wrote."""
        folder = staging / f"probe-{uuid4().hex}"
        (folder / "client").write_bytes(b"")
        try:
            for worker, error in self._ask(workers, _answer_probe, folder).items():
                if error is not None:
                    raise DriftTasksError(
                        f"The Dask worker {worker} cannot read and write the staging area {staging} "
                        f"({type(error).__name__}). Put the results where all workers reach them."
                    )
        finally:
            folder.remove_folder()


def _answer_probe(folder: Location) -> None:
    (folder / uuid4().hex).write_bytes((folder / "client").read_bytes())

"""Removing staging data: a run's own, and what dead runs left behind."""

import errno
import fcntl
import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.store.atomic import list_files, remove

ABANDONED_AFTER = timedelta(days=3)
"""Between Airflow's tasks no process owns the data, and a failed task may wait a weekend for its retry."""

_MANIFEST = "manifest.json"
_OWNER = "owner"
_TEMPORARY_PREFIX = "drift-tasks-"
_logger = logging.getLogger("drift_tasks")


@contextmanager
def owned(staging: Location) -> Iterator[None]:
    """For a run in one process: remove its staging data at the end. After a kill, `sweep` does."""
    with ExitStack() as stack:
        stack.callback(discard, staging)
        stack.enter_context(_naming_a_full_disk(staging))
        if staging.is_local:
            staging.make_folder()
            # Locked before it gets its name, or a sweep could take this run for dead.
            draft = Path(staging.path, f"{_OWNER}.draft")
            fcntl.flock(stack.enter_context(draft.open("wb")), fcntl.LOCK_EX)
            draft.rename(draft.with_name(_OWNER))
        yield


@contextmanager
def _naming_a_full_disk(staging: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DriftTasksError(
            f"Cannot write the staging data in {staging.parent}: {os.strerror(error.errno)}. "
            "Earlier results are intact. Free some space, then run it again."
        ) from error


def is_whole(staging: Location) -> bool:
    """The manifest is the first file to be removed."""
    return (staging / _MANIFEST).exists()


def discard(staging: Location) -> None:
    """A failure here must not fail a run that has published, nor hide why one did not."""
    try:
        remove(staging / _MANIFEST)
        staging.remove_folder()
    except OSError as error:
        _logger.warning("Cannot remove the staging data at %s: %s", staging, error)


@contextmanager
def temporary_folder() -> Iterator[Location]:
    """Those of this user's killed processes are removed first, since each holds a copy of a log."""
    for folder in Path(gettempdir()).glob(f"{_TEMPORARY_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid() and sweep(Location.of(folder)):
                (folder / "_staging").rmdir()
                folder.rmdir()
    with TemporaryDirectory(prefix=_TEMPORARY_PREFIX) as name:
        yield Location.of(name)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """By default these signals end Python without any clean-up. Here they end it just after."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        if not received:
            received.append(number)
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    ours = [n for n in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def sweep(out: Location) -> bool:
    """Remove the staging data of dead runs. Returns whether there was any."""
    found = False
    for staging in (out / "_staging").children():
        with suppress(OSError):  # Its run is alive, or another sweep is removing it.
            if _is_abandoned(staging):
                discard(staging)
                found = True
    return found


def _is_abandoned(staging: Location) -> bool:
    if staging.is_local and (staging / _OWNER).exists():
        with Path(staging.path, _OWNER).open("ab") as owner:
            fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    infos = [staging.filesystem.get_file_info(staging.path), *list_files(staging, recursive=True)]
    written = [info.mtime for info in infos if info.mtime]
    return bool(written) and datetime.now(UTC) - max(written) > ABANDONED_AFTER

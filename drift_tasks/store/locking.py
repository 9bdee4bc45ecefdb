"""A lock between processes and machines, which a killed holder does not keep."""

import fcntl
import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.store.atomic import list_files, remove

LEASE_SECONDS = 60.0
"""In an object store, a claim that was not renewed for this long belongs to a dead process."""

type Confirm = Callable[[], None]
"""Raises if the lock has been lost."""

_logger = logging.getLogger("drift_tasks")


def exclusively(folder: Location) -> AbstractContextManager[Confirm]:
    return _file_lock(folder / "lock") if folder.is_local else _lease(folder / "claims")


@contextmanager
def _file_lock(file: Location) -> Iterator[Confirm]:
    file.parent.make_folder()
    with Path(file.path).open("ab") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield lambda: None


@contextmanager
def _lease(claims: Location) -> Iterator[Confirm]:
    """Write a claim, then list the claims: of two rivals, at least one sees the other and steps back."""
    claim = claims / uuid4().hex
    released = Event()
    renewal = Thread(target=_renew, args=(claim, released), daemon=True)

    def confirm() -> None:
        if not claim.exists():
            raise DriftTasksError(f"This run stalled and lost its lock at {claims}. Run it again.")

    try:
        _acquire(claim)
        renewal.start()
        yield confirm
    finally:
        released.set()
        if renewal.is_alive():
            renewal.join()
        remove(claim)


def _acquire(claim: Location) -> None:
    if _stands_alone(claim):
        return
    _logger.info("Waiting for another run to release %s.", claim.parent)
    while True:
        remove(claim)
        time.sleep(random.uniform(0, LEASE_SECONDS / 30))
        if _stands_alone(claim):
            return


def _stands_alone(claim: Location) -> bool:
    claim.write_bytes(b"")
    # Ages are by the store's clock, so the clocks of the machines do not matter.
    written = {info.base_name: info.mtime.timestamp() for info in list_files(claim.parent)}
    now = written.pop(claim.name)
    dead = [name for name, moment in written.items() if now - moment > LEASE_SECONDS]
    for name in dead:
        remove(claim.parent / name)
    return len(dead) == len(written)


def _renew(claim: Location, released: Event) -> None:
    while not released.wait(LEASE_SECONDS / 10):
        with suppress(OSError):  # There are nine more tries.
            if claim.exists():
                claim.write_bytes(b"")

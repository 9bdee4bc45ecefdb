"""This process's own copies of staged files in an object store, since each pass reads them again.

They are files without a name, so not even a killed process leaves one behind.
"""

import mmap
import shutil
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from tempfile import TemporaryFile, gettempdir
from threading import Lock, Timer
from typing import IO

import pyarrow as pa

from drift_tasks.location import Location

_MOST_FILES = 256
_IDLE_SECONDS = 300
_LEAST_FREE_BYTES = 1 << 30


@dataclass
class _Copy:
    file: IO[bytes] | None = None
    used_at: float = 0
    lock: Lock = field(default_factory=Lock)

    def __del__(self) -> None:
        if self.file:
            self.file.close()


_copies: OrderedDict[str, _Copy] = OrderedDict()
"""The least recently used first."""
_lock = Lock()
_sweeper: Timer | None = None


def mapped(file: IO[bytes]) -> pa.Buffer:
    """Mapped anew for each use, so that the pages do not add up in the process's memory."""
    return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def content_of(location: Location, written: pa.Buffer | None = None) -> pa.Buffer:
    """The file must never change. Whoever has just `written` it is spared the download."""
    copy = _entry(str(location))
    with copy.lock:
        if copy.file:
            return mapped(copy.file)
        content = pa.py_buffer(location.read_bytes()) if written is None else written
        if shutil.disk_usage(gettempdir()).free > content.size + _LEAST_FREE_BYTES:
            file = TemporaryFile()  # noqa: SIM115
            file.write(content)
            file.flush()
            copy.file = file
        return content


def _entry(name: str) -> _Copy:
    with _lock:
        copy = _copies.setdefault(name, _Copy())
        _copies.move_to_end(name)
        copy.used_at = time.monotonic()
        if len(_copies) > _MOST_FILES:
            _copies.popitem(last=False)
        if _sweeper is None:
            _sweep_later()
        return copy


def _sweep_later() -> None:
    global _sweeper
    _sweeper = Timer(_IDLE_SECONDS, _sweep) if _copies else None
    if _sweeper:
        _sweeper.daemon = True
        _sweeper.start()


def _sweep() -> None:
    """A cluster's workers outlive the run."""
    with _lock:
        for name in [
            name for name, copy in _copies.items() if time.monotonic() - copy.used_at >= _IDLE_SECONDS
        ]:
            del _copies[name]
        _sweep_later()

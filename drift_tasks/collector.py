"""Keeps Python's garbage collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    """At its default pace the collector takes a third of the time that our libraries need to import."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The same for a while, in a process that is not ours."""
    thresholds = gc.get_threshold()
    collect_rarely()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)

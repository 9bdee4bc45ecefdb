"""The cores and memory that this process may use, within a container's limits."""

from contextlib import suppress
from pathlib import Path

_WORKER_BYTES = 1 << 30
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def count_cores() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def memory_bytes() -> int:
    """`distributed` knows this too, but importing it takes half a second."""
    import psutil  # type: ignore[import-untyped]

    limits = [int(psutil.virtual_memory().total)]
    for file in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit, it says "max".
            limits.append(int(Path(file).read_text()))
    return min(limits)


def count_workers() -> int:
    """As many as there are cores and memory for."""
    return max(min(count_cores(), memory_bytes() // _WORKER_BYTES), 1)

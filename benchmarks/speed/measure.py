"""Times a whole process, and samples its memory and that of its children."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

DRIFT_TASKS = str(Path(sys.executable).with_name("drift-tasks"))


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    client_mb: int
    worker_mb: int
    output: str

    def __str__(self) -> str:
        workers = f" + {self.worker_mb:,} MB a worker" if self.worker_mb else ""
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} s of CPU), {self.client_mb:,} MB{workers}"


def measure(*command: object, repeat: int = 1, env: dict[str, str] | None = None) -> Measured:
    """The fastest of `repeat` runs."""
    return min(
        (_once([str(part) for part in command], env or {}) for _ in range(repeat)), key=lambda m: m.seconds
    )


def in_turns(*jobs: Callable[[], Measured], rounds: int) -> list[Measured]:
    """The fastest run of each. They take turns, so that a slow spell of the machine hits all alike."""
    runs = [[job() for job in jobs] for _ in range(rounds)]
    return [min(own, key=lambda m: m.seconds) for own in zip(*runs, strict=True)]


def python(code: str, *arguments: object, repeat: int = 1) -> Measured:
    return measure(sys.executable, "-c", code, *arguments, repeat=repeat)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _once(command: list[str], env: dict[str, str]) -> Measured:
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    } | env
    client = worker = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        started, spent = time.perf_counter(), _cpu_of_children()
        process = psutil.Popen(command, stdout=output, stderr=messages, env=environment)
        next_sample = started
        while process.poll() is None:
            if time.perf_counter() >= next_sample:
                next_sample = time.perf_counter() + 0.1
                with suppress(psutil.Error):
                    client = max(client, process.memory_info().rss)
                    worker = max([worker, *(child.memory_info().rss for child in process.children(True))])
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            print(messages.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, command)
        return Measured(seconds, _cpu_of_children() - spent, client >> 20, worker >> 20, output.read())

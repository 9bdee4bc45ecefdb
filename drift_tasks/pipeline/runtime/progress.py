"""Progress of long work: a bar on a terminal, and plain log lines elsewhere."""

import logging
import sys
from threading import Lock
from time import monotonic
from typing import Any

logger = logging.getLogger("drift_tasks")

QUIET_SECONDS = 2.0
_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    """Counts the tasks of one step. Work that ends within `quiet_seconds` shows nothing."""

    def __init__(self, label: str, quiet_seconds: float = QUIET_SECONDS) -> None:
        self.label = label
        self._done = self._total = 0
        self._next_line = monotonic() + quiet_seconds
        self._bar: Any = None
        self._lock = Lock()

    def advance(self, done: int = 0, added: int = 0) -> None:
        with self._lock:
            self._done += done
            self._total += added
            if monotonic() < self._next_line:
                return
            if sys.stderr.isatty():
                self._draw()
            else:
                logger.info("%s: %d of %d tasks done", self.label, self._done, self._total)
                self._next_line = monotonic() + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _draw(self) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(desc=self.label, total=self._total, initial=self._done, unit="task", leave=False)
        self._bar.total, self._bar.n = self._total, self._done
        self._bar.refresh()

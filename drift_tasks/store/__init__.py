"""Publishing and reading the result tables, and each audit's memory between runs."""

from typing import TYPE_CHECKING

from drift_tasks.lazy import lazy_exports

if TYPE_CHECKING:
    from drift_tasks.store.history import require_compatible
    from drift_tasks.store.run import Run, list_runs, open_run

__all__ = ["Run", "list_runs", "open_run", "require_compatible"]

__getattr__ = lazy_exports(
    __name__,
    {"history": ("require_compatible",), "run": ("Run", "list_runs", "open_run")},
)

"""Publishing and reading the result tables, and each audit's memory between runs."""

from drift_tasks.store.history import require_compatible
from drift_tasks.store.pruning import prune
from drift_tasks.store.run import Run, list_runs, open_run

__all__ = ["Run", "list_runs", "open_run", "prune", "require_compatible"]

"""What changed at each drift and episode, whichever detector found it."""

from typing import TYPE_CHECKING

from drift_tasks.lazy import lazy_exports

if TYPE_CHECKING:
    from drift_tasks.explanation.findings import Change, Drift, Episode
    from drift_tasks.explanation.stream import explain

__all__ = ["MAX_MAP_ROWS", "Change", "Drift", "Episode", "explain"]

MAX_MAP_ROWS = {"activity": 100, "relation": 400}
"""What the `relations` table holds of one regime."""

__getattr__ = lazy_exports(__name__, {"findings": ("Change", "Drift", "Episode"), "stream": ("explain",)})

"""Drift audits and rule mining for event logs."""

from typing import TYPE_CHECKING

from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.lazy import lazy_exports

if TYPE_CHECKING:
    from drift_tasks.api import audit, compare, contrast, detect, mine, read_log, read_logs, replay, screen
    from drift_tasks.explanation.findings import Change, Drift, Episode, Shift
    from drift_tasks.log.eventlog import EventLog
    from drift_tasks.mining import Rule, Specification
    from drift_tasks.screening.verbs import baseline, check, score
    from drift_tasks.sources.suite_draft import draft_suite
    from drift_tasks.store import open_run
    from drift_tasks.tending import acknowledge, mute, prune, status, unmute

__version__ = "0.2.0"

__all__ = [
    "Change",
    "Drift",
    "DriftTasksError",
    "Episode",
    "EventLog",
    "InputError",
    "Rule",
    "Shift",
    "Specification",
    "acknowledge",
    "audit",
    "baseline",
    "check",
    "compare",
    "contrast",
    "detect",
    "draft_suite",
    "mine",
    "mute",
    "open_run",
    "prune",
    "read_log",
    "read_logs",
    "replay",
    "score",
    "screen",
    "status",
    "unmute",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "api": (
            "audit",
            "compare",
            "contrast",
            "detect",
            "mine",
            "read_log",
            "read_logs",
            "replay",
            "screen",
        ),
        "log.eventlog": ("EventLog",),
        "explanation.findings": ("Change", "Drift", "Episode", "Shift"),
        "mining": ("Rule", "Specification"),
        "screening.verbs": ("baseline", "check", "score"),
        "sources.suite_draft": ("draft_suite",),
        "store": ("open_run",),
        "tending": ("acknowledge", "mute", "prune", "status", "unmute"),
    },
)

"""Holding cases against rules, and against the baseline of a clean period."""

from drift_tasks.screening.baselines import baseline
from drift_tasks.screening.checking import check

__all__ = ["baseline", "check"]

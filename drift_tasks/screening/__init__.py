"""Holding cases against rules, and scoring them against a baseline."""

from typing import Any

import pyarrow as pa

from drift_tasks.mining import Specification


def baseline(log: Any, _: int | None) -> Specification:
    from drift_tasks.screening import verbs

    return verbs.baseline(log)


def check(log: Any, specification: Any, _: int | None) -> pa.Table:
    from drift_tasks.screening import verbs

    return verbs.check(log, specification)

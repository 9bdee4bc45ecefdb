"""The Airflow operators and task groups.

Exports are lazy because Airflow imports this package for `provider`, before it is ready itself.
"""

from typing import TYPE_CHECKING

from drift_tasks.lazy import lazy_exports

if TYPE_CHECKING:
    from .alert import AlertOperator
    from .groups import BaselineTaskGroup, DriftAuditTaskGroup, ScreeningTaskGroup
    from .hook import DaskHook
    from .results import LoadWarehouseOperator, MergeResultsOperator
    from .stages import (
        CheckRulesOperator,
        DetectDriftOperator,
        LearnBaselineOperator,
        MineRulesOperator,
        PartitionLogOperator,
    )

__all__ = [
    "AlertOperator",
    "BaselineTaskGroup",
    "CheckRulesOperator",
    "DaskHook",
    "DetectDriftOperator",
    "DriftAuditTaskGroup",
    "LearnBaselineOperator",
    "LoadWarehouseOperator",
    "MergeResultsOperator",
    "MineRulesOperator",
    "PartitionLogOperator",
    "ScreeningTaskGroup",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "alert": ("AlertOperator",),
        "groups": ("BaselineTaskGroup", "DriftAuditTaskGroup", "ScreeningTaskGroup"),
        "hook": ("DaskHook",),
        "results": ("LoadWarehouseOperator", "MergeResultsOperator"),
        "stages": (
            "CheckRulesOperator",
            "DetectDriftOperator",
            "LearnBaselineOperator",
            "MineRulesOperator",
            "PartitionLogOperator",
        ),
    },
)

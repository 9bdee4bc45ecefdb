"""The Airflow operators and task groups.

Exports are lazy because Airflow imports this package for `provider`, before it is ready itself.
"""

from typing import TYPE_CHECKING

from drift_tasks.lazy import lazy_exports

if TYPE_CHECKING:
    from .alert import AlertOperator
    from .checks import (
        BaselineTaskGroup,
        CheckRulesOperator,
        ExportFlaggedOperator,
        LearnBaselineOperator,
        ScreeningTaskGroup,
    )
    from .compare_logs import CompareLogsOperator
    from .groups import DriftAuditTaskGroup
    from .hook import DaskHook
    from .outputs import LoadWarehouseOperator, MergeResultsOperator
    from .stages import DetectDriftOperator, MineRulesOperator, PartitionLogOperator

__all__ = [
    "AlertOperator",
    "BaselineTaskGroup",
    "CheckRulesOperator",
    "CompareLogsOperator",
    "DaskHook",
    "DetectDriftOperator",
    "DriftAuditTaskGroup",
    "ExportFlaggedOperator",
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
        "compare_logs": ("CompareLogsOperator",),
        "groups": ("DriftAuditTaskGroup",),
        "hook": ("DaskHook",),
        "outputs": ("LoadWarehouseOperator", "MergeResultsOperator"),
        "checks": (
            "BaselineTaskGroup",
            "CheckRulesOperator",
            "ExportFlaggedOperator",
            "LearnBaselineOperator",
            "ScreeningTaskGroup",
        ),
        "stages": ("DetectDriftOperator", "MineRulesOperator", "PartitionLogOperator"),
    },
)

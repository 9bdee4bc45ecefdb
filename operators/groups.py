"""Task groups that wire the operators into whole jobs."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import attrs
from airflow.sdk import Asset, TaskGroup

from drift_tasks.settings import AuditSettings, ClusterSettings, PartitionSettings, ScreenSettings, Settings

from .addresses import Address, without_credentials
from .alert import AlertOperator, Notifier
from .base import DaskOperator, DriftTasksOperator
from .options import is_template
from .results import LoadWarehouseOperator, MergeResultsOperator
from .stages import (
    CheckRulesOperator,
    DetectDriftOperator,
    LearnBaselineOperator,
    MineRulesOperator,
    PartitionLogOperator,
)

_Step = TypeVar("_Step", bound=DriftTasksOperator)
_TASK_GROUP_KEYWORDS = {field.alias for field in attrs.fields(TaskGroup) if field.init}


class _BaselineSettings(ClusterSettings, PartitionSettings):
    pass


class _StagingGroup(TaskGroup):
    """Stages a log. Other keywords are settings, under their Python names, or those of a `TaskGroup`."""

    settings_model: ClassVar[type[Settings]]
    for_check: ClassVar[bool] = False

    def __init__(
        self,
        *,
        out: Address,
        source: Address = "",
        source_conn_id: str | None = None,
        out_conn_id: str | None = None,
        dask_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._settings = {name: value for name, value in kwargs.items() if name not in _TASK_GROUP_KEYWORDS}
        # The operators check the values, but would never hear of a misspelled name.
        unknown = self._settings.keys() - self.settings_model.model_fields.keys()
        self.settings_model.parse(**dict.fromkeys(sorted(unknown)))
        super().__init__(**{name: value for name, value in kwargs.items() if name in _TASK_GROUP_KEYWORDS})
        self._out, self._out_conn_id, self._dask_conn_id = out, out_conn_id, dask_conn_id
        self.partition = self._add(
            PartitionLogOperator,
            "partition",
            source=source,
            source_conn_id=source_conn_id,
            for_check=self.for_check,
        )

    def _add(self, operator: type[_Step], task_id: str, **arguments: Any) -> _Step:
        arguments |= {"out": self._out, "out_conn_id": self._out_conn_id}
        if issubclass(operator, DaskOperator):
            arguments["dask_conn_id"] = self._dask_conn_id
        # What is left unset here can still come from `default_args`.
        given = {name: value for name, value in arguments.items() if value is not None}
        settings = operator.settings_among(self._settings)
        return operator(task_id=task_id, dag=self.dag, task_group=self, **given, **settings)


class _PublishingGroup(_StagingGroup):
    """Publishes what its steps found, then loads the warehouse and alerts, if it is asked to."""

    def __init__(
        self,
        *,
        notifiers: Notifier | Sequence[Notifier] = (),
        warehouse_conn_id: str | None = None,
        warehouse_schema: str | None = None,
        asset: Asset | None = None,
        gate: dict[str, bool],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.asset = asset or self._default_asset()
        self.merge = self._add(MergeResultsOperator, "merge", staging=self.partition.output)
        last: DriftTasksOperator = self.merge
        if warehouse_conn_id:
            last = self._add(
                LoadWarehouseOperator,
                "load_warehouse",
                run=self.merge.output,
                conn_id=warehouse_conn_id,
                schema=warehouse_schema,
            )
        last.outlets = [*last.outlets, self.asset]  # So that a triggered DAG finds the warehouse loaded.
        if notifiers or any(gate.values()):
            self._add(AlertOperator, "alert", run=self.merge.output, notifiers=notifiers, **gate)

    def _default_asset(self) -> Asset:
        """Assets are fixed when the DAG is parsed, so a templated `out` cannot name one."""
        if is_template(self._out):
            return Asset(f"{self.dag.dag_id}.{self.group_id}")
        return Asset(without_credentials(str(self._out)).rstrip("/"))


class DriftAuditTaskGroup(_PublishingGroup):
    """A drift audit: partition, detect, mine and merge.

    It also takes every setting under its Python name, and the keywords of a `TaskGroup`.

    :param source: A file, folder, glob or s3:// address. Leave it out to read a database.
    :param source_conn_id: A database's connection, with `table` or `query`; or the aws one of `source`.
    :param out: The folder of the results, a path or s3://bucket/key.
    :param out_conn_id: The aws connection of `out`.
    :param dask_conn_id: An existing Dask cluster, instead of the embedded one.
    :param notifiers: Who hears of new findings. Their templates see `drift_alert`.
    :param fail_on_drift: Fail in the run that first sees a drift.
    :param warehouse_conn_id: A database to load the tables into.
    :param warehouse_schema: The schema of those tables.
    :param asset: What to emit once the results are in place. By default, `Asset(out)`.
    """

    settings_model = AuditSettings

    def __init__(self, group_id: str = "drift_audit", *, fail_on_drift: bool = False, **kwargs: Any) -> None:
        super().__init__(group_id=group_id, gate={"fail_on_drift": fail_on_drift}, **kwargs)
        detect = self._add(DetectDriftOperator, "detect", staging=self.partition.output)
        mine = self._add(MineRulesOperator, "mine", staging=self.partition.output)
        detect >> mine >> self.merge


class ScreeningTaskGroup(_PublishingGroup):
    """A check of the cases that were active within `lookback`: partition, check and merge.

    It takes the keywords of `DriftAuditTaskGroup`, but for those of detecting and mining.

    :param specification: The .json or .decl file of the rules.
    :param fail_on_violation: Fail in the run that first sees a violation.
    """

    settings_model = ScreenSettings
    for_check = True

    def __init__(
        self,
        group_id: str = "screening",
        *,
        specification: Address,
        fail_on_violation: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(group_id=group_id, gate={"fail_on_violation": fail_on_violation}, **kwargs)
        staging = self.partition.output
        self._add(CheckRulesOperator, "check", staging=staging, specification=specification) >> self.merge


class BaselineTaskGroup(_StagingGroup):
    """Learns a specification from a clean period, for a `ScreeningTaskGroup`: partition and learn."""

    settings_model = _BaselineSettings

    def __init__(self, group_id: str = "baseline", *, specification: Address, **kwargs: Any) -> None:
        super().__init__(group_id=group_id, **kwargs)
        self._add(LearnBaselineOperator, "learn", staging=self.partition.output, specification=specification)

"""Task groups that wire the operators into whole jobs."""

from typing import Any

import attrs
from airflow.sdk import Asset, TaskGroup, chain

from drift_tasks.errors import InputError

from .addresses import without_credentials
from .alert import AlertOperator
from .base import DriftTasksOperator
from .options import is_template
from .outputs import LoadWarehouseOperator, MergeResultsOperator
from .stages import DetectDriftOperator, MineRulesOperator, PartitionLogOperator

_TASK_GROUP_KEYWORDS = {field.alias for field in attrs.fields(TaskGroup) if field.init}


class JobGroup(TaskGroup):
    """Stages a log. Each step that is added takes those of the group's options that it knows."""

    def __init__(self, group_id: str, options: dict[str, Any], **wiring: Any) -> None:
        super().__init__(group_id=group_id, **{k: v for k, v in options.items() if k in _TASK_GROUP_KEYWORDS})
        self._options = {k: v for k, v in options.items() if k not in _TASK_GROUP_KEYWORDS}
        self._known: set[str] = set()
        self.partition = self.add_step(PartitionLogOperator, "partition", **wiring)

    def add_step[Step: DriftTasksOperator](self, operator: type[Step], task_id: str, **wiring: Any) -> Step:
        names = [*operator.group_keywords, *operator.setting_names()]
        self._known.update(names)
        # An address or connection that is None here can still come from `default_args`.
        given = {
            k: v
            for k, v in self._options.items()
            if k in names and (v is not None or k not in operator.group_keywords)
        }
        return operator(task_id=task_id, dag=self.dag, task_group=self, **given, **wiring)

    def publish(self, *steps: DriftTasksOperator, **gates: bool) -> None:
        """Merge after these steps, then load the warehouse and alert, if the options ask for it."""
        take, out = self._options.pop, self._options.get("out", self.partition.out)
        # Assets are fixed when the DAG is parsed, so a templated `out` cannot name one.
        name = f"{self.dag.dag_id}.{self.group_id}" if is_template(out) else without_credentials(str(out))
        self.asset = take("asset", None) or Asset(name.rstrip("/"))
        self.merge = self.add_step(MergeResultsOperator, "merge", staging=self.partition.output)
        chain(*steps, self.merge)
        last: DriftTasksOperator = self.merge
        run, schema = self.merge.output, take("warehouse_schema", None)
        if conn_id := take("warehouse_conn_id", None):
            last = self.add_step(
                LoadWarehouseOperator, "load_warehouse", run=run, conn_id=conn_id, schema=schema
            )
        last.outlets = [*last.outlets, self.asset]  # So that a triggered DAG finds the warehouse loaded.
        if (notifiers := take("notifiers", None) or ()) or any(gates.values()):
            self.add_step(AlertOperator, "alert", run=run, notifiers=notifiers, **gates)
        elif paging := [name for name in AlertOperator.setting_names() if take(name, None)]:
            raise InputError(
                f"{paging[0]} chooses what notifiers hear of. Give `notifiers` too, or leave it out."
            )
        self.refuse_unknown_options()

    def refuse_unknown_options(self) -> None:
        if unknown := sorted(self._options.keys() - self._known):
            raise InputError(
                f"There is no setting {unknown[0]!r}. Choose from {', '.join(sorted(self._known))}."
            )


class DriftAuditTaskGroup(JobGroup):
    """A drift audit: partition, detect, mine and merge.

    It also takes every setting under its Python name, and the keywords of a `TaskGroup`.

    :param source: A file, folder, glob or address, or a list of them. Leave it out to read a database.
    :param source_conn_id: A database's connection, with `table` or `query`; or an object store's.
    :param out: The folder of the results, a path or an s3://, gs:// or abfs:// address.
    :param out_conn_id: The connection of its object store.
    :param dask_conn_id: An existing Dask cluster, instead of the task's own machine.
    :param notifiers: Who hears of new findings. Their templates see `drift_alert`.
    :param fail_on_drift: Fail in the run that first sees a drift.
    :param fail_on_shift: The same for a shift in time, volume, resources or data.
    :param warehouse_conn_id: A database to load the tables into.
    :param warehouse_schema: The schema of those tables.
    :param asset: What to emit once the results are in place. By default, `Asset(out)`.
    """

    def __init__(
        self,
        group_id: str = "drift_audit",
        *,
        fail_on_drift: bool = False,
        fail_on_shift: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(group_id, options)
        detect = self.add_step(DetectDriftOperator, "detect", staging=self.partition.output)
        mine = self.add_step(MineRulesOperator, "mine", staging=self.partition.output)
        self.publish(detect, mine, fail_on_drift=fail_on_drift, fail_on_shift=fail_on_shift)

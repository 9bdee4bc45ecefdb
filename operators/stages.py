"""The operators that compute on Dask. Each is a call to the stage that the command line runs too."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import XComArg

from drift_tasks.errors import InputError
from drift_tasks.settings import ClusterSettings, DetectSettings, MineSettings, PartitionSettings

from .addresses import Address, conceal
from .base import DaskOperator
from .options import parse_rendered, time_of_run

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage
    from airflow.sdk import Context
    from airflow.sdk.types import DagRunProtocol


class PartitionLogOperator(DaskOperator):
    """Read and validate a log, and stage its ordered cases under `out`. Returns the staging folder.

    :param source: A file, folder, glob, address in an object store or database URL, or a list of them.
    :param source_conn_id: The connection of an object store; without a `source`, the database's.
    :param for_check: Stage the cases that were active within `lookback`, for `CheckRulesOperator`.
    :param templates_of: A check's specification, whose templates then name the log's messages.
    """

    template_fields: Sequence[str] = (
        *DaskOperator.template_fields,
        "source",
        "source_conn_id",
        "templates_of",
    )
    template_ext: Sequence[str] = (".sql",)
    setting_groups = (PartitionSettings, ClusterSettings)
    address_fields = ("out", "source", "templates_of")
    group_keywords = (*DaskOperator.group_keywords, "source", "source_conn_id")

    def __init__(
        self,
        *,
        source: Address | Sequence[Address] = "",
        source_conn_id: str | None = None,
        for_check: bool = False,
        templates_of: Address | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if source == "" and not source_conn_id:
            raise InputError("There is no log to read. Give source, or source_conn_id with table or query.")
        self.source = conceal(source)
        self.source_conn_id = source_conn_id
        self.for_check = for_check
        self.templates_of = conceal(templates_of)

    def perform(self, context: Context) -> str:
        from drift_tasks.pipeline.stages.partition import partition_log
        from drift_tasks.pipeline.staging import new_staging
        from drift_tasks.store.leftovers import discard

        settings = parse_rendered(PartitionSettings, self.settings, as_of=self._as_of(context["dag_run"]))
        self.log.info("Reading the events up to %s.", settings.as_of)
        source, staging = self._open_source(), new_staging(self.out_folder)
        try:
            with self.cluster() as runner:
                partition_log(
                    source,
                    staging,
                    settings,
                    runner,
                    for_check=self.for_check,
                    out=self.out_folder,
                    templates=self._templates(),
                )
        except BaseException:
            discard(staging)  # A retry stages afresh, so nothing would ever read this one.
            raise
        return str(staging)

    def get_openlineage_facets_on_complete(self, task_instance: object) -> OperatorLineage[Any, Any]:
        from .lineage import of_staging

        settings = parse_rendered(PartitionSettings, self.settings)
        return of_staging(self._open_source(), settings, self.staging_area)

    def _templates(self) -> tuple[str, ...]:
        from drift_tasks.mining import Specification

        if not (self.templates_of and (self.settings.get("message") or self.settings.get("format"))):
            return ()
        return Specification.load(self.locate(self.templates_of), skip_conditions=True).templates

    def _as_of(self, dag_run: DagRunProtocol) -> datetime:
        # Airflow dates the only run of an @once DAG by the DAG's start_date, however long ago that is.
        dag: Any = self.get_dag()
        is_once = dag is not None and dag.schedule == "@once" and dag_run.run_type == "scheduled"
        return (is_once and dag_run.start_date) or time_of_run(dag_run)

    def _open_source(self) -> Any:
        from .connections import source_at

        return source_at(self.source, self.source_conn_id)


class StagedLogOperator(DaskOperator):
    """A step that works on a staged log.

    :param staging: The output of the audit's `PartitionLogOperator`.
    """

    template_fields: Sequence[str] = (*DaskOperator.template_fields, "staging")

    def __init__(self, *, staging: str | XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.staging = staging


class DetectDriftOperator(StagedLogOperator):
    """Find and explain the drifts, episodes and shifts of each stream."""

    setting_groups = (DetectSettings, ClusterSettings)

    def perform(self, context: Context) -> None:
        from drift_tasks.pipeline.stages.detect import detect_drifts

        settings = parse_rendered(DetectSettings, self.settings)
        with self.cluster() as runner:
            detect_drifts(self.staging_folder(self.staging), settings, runner)


class MineRulesOperator(StagedLogOperator):
    """Mine the Declare rules of each regime that `DetectDriftOperator` found."""

    setting_groups = (MineSettings, ClusterSettings)

    def perform(self, context: Context) -> None:
        from drift_tasks.pipeline.stages.mine import mine_rules

        settings = parse_rendered(MineSettings, self.settings)
        with self.cluster() as runner:
            mine_rules(self.staging_folder(self.staging), settings, runner)

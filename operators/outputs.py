"""The operators that make a run's results visible: in `out`, and in a warehouse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, XComArg

from drift_tasks.settings import MergeSettings

from .base import DriftTasksOperator
from .options import parse_rendered
from .report_link import ReportLink, offer_report

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage
    from airflow.sdk import Context

    from drift_tasks.store import Run


class MergeResultsOperator(DriftTasksOperator):
    """Publish the tables and the report, and remove the staging folder. Returns the run's summary.

    :param staging: The output of the audit's `PartitionLogOperator`.
    """

    template_fields: Sequence[str] = (*DriftTasksOperator.template_fields, "staging")
    setting_groups = (MergeSettings,)
    operator_extra_links = (ReportLink(),)

    def __init__(self, *, staging: str | XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.staging = staging

    def perform(self, context: Context) -> dict[str, Any]:
        from drift_tasks.pipeline.stages.merge import merge_results

        settings = parse_rendered(MergeSettings, self.settings)
        run = merge_results(self.staging_folder(self.staging), self.out_folder, settings)
        offer_report(run, self.out_conn_id, context)
        _describe_outlets(self, run, context)
        self.log.info("%r. Its report is %s.", run, run.report)
        return run.summary()

    def get_openlineage_facets_on_complete(self, task_instance: object) -> OperatorLineage[Any, Any]:
        from .lineage import of_publishing

        return of_publishing(self.staging_area, self.out_folder)


class PublishedRunOperator(DriftTasksOperator):
    """A step that works on a published run.

    :param run: The output of the audit's `MergeResultsOperator`.
    """

    template_fields: Sequence[str] = (*DriftTasksOperator.template_fields, "run")

    def __init__(self, *, run: Mapping[str, Any] | XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run = run

    def open_run(self) -> Run:
        from drift_tasks.store import open_run

        assert isinstance(self.run, Mapping), "Rendering has put the summary in place of the XComArg."
        return open_run(self.out_folder, self.run["run_id"])


class LoadWarehouseOperator(PublishedRunOperator):
    """Replace a run's rows in a database, in one transaction. Returns the number of rows per table.

    :param conn_id: The database's connection.
    :param schema: The schema of the tables. By default, the connection's.
    :param prefix: What the tables' names begin with.
    """

    template_fields: Sequence[str] = (*PublishedRunOperator.template_fields, "conn_id", "schema", "prefix")

    def __init__(
        self, *, conn_id: str, schema: str | None = None, prefix: str = "drift_", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.schema = schema
        self.prefix = prefix

    def perform(self, context: Context) -> dict[str, int]:
        from drift_tasks.store import warehouse

        from .connections import database, engine_of

        run = self.open_run()
        engine = engine_of(database(self.conn_id))
        n_rows = warehouse.load(run, engine, schema=self.schema, prefix=self.prefix)
        _describe_outlets(self, run, context)
        return n_rows

    def get_openlineage_facets_on_complete(self, task_instance: object) -> OperatorLineage[Any, Any]:
        from .connections import database
        from .lineage import of_loading

        return of_loading(self.out_folder, database(self.conn_id), self.schema, self.prefix)


def _describe_outlets(operator: DriftTasksOperator, run: Run, context: Context) -> None:
    """Give the DAGs that an asset triggers the run's summary."""
    for outlet in operator.outlets:
        if isinstance(outlet, Asset):
            context["outlet_events"][outlet].extra = run.summary()

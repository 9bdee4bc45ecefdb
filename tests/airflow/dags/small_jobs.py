"""DAGs that each show one behaviour under a real scheduler."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, task_group

from drift_tasks.operators import DriftAuditTaskGroup, PartitionLogOperator

FOLDER = Path(os.environ["DRIFT_TASKS_EXAMPLES"])
PLACES = {"source": FOLDER / "events.parquet", "out": FOLDER / "out"}
NIGHT = datetime(2025, 3, 1, tzinfo=UTC)

with DAG("by_the_clock", schedule="@daily", start_date=NIGHT - timedelta(days=9), end_date=NIGHT):
    PartitionLogOperator(task_id="partition", **PLACES)

with DAG("by_an_asset", schedule=[Asset("events")]):
    PartitionLogOperator(task_id="partition", **PLACES)

with DAG("bad_input", default_args={"retries": 3, "retry_delay": timedelta(0)}):
    PartitionLogOperator(
        task_id="partition", source="{{ var.value.address }}", table="absent", out=FOLDER / "bad"
    )

for dag_id, timeout in {"killed": None, "timed_out": timedelta(seconds=20)}.items():
    with DAG(dag_id):
        PartitionLogOperator(
            task_id="partition",
            source=PLACES["source"],
            out=FOLDER / dag_id,
            dask_conn_id="dask_default",
            execution_timeout=timeout,
        )

with DAG("gates", default_args={"retries": 3, "retry_delay": timedelta(0)}):

    @task_group
    def gated(until):
        gate = DriftAuditTaskGroup(**PLACES, name=until, as_of=until, fail_on_drift=True)
        gate >> EmptyOperator(task_id="go_on")

    gated.expand(until=["2025-01-25", "2025-03-01"])

"""### Nightly drift audit

Checks an event log's rows with a Great Expectations suite, and audits its last 60 days.

So that it runs as it is, its first task simulates an office in which an approval slows down and one region
gets a new step. To try a log of your own, put it in the folder `logs` and name it when you trigger the DAG.

`DRIFT_TASKS_EXAMPLES` sets the folder of the logs and results (by default `~/drift-tasks`), and
`DRIFT_TASKS_DASK_CONN_ID` names the connection to an existing Dask cluster.
"""

import os
from datetime import UTC, datetime, timedelta
from importlib import resources
from pathlib import Path

from airflow.sdk import DAG, Param, get_current_context, task

from drift_tasks.operators import DriftAuditTaskGroup

FOLDER = Path(os.environ.get("DRIFT_TASKS_EXAMPLES", "~/drift-tasks")).expanduser()


@task
def simulate_log() -> None:
    """Stands in for the job that loads your events. They go on for three weeks after the first run."""
    from drift_tasks.simulation import truth_location
    from drift_tasks.simulation.story import write_story

    log = FOLDER / "logs" / "orders.parquet"
    if not truth_location(log).exists():
        run = get_current_context()["dag_run"]
        write_story(log, run.logical_date or run.run_after)


with DAG(
    "drift_audit",
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    default_args={"retries": 2, "execution_timeout": timedelta(hours=1)},
    params={
        "log": Param(
            "orders.parquet", type="string", pattern=r"^\w[\w.-]*$", description="A file in `logs`."
        ),
        "lookback": Param("60d", type=["string", "null"], description="Empty for the whole log."),
        "attributes": Param("auto", type=["string", "null"], description="The columns to watch, if any."),
        "method": Param("multiscale", enum=["multiscale", "c2d2", "crier", "r-crier"]),
        "window": Param(None, type=["integer", "null"], description="For all methods but multiscale."),
    },
    doc_md=__doc__,
    tags=["drift-tasks"],
):
    simulate_log() >> DriftAuditTaskGroup(
        source=f"{FOLDER}/logs/{{{{ params.log }}}}",
        out=FOLDER / "results",
        suite=str(resources.files("drift_tasks.schemas") / "suite.json"),
        lookback="{{ params.lookback }}",
        attributes="{{ params.attributes }}",
        method="{{ params.method }}",
        window="{{ params.window }}",
        workers=2,
        dask_conn_id=os.environ.get("DRIFT_TASKS_DASK_CONN_ID"),
    )

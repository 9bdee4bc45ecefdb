"""### Nightly drift audit

Checks an event log's rows with a Great Expectations suite, and audits its last 180 days.

So that it runs as it is, its first task simulates a loan process with three known drifts. To try a log of
your own, put it in the folder `logs` and name it when you trigger the DAG.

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
    """Stands in for the job that loads your events. They go on for twenty nights after the first run."""
    from drift_tasks.simulation import SimulationSettings, truth_location, write

    log = FOLDER / "logs" / "loans.parquet"
    if not truth_location(log).exists():
        run = get_current_context()["dag_run"]
        start = (run.logical_date or run.run_after) - timedelta(days=100)
        write(log, SimulationSettings.parse(cases=6000, drifts=3, start=start, period="120d"))


with DAG(
    "drift_audit",
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    default_args={"retries": 2, "execution_timeout": timedelta(hours=1)},
    params={
        "log": Param("loans.parquet", type="string", pattern=r"^\w[\w.-]*$", description="A file in `logs`."),
        "lookback": Param("180d", type=["string", "null"], description="Empty for the whole log."),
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
        method="{{ params.method }}",
        window="{{ params.window }}",
        workers=2,
        dask_conn_id=os.environ.get("DRIFT_TASKS_DASK_CONN_ID"),
    )

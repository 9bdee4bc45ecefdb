"""### Nightly screening

Learns a baseline from a clean period once, then checks each night's sessions against it. So that it runs as
it is, its first task simulates both logs. Delete `baseline.json` to learn the baseline again.

`DRIFT_TASKS_EXAMPLES` sets the folder of the logs and results (by default `~/drift-tasks`), and
`DRIFT_TASKS_DASK_CONN_ID` names the connection to an existing Dask cluster.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.sdk import DAG, get_current_context, task

from drift_tasks.operators import BaselineTaskGroup, ScreeningTaskGroup

FOLDER = Path(os.environ.get("DRIFT_TASKS_EXAMPLES", "~/drift-tasks")).expanduser()
CLEAN, SESSIONS = FOLDER / "logs" / "clean.parquet", FOLDER / "logs" / "sessions.parquet"
BASELINE, OUT = FOLDER / "baseline.json", FOLDER / "screening"


@task
def simulate_logs() -> None:
    """Stands in for the job that loads your events. One session in twenty is tampered with."""
    from drift_tasks.simulation import SimulationSettings, truth_location, write

    if not truth_location(SESSIONS).exists():
        run = get_current_context()["dag_run"]
        now = run.logical_date or run.run_after
        month = {"cases": 9000, "drifts": 0, "period": "30d"}
        write(CLEAN, SimulationSettings.parse(**month, start=now - timedelta(days=40)))
        write(SESSIONS, SimulationSettings.parse(**month, start=now - timedelta(days=10), noise=0.05, seed=1))


@task.short_circuit(ignore_downstream_trigger_rules=False)
def needs_baseline() -> bool:
    return not BASELINE.exists()


with DAG(
    "rule_screening",
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    default_args={"retries": 2, "dask_conn_id": os.environ.get("DRIFT_TASKS_DASK_CONN_ID")},
    doc_md=__doc__,
    tags=["drift-tasks"],
):
    baseline = BaselineTaskGroup(source=CLEAN, out=OUT, specification=BASELINE)
    screening = ScreeningTaskGroup(source=SESSIONS, out=OUT, specification=BASELINE, lookback="1d")
    screening.partition.trigger_rule = "none_failed"  # Also on the nights that skip the baseline.

    simulate_logs() >> needs_baseline() >> baseline >> screening

"""### Nightly screening

Scores each night's sessions against a baseline, writes the flagged ones for a SIEM, and then rolls the
baseline forward. So that it runs as it is, its first task simulates the log.
`drift-tasks amend baseline.json` accepts an activity, silences a rule or confirms a session as bad.

`DRIFT_TASKS_EXAMPLES` sets the folder of the log and the results (by default `~/drift-tasks`), and
`DRIFT_TASKS_DASK_CONN_ID` names the connection to an existing Dask cluster.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.sdk import DAG, get_current_context, task

from drift_tasks.operators import BaselineTaskGroup, ScreeningTaskGroup

FOLDER = Path(os.environ.get("DRIFT_TASKS_EXAMPLES", "~/drift-tasks")).expanduser()
SESSIONS, BASELINE = FOLDER / "logs" / "sessions.parquet", FOLDER / "baseline.json"
PLACES = {"source": SESSIONS, "out": FOLDER / "screening", "specification": BASELINE}
YESTERDAY = "{{ (dag_run.logical_date or dag_run.run_after) - macros.timedelta(days=1) }}"


@task
def simulate_log() -> None:
    """Stands in for the job that loads your events. One session in 200 is tampered with."""
    from drift_tasks.simulation import SimulationSettings, truth_location, write

    if not truth_location(SESSIONS).exists():
        run = get_current_context()["dag_run"]
        start = (run.logical_date or run.run_after) - timedelta(days=15)
        write(
            SESSIONS, SimulationSettings.parse(cases=45_000, drifts=0, period="30d", start=start, noise=0.005)
        )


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
    baseline = BaselineTaskGroup(**PLACES, lookback="14d", as_of=YESTERDAY)
    screening = ScreeningTaskGroup(**PLACES, lookback="1d", siem=f"{FOLDER}/flagged/{{{{ run_id }}}}.jsonl")
    screening.partition.trigger_rule = "none_failed"  # Also on the nights that skip the first baseline.
    upkeep = BaselineTaskGroup("upkeep", **PLACES, lookback="14d")

    simulate_log() >> needs_baseline() >> baseline >> screening
    screening.merge >> upkeep  # No session is learned before it has been screened.

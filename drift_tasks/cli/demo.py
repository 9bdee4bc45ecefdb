"""The demo: the example DAG, run by an Airflow of its own on a log with known drifts."""

import json
import os
import subprocess
import sys
from importlib import resources
from itertools import zip_longest
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from drift_tasks.errors import DriftTasksError
from drift_tasks.simulation import truth_location
from drift_tasks.store import Run, open_run

# On a fixed night the DAG simulates the same log, and a second demo replaces the first one's run.
_NIGHT = "2025-06-01T00:00:00+00:00"


def run_demo(folder: Path) -> None:
    """Keep everything in `folder`: the log, the results, and Airflow's settings and database."""
    folder = folder.expanduser().resolve()
    (folder / "airflow-home").mkdir(parents=True, exist_ok=True)
    _airflow(folder, "Setting up Airflow on an embedded database", "db", "migrate")
    _airflow(
        folder, "Running the DAG drift_audit on a local Dask cluster", "dags", "test", "drift_audit", _NIGHT
    )
    truth = json.loads(truth_location(folder / "logs" / "loans.parquet").read_bytes())
    _show(open_run(folder / "results"), [drift["start"] for drift in truth["drifts"]])


def _airflow(folder: Path, doing: str, *arguments: str) -> None:
    print(f"{doing} ...", file=sys.stderr, flush=True)
    log = folder / "airflow-home" / f"{'-'.join(arguments[:2])}.log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "airflow", *arguments]
        done = subprocess.run(
            command, env=_environment(folder), cwd=log.parent, stdout=output, stderr=output, check=False
        )
    if done.returncode:
        raise DriftTasksError(f"`airflow {' '.join(arguments)}` failed. Its output is in {log}.")


def _environment(folder: Path) -> dict[str, str]:
    """The user's own settings would point Airflow at their database, and the DAG at their cluster."""
    theirs = ("AIRFLOW", "DRIFT_TASKS_", "OPENLINEAGE")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {
        "AIRFLOW_HOME": str(folder / "airflow-home"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(resources.files("drift_tasks.dags")),
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "1",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "DRIFT_TASKS_EXAMPLES": str(folder),
    }


def _show(run: Run, true_starts: list[int]) -> None:
    table = Table("True drift at case", "Found at case", "What changed", box=None)
    for true_start, drift in zip_longest(true_starts, run.table("drifts").to_pylist()):
        found = (f"{drift['start_position']:,}", Text(drift["summary"])) if drift else ("missed", "")
        table.add_row("none" if true_start is None else f"{true_start:,}", *found)
    console = Console(highlight=False)
    console.print(
        f"\nAudited {run.n_events:,} events in {run.n_cases:,} cases of a simulated loan process.\n"
    )
    console.print(table)
    console.print(f"\nTables: {run.out}\nReport: {run.report}", markup=False, soft_wrap=True)

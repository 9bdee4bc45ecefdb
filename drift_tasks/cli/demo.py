"""The demo: the example DAG, run by an Airflow of its own on a log with known changes."""

import json
import os
import subprocess
import sys
from datetime import datetime
from importlib import resources
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drift_tasks.errors import DriftTasksError
from drift_tasks.measures.formats import day
from drift_tasks.report.finding import Finding
from drift_tasks.report.overview import findings_of
from drift_tasks.report.results import Results
from drift_tasks.simulation import truth_location
from drift_tasks.store import Run, open_run
from drift_tasks.tables import Row

# On a fixed night the DAG simulates the same log, and a second demo replaces the first one's run.
_NIGHT = "2025-06-01T00:00:00+00:00"
_WIDTH = 110


def run_demo(folder: Path) -> None:
    """Keep everything in `folder`: the log, the results, and Airflow's settings and database."""
    folder = folder.expanduser().resolve()
    (folder / "airflow-home").mkdir(parents=True, exist_ok=True)
    _airflow(folder, "Setting up Airflow on an embedded database", "db", "migrate")
    _airflow(
        folder, "Running the DAG drift_audit on a local Dask cluster", "dags", "test", "drift_audit", _NIGHT
    )
    truth = json.loads(truth_location(folder / "logs" / "orders.parquet").read_bytes())
    _show(open_run(folder / "results"), truth["changes"])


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


def _show(run: Run, truth: list[Row]) -> None:
    """Each true change beside the finding that names its step, and then whatever else was found."""
    findings = findings_of(Results(run.reported(), mask_case_ids=False))
    table = Table("What happened", "What the audit found", box=box.SIMPLE_HEAD, leading=1, show_edge=False)
    for change in truth:
        found = next((finding for finding in findings if _tells(finding, change)), None)
        when = day(datetime.fromisoformat(change["changed_at"]))
        table.add_row(_cell(when, change["description"]), _told(found) if found else "Missed.")
        findings = [finding for finding in findings if finding is not found]
    for finding in findings:
        table.add_row("Nothing.", _told(finding))
    console = Console(highlight=False)
    console.width = min(console.width, _WIDTH)
    console.print(f"\nAudited {run.n_events:,} events of {run.n_cases:,} orders in a simulated office.\n")
    console.print(table)
    console.print(f"\nTables: {run.out}\nReport: {run.report}", markup=False, soft_wrap=True)


def _tells(finding: Finding, change: Row) -> bool:
    perspective = finding.row.get("perspective", "flow")
    return perspective == change["perspective"] and f"“{change['activity']}”" in finding.summary


def _told(finding: Finding) -> Text:
    facts = filter(None, (finding.when, finding.title, finding.segment))
    return _cell(", ".join(facts), " As a result: ".join(f.summary for f in (finding, *finding.effects)))


def _cell(facts: str, sentence: str) -> Text:
    return Text.assemble((facts, "bold"), "\n", sentence)

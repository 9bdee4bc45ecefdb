"""C2D2 on the embedded cluster, whose workers are started from within a task's process."""

import os
from pathlib import Path

from airflow.sdk import DAG

from drift_tasks.operators import DriftAuditTaskGroup

with DAG("embedded", params={"source": ""}):
    DriftAuditTaskGroup(
        source="{{ params.source }}",
        out=Path(os.environ["DRIFT_TASKS_EXAMPLES"]) / "embedded",
        method="c2d2",
        window=100,
        workers=2,
    )

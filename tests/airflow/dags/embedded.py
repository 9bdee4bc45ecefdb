"""Audits on the embedded cluster, whose workers are started from within a task's process."""

import os
from datetime import UTC, datetime
from pathlib import Path

from airflow.sdk import DAG

from drift_tasks.operators import DriftAuditTaskGroup

FOLDER = Path(os.environ["DRIFT_TASKS_EXAMPLES"])

with DAG("embedded", params={"source": ""}):
    DriftAuditTaskGroup(
        source="{{ params.source }}",
        out=FOLDER / "embedded",
        method="c2d2",
        window=100,
        workers=2,
    )

with DAG("large", schedule="@once", start_date=datetime(2020, 1, 1, tzinfo=UTC)):
    DriftAuditTaskGroup(source=FOLDER / "large.parquet", out=FOLDER / "large", workers=2)

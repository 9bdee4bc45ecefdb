"""The link from a task to its run's report, and the permit that lets the API server show it."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from airflow.sdk import BaseOperatorLink
from airflow.sdk.configuration import conf

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator, Context
    from airflow.sdk.types import RuntimeTaskInstanceProtocol, TaskInstanceKey

    from drift_tasks.location import Location
    from drift_tasks.store import Run

URL_PREFIX = "/drift-tasks"
XCOM_KEY = "drift_tasks_report"


class ReportLink(BaseOperatorLink):
    name = "Drift report"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        return report_url(ti_key)


def base_url() -> str:
    return str(conf.get("api", "base_url", fallback="")).rstrip("/") + URL_PREFIX


def report_url(task: TaskInstanceKey | RuntimeTaskInstanceProtocol) -> str:
    map_index = -1 if task.map_index is None else task.map_index
    query = urlencode({"run_id": task.run_id, "task_id": task.task_id, "map_index": map_index})
    return f"{base_url()}/dags/{quote(task.dag_id)}/report?{query}"


def offer_report(run: Run, out_conn_id: str | None, context: Context) -> None:
    """Make the running task's link lead to this run's report."""
    task = context["ti"]
    permit(run.out, task.dag_id, run.audit, run.kind).write_bytes(b"")
    task.xcom_push(XCOM_KEY, {"out": str(run.out), "out_conn_id": out_conn_id, "run_id": run.run_id})


def permit(out: Location, dag_id: str, audit: str, kind: str) -> Location:
    """An empty file whose presence says that this DAG publishes this audit.

    The server finds a report through an XCom, which users can edit. Without the permit, whoever may edit
    one DAG's XComs could read the reports of every other.
    """
    subject = [dag_id, audit, kind] if kind == "check" else [dag_id, audit]  # The two may share a name.
    return out / "_airflow" / hashlib.sha256(json.dumps(subject).encode()).hexdigest()

"""Serves a task's report to those who may read its DAG's XComs."""

import json
from typing import Annotated

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.xcom import XComModel
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from drift_tasks.errors import DriftTasksError

from .addresses import without_credentials
from .report_link import XCOM_KEY, permit

_HEADERS = {
    # Without allow-same-origin, the page's scripts have neither Airflow's cookies nor its API.
    "Content-Security-Policy": "sandbox allow-scripts; connect-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
}
_Name = Annotated[str, Query(min_length=1, pattern=r"^[^\x00]+$")]

app = FastAPI(openapi_url=None)


class _Published(BaseModel):
    """The XCom that `offer_report` leaves for this server."""

    out: str
    out_conn_id: str | None
    run_id: str


@app.get("/dags/{dag_id}/report", dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM))])
def show_report(dag_id: str, run_id: _Name, task_id: _Name, map_index: int = -1) -> HTMLResponse:
    """The request only selects an XCom: no part of it becomes part of a path."""
    try:
        published = _Published.model_validate(_xcom(dag_id, run_id, task_id, map_index))
        return HTMLResponse(_read_report(published, dag_id), headers=_HEADERS)
    except (ValueError, DriftTasksError, OSError, AirflowNotFoundException):
        raise HTTPException(
            404, "This task has published no report, it was pruned, or this server cannot read its folder."
        ) from None


def _xcom(dag_id: str, run_id: str, task_id: str, map_index: int) -> object:
    query = XComModel.get_many(
        key=XCOM_KEY, dag_ids=dag_id, run_id=run_id, task_ids=task_id, map_indexes=map_index, limit=1
    )
    with create_session() as session:
        row = session.scalars(query).first()
        # Full deserializing would build whatever class an edited XCom names.
        value = row.value if row else None
    return json.loads(value) if isinstance(value, str) else value


def _read_report(published: _Published, dag_id: str) -> bytes:
    from drift_tasks.store import open_run

    from .connections import locate

    run = open_run(locate(without_credentials(published.out), published.out_conn_id), published.run_id)
    if not permit(run, dag_id).exists():
        raise PermissionError(dag_id)
    return run.report.read_bytes()

"""Serves reports, and their index, to those who may read a DAG's XComs."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.models.xcom import XComModel
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.sdk.types import TaskInstanceKey
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import select

from drift_tasks.errors import DriftTasksError

from .addresses import without_credentials
from .report_link import XCOM_KEY, permit, report_url

if TYPE_CHECKING:
    from drift_tasks.location import Location

_HEADERS = {
    # Without allow-same-origin, the page's scripts have neither Airflow's cookies nor its API.
    "Content-Security-Policy": "sandbox allow-scripts; connect-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
}
_Name = Annotated[str, Query(min_length=1, pattern=r"^[^\x00]+$")]
_UNREADABLE = (ValueError, DriftTasksError, OSError, AirflowNotFoundException)
_logger = logging.getLogger("drift_tasks")

app = FastAPI(openapi_url=None)


class _Published(BaseModel):
    """The XCom that `offer_report` leaves for this server."""

    out: str
    out_conn_id: str | None
    run_id: str


@app.get("/dags/{dag_id}/report", dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.XCOM))])
def show_report(dag_id: str, run_id: _Name, task_id: _Name, map_index: int = -1) -> HTMLResponse:
    """The request only selects an XCom: no part of it becomes part of a path."""
    from drift_tasks.store import open_run

    try:
        ((_, published),) = _publications(dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index)
        run = open_run(_locate(published.out, published.out_conn_id), published.run_id)
        if not permit(run.out, dag_id, run.audit, run.kind).exists():
            raise PermissionError(dag_id)
        return HTMLResponse(run.report.read_bytes(), headers=_HEADERS)
    except _UNREADABLE:
        raise HTTPException(
            404, "This task has published no report, it was pruned, or this server cannot read its folder."
        ) from None


@app.get("/audits")
def show_index(request: Request, user: GetUserDep) -> HTMLResponse:
    """Drawn for each user, since the index in a folder shows the audits of every DAG that writes there."""
    from drift_tasks.report import render_index

    folders: dict[tuple[str, str | None], list[tuple[TaskInstanceKey, str]]] = defaultdict(list)
    with create_session() as session:
        dag_ids = session.scalars(select(XComModel.dag_id).where(XComModel.key == XCOM_KEY).distinct()).all()
    for dag_id in dag_ids:
        with suppress(HTTPException):
            requires_access_dag("GET", DagAccessEntity.XCOM, dag_id)(request, user)
            for task, published in _publications(dag_id=dag_id):
                folders[published.out, published.out_conn_id].append((task, published.run_id))
    audits: dict[tuple[str, str], dict[str, Any]] = {}
    for (out, conn_id), tasks in folders.items():
        try:
            audits |= {
                (out, audit["key"]): audit for audit in _permitted_audits(_locate(out, conn_id), tasks)
            }
        except _UNREADABLE as error:
            _logger.warning(
                "Cannot list the audits in %s: %s", without_credentials(out), type(error).__name__
            )
    return HTMLResponse(render_index(list(audits.values()), link=str), headers=_HEADERS)


def _permitted_audits(out: Location, tasks: list[tuple[TaskInstanceKey, str]]) -> Iterator[dict[str, Any]]:
    """Each night has its link in place of its id. One that Airflow has forgotten leads nowhere."""
    from drift_tasks.store.standing import standings

    for audit in standings(out):
        run_ids = {night["run_id"] for night in audit["nights"]}
        own = [(task, run_id) for task, run_id in tasks if run_id in run_ids]
        dag_ids = {task.dag_id for task, _ in own}
        if permitted := {i for i in dag_ids if permit(out, i, audit["audit"], audit["kind"]).exists()}:
            links = {run_id: report_url(task) for task, run_id in own if task.dag_id in permitted}
            yield audit | {"nights": [n | {"run_id": links.get(n["run_id"], "#")} for n in audit["nights"]]}


def _publications(**which: str | int) -> Iterator[tuple[TaskInstanceKey, _Published]]:
    """As plain JSON, since full deserializing would build whatever class an edited XCom names."""
    columns = (XComModel.dag_id, XComModel.task_id, XComModel.run_id, XComModel.map_index, XComModel.value)
    with create_session() as session:
        rows = session.execute(select(*columns).filter_by(key=XCOM_KEY, **which)).all()
    for dag_id, task_id, run_id, map_index, value in rows:
        with suppress(ValueError):
            published = _Published.model_validate(json.loads(value) if isinstance(value, str) else value)
            yield TaskInstanceKey(dag_id, task_id, run_id, map_index=map_index), published


def _locate(out: str, conn_id: str | None) -> Location:
    from .connections import locate

    return locate(without_credentials(out), conn_id)

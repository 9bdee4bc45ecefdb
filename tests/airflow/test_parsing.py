"""What happens when a DAG is parsed, serialized and rendered."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, Asset, task
from airflow.serialization.serialized_objects import DagSerialization

from drift_tasks.errors import InputError
from drift_tasks.operators import (
    BaselineTaskGroup,
    DetectDriftOperator,
    DriftAuditTaskGroup,
    ScreeningTaskGroup,
)
from drift_tasks.operators.addresses import reveal
from drift_tasks.operators.options import parse_rendered, time_of_run
from drift_tasks.settings import AuditSettings, DetectSettings, ScreenSettings

PLACES = {"source": "events.csv", "out": "/data/out"}


def edges(dag):
    short = {task.task_id: task.task_id.rpartition(".")[2] for task in dag.tasks}
    return {short[t.task_id]: {short[other] for other in t.upstream_task_ids} for t in dag.tasks}


def test_an_audit_is_four_tasks_in_a_row():
    with DAG("d") as dag:
        DriftAuditTaskGroup(**PLACES)
    assert edges(dag) == {
        "partition": set(),
        "detect": {"partition"},
        "mine": {"partition", "detect"},
        "merge": {"partition", "mine"},
    }
    assert dag.get_task("drift_audit.merge").outlets == [Asset("/data/out")]


def test_the_asset_waits_for_the_warehouse_but_the_alert_does_not():
    dag = DAG("d")
    group = ScreeningTaskGroup(
        **PLACES, specification="s.json", warehouse_conn_id="w", fail_on_violation=True, dag=dag
    )
    assert edges(dag) == {
        "partition": set(),
        "check": {"partition"},
        "merge": {"partition", "check"},
        "load_warehouse": {"merge"},
        "alert": {"merge"},
    }
    assert {task.task_id: task.outlets for task in dag.tasks if task.outlets} == {
        "screening.load_warehouse": [group.asset]
    }


def test_a_templated_folder_gets_an_asset_named_after_the_group():
    with DAG("d"):
        assert DriftAuditTaskGroup("g", source="x", out="/{{ params.out }}").asset == Asset("d.g")


@pytest.mark.parametrize(
    ("group", "settings"),
    [(DriftAuditTaskGroup, AuditSettings), (partial(ScreeningTaskGroup, specification="s"), ScreenSettings)],
)
def test_every_setting_reaches_an_operator(group, settings):
    templates = dict.fromkeys(settings.model_fields, "{{ params.x }}")
    with DAG("d") as dag:
        group(**PLACES, **templates)
    assert {name for task in dag.tasks for name in task.settings} == set(templates)


def test_default_args_reach_the_operators():
    with DAG("d", default_args={"dask_conn_id": "cluster"}):
        group = BaselineTaskGroup(**PLACES, specification="s.json", default_args={"retries": 4})
    assert {(task.dask_conn_id, task.retries) for task in group} == {("cluster", 4)}


def test_settings_may_come_from_default_args():
    with DAG("d", default_args={"mask_case_ids": True, "method": "c2d2", "window": 50}) as dag:
        group = DriftAuditTaskGroup(**PLACES, window=100)
    assert group.merge.settings == {"mask_case_ids": True}
    assert dag.get_task("drift_audit.detect").settings == {
        "mask_case_ids": True,
        "method": "c2d2",
        "window": 100,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"support": 2}, "support=2"),
        ({"support": 2, "method": "{{ params.method }}"}, "support=2"),
        ({"lookback": "three weeks"}, "21d"),
        ({"window": 100}, "multiscale takes no window"),
        ({"windw": "{{ params.window }}"}, "no setting 'windw'"),
        ({"scheduler": "tcp://127.0.0.1:1", "dask_conn_id": "cluster"}, "Leave one"),
        ({"fail_on_violation": True}, "no setting 'fail_on_violation'"),
        ({"alert_min_cases": 50}, "Give `notifiers` too"),
        ({"notifiers": print, "alert_perspectives": "speed"}, "alert_perspectives"),
        ({"source": ""}, "no log to read"),
    ],
)
def test_bad_settings_are_refused_when_the_dag_is_parsed(options, message):
    with DAG("d"), pytest.raises(InputError, match=message):
        DriftAuditTaskGroup(**PLACES | options)


def test_settings_may_be_templates_and_outputs_of_tasks():
    with DAG("d") as dag:
        DriftAuditTaskGroup(
            **PLACES, method="{{ params.method }}", window=100, by=task(lambda: "", task_id="t")()
        )
    assert edges(dag)["partition"] == {"t"}


@pytest.mark.parametrize(("method", "window"), [("c2d2", 100), ("multiscale", None)])
def test_rendered_settings_get_their_types_back(method, window):
    with DAG("d"):
        detect = DetectDriftOperator(task_id="t", out="o", staging="s", method="{{ m }}", window="{{ w }}")
    detect.render_template_fields({"m": method, "w": window})
    assert parse_rendered(DetectSettings, detect.settings) == DetectSettings(method=method, window=window)


def test_a_query_may_be_a_templated_file(tmp_path):
    (tmp_path / "events.sql").write_text("SELECT * FROM events_{{ year }}")
    with DAG("d", template_searchpath=str(tmp_path)):
        partition = DriftAuditTaskGroup(source_conn_id="db", query="events.sql", out="o").partition
    partition.render_template_fields({"year": 2026})
    assert partition.settings["query"] == "SELECT * FROM events_2026"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter%2F2@127.0.0.1/db",
        "postgresql://ann:hunter/2@x@127.0.0.1/db",
        "postgresql://127.0.0.1/db?password=hunter2",
        "s3://KEY:hunter2@bucket/events?endpoint_override=127.0.0.1:1",
    ],
)
@pytest.mark.parametrize("templated", [False, True])
def test_credentials_in_an_address_are_neither_stored_nor_shown(url, templated):
    with DAG("d") as dag:
        address = "{{ url }}" if templated else url
        partition = DriftAuditTaskGroup(source=address, out=address.replace("postgresql", "s3")).partition
    assert "hunter" not in json.dumps(DagSerialization.to_dict(dag), default=str)
    partition.render_template_fields({"url": url})
    assert "hunter" not in str([getattr(partition, field) for field in partition.template_fields])
    assert reveal(partition.source) == url


def test_a_run_with_a_data_interval_sees_events_up_to_its_end():
    night = datetime(2026, 3, 1, tzinfo=UTC)
    run = SimpleNamespace(
        run_type="scheduled",
        logical_date=night - timedelta(days=1),
        data_interval_end=night,
        run_after=night + timedelta(hours=2),
    )
    assert time_of_run(run) == night


def test_parsing_the_examples_imports_nothing_heavy(tmp_path):
    script = """
import sys
from airflow.sdk import DAG, task
before = set(sys.modules)
import drift_tasks.dags.drift_audit, drift_tasks.dags.rule_screening, drift_tasks.operators.plugin
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    environment = os.environ | {"DRIFT_TASKS_EXAMPLES": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    imported = set(output.splitlines()[-1].split())
    assert "drift_tasks" in imported
    assert not imported & {"dask", "distributed", "numba", "pm4py", "pandas", "great_expectations", "pyarrow"}
    assert not list(Path(tmp_path).iterdir())

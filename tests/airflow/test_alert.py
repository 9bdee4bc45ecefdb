"""What the alert task sends, and when it fails as a gate."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.operators import DriftAuditTaskGroup, ScreeningTaskGroup
from tests.store.staged import drift, publish, shift

TASK = SimpleNamespace(dag_id="d", run_id="r", task_id="t", map_index=-1, xcom_push=lambda *_: None)
FOUND = {"drifts": [drift(8, n_cases=900)], "shifts": [shift(2)]}


def alert(run, group=DriftAuditTaskGroup, **options):
    heard = []
    with DAG("d") as dag:
        group("g", source="x", out=str(run.out), notifiers=heard.append, **options)
    task = dag.get_task("g.alert")
    task.run = run.summary()
    task.execute({"ti": TASK})
    return "".join(context["drift_alert"].text for context in heard)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, [True, True]),
        ({"alert_perspectives": "time,volume"}, [False, True]),
        ({"alert_perspectives": ["flow"]}, [True, False]),
        ({"alert_min_cases": 500}, [True, False]),
    ],
)
def test_a_group_pages_by_perspective_and_size(tmp_path, options, told):
    text = alert(publish(tmp_path, 10, **FOUND), **options)
    assert [words in text for words in ("The process changed", "The wait for")] == told


@pytest.mark.parametrize("gate", ["drift", "shift"])
@pytest.mark.parametrize("table", FOUND)
def test_a_gate_is_tripped_by_its_own_kind_and_only_once(tmp_path, gate, table):
    options, found = {f"fail_on_{gate}": True}, {table: FOUND[table]}
    with pytest.raises(AirflowFailException, match=f"1 new {gate}") if gate in table else nullcontext():
        alert(publish(tmp_path, 10, **found), **options)
    assert alert(publish(tmp_path, 11, **found), **options) == ""


def test_a_screenings_gate_covers_its_bursts(tmp_path):
    run = publish(tmp_path, 10, check=True, shifts=[shift(9)])
    with pytest.raises(AirflowFailException, match="1 new shift"):
        alert(run, ScreeningTaskGroup, specification="s.json", fail_on_violation=True)

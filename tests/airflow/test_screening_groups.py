"""The example DAG's steps, without a scheduler."""

import json
from types import SimpleNamespace

from airflow.sdk import DAG
from pyarrow.parquet import write_table

import drift_tasks as dt
from drift_tasks.operators import BaselineTaskGroup, ScreeningTaskGroup
from drift_tasks.pipeline.stages.merge import merge_results
from drift_tasks.settings import MergeSettings
from tests.screening.logs import day, orders, table


def run_group(group, n):
    """Returns each task's result."""
    context = {"dag_run": SimpleNamespace(run_type="manual", logical_date=None, run_after=day(n))}
    results = {}
    for task in group.children.values():
        name = task.task_id.rpartition(".")[2]
        if hasattr(task, "staging"):
            task.staging = results["partition"]
        if name == "merge":
            results[name] = merge_results(
                task.staging_folder(task.staging), task.out_folder, MergeSettings()
            ).summary()
            continue
        if name == "export":
            task.run = results["merge"]
        results[name] = task.execute(context)
    return results


def test_a_rolling_baseline_takes_in_new_behaviour_but_not_confirmed_attacks(tmp_path):
    rows = orders(
        13, 100, lambda trace, start, luck: [*trace, "survey"] if start > 10 and luck < 0.8 else trace, 0.02
    )
    rows += [(f"thief{n}-{i}", "scp", n + i / 30) for n in (10, 12) for i in range(1, 20)]
    write_table(table(rows), tmp_path / "e.parquet")
    file, queue = tmp_path / "b.json", tmp_path / "q.jsonl"
    places = {"source": tmp_path / "e.parquet", "out": tmp_path / "out", "specification": file}
    with DAG("d"):
        upkeep = BaselineTaskGroup(**places, lookback="10d")
        screening = ScreeningTaskGroup(**places, lookback="1d", siem=queue)

    def unknown_on(n):
        run_group(screening, n)
        lines = list(map(json.loads, queue.read_text().splitlines()))
        assert all(
            "e.parquet" in line["place"] and line["actor"] == {"case": line["case_id"]} for line in lines
        )
        return {line["event_activity"] for line in lines if "OnlyKnown" in line["rules"]}

    run_group(upkeep, 10)
    assert "scp" in unknown_on(11) and "survey" in queue.read_text()
    dt.Specification.load(file).amend(confirm_bad=[f"thief10-{i}" for i in range(1, 20)]).save(file)
    run_group(upkeep, 11)
    assert unknown_on(13) == {"scp"} and "survey" not in queue.read_text()

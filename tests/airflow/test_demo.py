import json
import re
from datetime import datetime, timedelta

from drift_tasks.cli.demo import run_demo
from drift_tasks.store import list_runs


def test_the_demo_finds_its_changes_twice_and_leaves_the_users_airflow_alone(tmp_path, monkeypatch, capsys):
    theirs = tmp_path / "their-airflow"
    monkeypatch.setenv("AIRFLOW_HOME", str(theirs))
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{theirs}.db")
    folder = tmp_path / "o'brien's demo"
    for _ in range(2):
        run_demo(folder)
        shown = capsys.readouterr().out
        (run,) = list_runs(folder / "results")
        (drift,) = run.table("drifts").to_pylist()
        (shift,) = [row for row in run.table("shifts").to_pylist() if row["cause_id"] is None]
        truth = json.loads((folder / "logs" / "orders.parquet.truth.json").read_bytes())["changes"]
        for found, change in zip((shift, drift), truth, strict=True):
            assert abs(found["changed_at"] - datetime.fromisoformat(change["changed_at"])) < timedelta(days=2)
            assert (
                change["activity"] in found["summary"] and json.loads(found["segment"]) == change["segment"]
            )
        assert re.search(r"29 Apr 2025 +\d+ Apr 2025, time shift", shown)
        assert re.search(r"12 May 2025 +\d+ May 2025, sudden drift", shown) and "Nothing." not in shown
        assert run.table("streams")["verdict"].to_pylist() == ["drifted"]
        assert str(run.report) in shown
    assert list(tmp_path.iterdir()) == [folder]

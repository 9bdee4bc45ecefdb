import re

from drift_tasks.cli.demo import run_demo
from drift_tasks.store import list_runs


def test_the_demo_finds_its_drifts_twice_and_leaves_the_users_airflow_alone(tmp_path, monkeypatch, capsys):
    theirs = tmp_path / "their-airflow"
    monkeypatch.setenv("AIRFLOW_HOME", str(theirs))
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{theirs}.db")
    folder = tmp_path / "o'brien's demo"
    for _ in range(2):
        run_demo(folder)
        shown = capsys.readouterr().out
        (run,) = list_runs(folder / "results")
        pairs = re.findall(r"^ *(\d+) +(\d+) ", shown.replace(",", ""), re.MULTILINE)
        assert [int(true) for true, _ in pairs] == [1500, 3000, 4500]
        assert all(abs(int(true) - int(found)) <= 10 for true, found in pairs)
        assert run.table("streams")["verdict"].to_pylist() == ["drifted"]
        assert str(run.report) in shown
    assert list(tmp_path.iterdir()) == [folder]

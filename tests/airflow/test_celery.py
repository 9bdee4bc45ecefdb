"""Under a real Celery executor, whose daemonic processes must start Dask's workers."""

from datetime import UTC, datetime, timedelta

from drift_tasks import simulation
from drift_tasks.store import open_run
from tests.airflow.stack import running_stack

N_CASES = 500_000


def test_a_large_audit_with_two_workers(tmp_path, redis_url):
    start = datetime.now(UTC) - timedelta(days=103)
    log = simulation.SimulationSettings.parse(cases=N_CASES, drifts=1, start=start, period="100d")
    simulation.write(tmp_path / "large.parquet", log)
    with running_stack(tmp_path, {"TEST_OUT": str(tmp_path / "unused")}, broker=redis_url) as stack:
        stack.unpause("large")
        stack.runs("large", "scheduled")[0].finish()
    run = open_run(tmp_path / "large")
    assert "execute_workload" in (tmp_path / "celery.log").read_text()
    # The DAG is scheduled @once, with a start_date before the log.
    assert run.n_cases == N_CASES and run.n_events > 4_000_000
    (position,) = run.table("drifts")["start_position"].to_pylist()
    assert abs(position - N_CASES / 2) < N_CASES / 100

from drift_tasks.cli import run

run()

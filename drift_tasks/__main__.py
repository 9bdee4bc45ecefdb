from drift_tasks.cli import run

raise SystemExit(run())

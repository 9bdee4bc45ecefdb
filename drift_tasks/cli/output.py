"""How commands print their results."""

from __future__ import annotations

import json
from argparse import Namespace
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from drift_tasks.store import Run


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, default=datetime.isoformat))


def show_run(run: Run, arguments: Namespace, tables: tuple[str, ...]) -> bool:
    """Print a published run, and return whether it has a finding other than a shift."""
    if arguments.json:
        print_json(run.summary() | {name: run.table(name).to_pylist() for name in tables})
    else:
        from drift_tasks.report import terminal

        terminal.print_run(run.tables(), str(run.report), arguments.mask_case_ids)
    is_silent = "silent" in run.table("streams")["verdict"].to_pylist()
    return bool(run.n_drifts or run.n_episodes or run.n_violations or is_silent or len(run.table("faults")))

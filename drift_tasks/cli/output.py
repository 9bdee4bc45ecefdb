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


def say(arguments: Namespace, result: dict[str, Any], sentence: str) -> None:
    if arguments.json:
        print_json(result)
    else:
        print(sentence)


def show_run(run: Run, arguments: Namespace, tables: tuple[str, ...]) -> None:
    """`tables` are those that `--json` includes."""
    if arguments.json:
        print_json(run.summary() | {name: table.to_pylist() for name, table in run.shown(*tables).items()})
    else:
        from drift_tasks.report import terminal

        terminal.print_run(run.reported(), str(run.report), arguments.mask_case_ids)

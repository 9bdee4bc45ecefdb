"""The command line: its frame, messages and exit statuses.

Each group of commands has a file. A command imports what it needs, so that `--help` is quick, and
returns whether a finding should fail the process.
"""

import argparse
import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from drift_tasks import __version__
from drift_tasks.cli import auditing, detecting, heeding, process, published, rule_mining, screening, starters
from drift_tasks.cli.arguments import add_settings
from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.settings import Settings

FINDING, BAD_INPUT, FAILURE = 1, 2, 3

_SOURCE = (
    "a file, folder, glob, Delta or Iceberg table, s3://, gs:// or abfs:// URI, or database URL; or several"
)


def run() -> NoReturn:
    """The entry point of a process of our own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII locale must not fail a run that has succeeded.
    logger = logging.getLogger("drift_tasks")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    process.leave(_perform(_parser().parse_args(), owns_process=True))


def main(argv: Sequence[str] | None = None) -> int:
    return _perform(_parser().parse_args(argv))


def _perform(arguments: argparse.Namespace, owns_process: bool = False) -> int:
    try:
        if owns_process and "source" in arguments:
            process.skip_optional_imports()
        fails = arguments.perform(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except (DriftTasksError, OSError) as error:
        print(f"drift-tasks: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILURE
    except KeyboardInterrupt:
        print("drift-tasks: interrupted", file=sys.stderr)
        return FAILURE
    except Exception:  # Python's own status would be 1, which says that there is a finding.
        traceback.print_exc()
        return FAILURE
    return FINDING if fails else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drift-tasks",
        description="Drift audits and rule mining for event logs.",
        epilog="Exit status: 0 done, 1 a finding under a --fail-on option, "
        "2 bad input or usage, 3 anything else.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, *groups: type[Settings], source: bool = True, json: bool = True
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if source:
            subparser.add_argument("source", nargs="+", metavar="SOURCE", help=_SOURCE)
        if json:
            subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        add_settings(subparser, groups)
        return subparser

    for group in (auditing, detecting, rule_mining, screening, heeding, published, starters):
        group.add_commands(command)
    return parser

"""The command line: its options, messages and exit statuses. `commands` does the work."""

import argparse
import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence

from drift_tasks import __version__
from drift_tasks.cli import screening
from drift_tasks.cli.arguments import OUT_HELP, add_settings
from drift_tasks.errors import DriftTasksError, InputError
from drift_tasks.settings import (
    AuditSettings,
    DetectSettings,
    MineSettings,
    PruneSettings,
    ReadSettings,
    Settings,
    StagingSettings,
)
from drift_tasks.simulation.parameters import SimulationSettings

FINDING, BAD_INPUT, FAILURE = 1, 2, 3

_SOURCE = (
    "a file, folder, glob, Delta or Iceberg table, s3://, gs:// or abfs:// URI, or database URL; or several"
)
_FAIL_ON_DRIFT = "exit with status 1 on a finding: a drift, an episode or a silent stream"


def run() -> int:
    """The entry point of a process of our own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII locale must not fail a run that has succeeded.
    logger = logging.getLogger("drift_tasks")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        from drift_tasks.cli import commands

        has_finding = (arguments.perform or getattr(commands, arguments.command))(arguments)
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
    return FINDING if has_finding and arguments.fail else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drift-tasks",
        description="Drift audits and rule mining for event logs.",
        epilog="Exit status: 0 done, 1 a finding under --fail-on-drift or --fail-on-violation, "
        "2 bad input or usage, 3 anything else.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(fail=False, perform=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, *groups: type[Settings], source: bool = True
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if source:
            subparser.add_argument("source", nargs="+", metavar="SOURCE", help=_SOURCE)
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        add_settings(subparser, groups)
        return subparser

    audit = command("audit", "detect drifts, mine rules, and publish tables and a report", AuditSettings)
    audit.add_argument("--out", required=True, metavar="DIR", help=OUT_HELP)
    audit.add_argument("--fail-on-drift", dest="fail", action="store_true", help=_FAIL_ON_DRIFT)

    detect = command(
        "detect", "print a log's drifts with their explanations", DetectSettings, StagingSettings
    )
    detect.add_argument("--fail-on-drift", dest="fail", action="store_true", help=_FAIL_ON_DRIFT)

    mine = command("mine", "print a log's rules", MineSettings, StagingSettings)
    mine.add_argument("--out", metavar="FILE", help="save the specification as .json or .decl")
    screening.add_commands(command)

    contrast = command("contrast", "print the rules that best separate groups of cases", ReadSettings)
    contrast.add_argument(
        "--by", default="label", help="the column that names each case's group (default: label)"
    )
    contrast.add_argument("--top", type=int, default=20, help="how many rules to print (default: 20)")

    simulate = command("simulate", "write a log with known drifts", SimulationSettings, source=False)
    simulate.add_argument(
        "--out", required=True, metavar="FILE", help="a .parquet, .csv[.gz] or .xes[.gz] file"
    )

    report = command("report", "draw a run's report again from its tables", source=False)
    prune = command("prune", "delete old runs", PruneSettings, source=False)
    for on_results in (report, prune):
        on_results.add_argument("out", metavar="OUT", help=OUT_HELP)
    report.add_argument("--run", metavar="RUN_ID", help="by default, the latest run")
    report.add_argument("--mask-case-ids", action="store_true", help="hide case ids, even if the run did not")

    demo = commands.add_parser("demo", help="audit a simulated log in Airflow, with no set-up")
    demo.add_argument(
        "--out", default="drift-tasks-demo", metavar="DIR", help="where the demo keeps its files"
    )
    return parser

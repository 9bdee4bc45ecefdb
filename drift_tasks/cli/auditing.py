"""The command `audit`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from drift_tasks.cli.arguments import OUT_HELP, add_gates, settings_of
from drift_tasks.cli.output import show_run
from drift_tasks.settings import AuditSettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("audit", "detect changes, mine rules, and publish tables and a report", AuditSettings)
    parser.add_argument("--out", required=True, metavar="DIR", help=OUT_HELP)
    add_gates(parser)
    parser.set_defaults(perform=audit)


def audit(arguments: Namespace) -> bool:
    from drift_tasks.location import Location
    from drift_tasks.pipeline import jobs

    run = jobs.audit(arguments.source, Location.of(arguments.out), settings_of(AuditSettings, arguments))
    show_run(run, arguments, ("streams", "drifts", "episodes", "shifts", "faults"))
    if arguments.fail_on_drift and any(map(run.n_unheeded, ("drift", "episode", "silence", "fault"))):
        return True
    return bool(arguments.fail_on_shift and run.n_unheeded("shift"))

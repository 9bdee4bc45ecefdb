"""The commands `report` and `prune`, which work on published results."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from drift_tasks.cli.arguments import OUT_HELP, settings_of
from drift_tasks.cli.output import say
from drift_tasks.settings import PruneSettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("report", "draw a run's report again from its tables", source=False)
    parser.add_argument("out", metavar="OUT", help=OUT_HELP)
    parser.add_argument("--run", metavar="RUN_ID", help="by default, the latest run")
    parser.add_argument("--mask-case-ids", action="store_true", help="hide case ids, even if the run did not")
    parser.set_defaults(perform=report)

    parser = command("prune", "delete old runs", PruneSettings, source=False)
    parser.add_argument("out", metavar="OUT", help=OUT_HELP)
    parser.set_defaults(perform=prune)


def report(arguments: Namespace) -> None:
    from drift_tasks.pipeline.stages.merge import redraw_report
    from drift_tasks.store import open_run

    run = open_run(arguments.out, arguments.run)
    redraw_report(run, arguments.mask_case_ids)
    say(arguments, {"report": str(run.report)}, str(run.report))


def prune(arguments: Namespace) -> None:
    from drift_tasks import tending
    from drift_tasks.measures.formats import count

    pruned = tending.prune(arguments.out, **dict(settings_of(PruneSettings, arguments)))
    say(arguments, {"pruned": pruned}, f"Deleted {count(len(pruned), 'run')}.")

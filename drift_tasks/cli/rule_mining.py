"""The commands `mine` and `contrast`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from drift_tasks.cli.arguments import settings_of
from drift_tasks.cli.output import print_json
from drift_tasks.settings import MineSettings, ReadSettings, StagingSettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("mine", "print a log's rules", MineSettings, StagingSettings)
    parser.add_argument("--out", metavar="FILE", help="save the specification as .json or .decl")
    parser.set_defaults(perform=mine)

    parser = command("contrast", "print the rules that best separate groups of cases", ReadSettings)
    parser.add_argument(
        "--by", default="label", help="the column that names each case's group (default: label)"
    )
    parser.add_argument("--top", type=int, default=20, help="how many rules to print (default: 20)")
    parser.set_defaults(perform=contrast)


def mine(arguments: Namespace) -> None:
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.learn import mine_specification

    settings = settings_of(MineSettings, arguments)
    with jobs.staged(arguments.source, settings_of(StagingSettings, arguments)) as (staging, runner):
        specification = mine_specification(staging, settings, runner)
    if arguments.out:
        specification.save(arguments.out)
    if arguments.json:
        print_json({"rules": specification.to_arrow().to_pylist()})
    else:
        from drift_tasks.report import terminal

        terminal.print_rules(specification)


def contrast(arguments: Namespace) -> None:
    from drift_tasks import mining
    from drift_tasks.pipeline.shuffle.reading import read_streams
    from drift_tasks.report import terminal

    groups = read_streams(arguments.source, settings_of(ReadSettings, arguments), arguments.by)
    rules = mining.contrast(groups, arguments.top)
    if arguments.json:
        print_json({"rules": rules.to_pylist()})
    else:
        terminal.print_contrast(rules)

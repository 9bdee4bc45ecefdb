"""The commands that make something to start from: `suite`, `simulate` and `demo`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from drift_tasks.cli.arguments import settings_of
from drift_tasks.cli.output import say
from drift_tasks.settings import ReadSettings
from drift_tasks.simulation.parameters import SimulationSettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("suite", "draft a suite of expectations from a clean period", ReadSettings)
    parser.add_argument("--out", metavar="FILE", help="save the suite as .json, instead of printing it")
    parser.set_defaults(perform=suite)

    parser = command("simulate", "write a log with known drifts", SimulationSettings, source=False)
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="a .parquet, .csv[.gz] or .xes[.gz] file"
    )
    parser.set_defaults(perform=simulate)

    parser = command("demo", "audit a simulated log in Airflow, with no set-up", source=False, json=False)
    parser.add_argument(
        "--out", default="drift-tasks-demo", metavar="DIR", help="where the demo keeps its files"
    )
    parser.set_defaults(perform=demo)


def suite(arguments: Namespace) -> None:
    from drift_tasks.location import Location
    from drift_tasks.sources.suite_draft import draft_suite

    options = {name: getattr(arguments, name) for name in ReadSettings.model_fields}
    drafted = draft_suite(arguments.source, **options)
    if arguments.out:
        text = json.dumps(drafted, indent=2, ensure_ascii=False, default=str) + "\n"
        Location.of(arguments.out).replace_bytes(text.encode())
    if arguments.json or not arguments.out:
        print(json.dumps(drafted, indent=2, default=str))
    else:
        print(f"Wrote {len(drafted['expectations'])} expectations to {arguments.out}.")


def simulate(arguments: Namespace) -> None:
    from drift_tasks import simulation

    truth = simulation.write(arguments.out, settings_of(SimulationSettings, arguments))
    truth_file = str(simulation.truth_location(arguments.out))
    result = {"log": arguments.out, "truth": truth_file, "drifts": [d._asdict() for d in truth.drifts]}
    say(
        arguments,
        result,
        f"Wrote {arguments.out}. Its {len(truth.drifts)} drifts are listed in {truth_file}.",
    )


def demo(arguments: Namespace) -> None:
    from drift_tasks.cli.demo import run_demo

    run_demo(Path(arguments.out))

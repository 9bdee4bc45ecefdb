"""What each command does. Those that can find something return whether they did."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from drift_tasks.cli.arguments import settings_of
from drift_tasks.cli.output import print_json, show_run
from drift_tasks.location import Location
from drift_tasks.settings import (
    AuditSettings,
    DetectSettings,
    MineSettings,
    PruneSettings,
    ReadSettings,
    StagingSettings,
)

if TYPE_CHECKING:
    from drift_tasks.mining import Specification


def audit(arguments: Namespace) -> bool:
    from drift_tasks.pipeline import jobs

    run = jobs.audit(arguments.source, Location.of(arguments.out), settings_of(AuditSettings, arguments))
    return show_run(run, arguments, ("streams", "drifts", "episodes"))


def detect(arguments: Namespace) -> bool:
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.detect import find_drifts

    settings = settings_of(DetectSettings, arguments)
    with jobs.staged(arguments.source, settings_of(StagingSettings, arguments)) as (staging, runner):
        found = find_drifts(staging, settings, runner)
    if arguments.json:
        streams = found.items()
        print_json(
            {
                "streams": [
                    {"stream": name, "verdict": d.verdict, "n_cases": d.n_cases} for name, d in streams
                ],
                "drifts": [{"stream": name} | asdict(drift) for name, d in streams for drift in d],
                "episodes": [
                    {"stream": name} | asdict(episode) for name, d in streams for episode in d.episodes
                ],
            }
        )
    else:
        from drift_tasks.report import terminal

        terminal.print_drifts(found)
    return any(drifts or drifts.episodes for drifts in found.values())


def mine(arguments: Namespace) -> None:
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.mine import mine_specification

    settings = settings_of(MineSettings, arguments)
    with jobs.staged(arguments.source, settings_of(StagingSettings, arguments)) as (staging, runner):
        specification = mine_specification(staging, settings, runner)
    _show_specification(specification, arguments)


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


def simulate(arguments: Namespace) -> None:
    from drift_tasks import simulation

    truth = simulation.write(arguments.out, settings_of(simulation.SimulationSettings, arguments))
    truth_file = str(simulation.truth_location(arguments.out))
    if arguments.json:
        print_json({"log": arguments.out, "truth": truth_file, "drifts": [d._asdict() for d in truth.drifts]})
    else:
        print(f"Wrote {arguments.out}. Its {len(truth.drifts)} drifts are listed in {truth_file}.")


def report(arguments: Namespace) -> None:
    from drift_tasks.pipeline.stages.merge import redraw_report
    from drift_tasks.store import open_run

    run = open_run(arguments.out, arguments.run)
    redraw_report(run, arguments.mask_case_ids)
    if arguments.json:
        print_json({"report": str(run.report)})
    else:
        print(run.report)


def prune(arguments: Namespace) -> None:
    from drift_tasks import store

    pruned = store.prune(arguments.out, **dict(settings_of(PruneSettings, arguments)))
    if arguments.json:
        print_json({"pruned": pruned})
    else:
        print(f"Deleted {len(pruned)} runs.")


def demo(arguments: Namespace) -> None:
    from drift_tasks.cli.demo import run_demo

    run_demo(Path(arguments.out))


def _show_specification(specification: Specification, arguments: Namespace) -> None:
    if arguments.out:
        specification.save(arguments.out)
    if arguments.json:
        print_json({"rules": specification.to_arrow().to_pylist()})
    else:
        from drift_tasks.report import terminal

        terminal.print_rules(specification)


_print_json, _settings, _show_run = print_json, settings_of, show_run

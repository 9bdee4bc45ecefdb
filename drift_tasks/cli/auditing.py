"""The commands `audit` and `detect`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from drift_tasks.cli.arguments import OUT_HELP, settings_of
from drift_tasks.cli.output import print_json, show_run
from drift_tasks.settings import (
    AuditSettings,
    DetectSettings,
    StagingSettings,
)

if TYPE_CHECKING:
    from drift_tasks.report.drifts import Drifts


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("audit", "detect changes, mine rules, and publish tables and a report", AuditSettings)
    parser.add_argument("--out", required=True, metavar="DIR", help=OUT_HELP)
    _add_gates(parser)
    parser.set_defaults(perform=audit)

    parser = command("detect", "print what changed in a log", DetectSettings, StagingSettings)
    _add_gates(parser)
    parser.set_defaults(perform=detect)


def _add_gates(parser: ArgumentParser) -> None:
    for kind, meaning in (("drift", "a drift, an episode or trouble with the feed"), ("shift", "a shift")):
        parser.add_argument(f"--fail-on-{kind}", action="store_true", help=f"exit with status 1 on {meaning}")


def _fails(arguments: Namespace, has_drift: bool, has_shift: bool) -> bool:
    return bool((arguments.fail_on_drift and has_drift) or (arguments.fail_on_shift and has_shift))


def audit(arguments: Namespace) -> bool:
    from drift_tasks.location import Location
    from drift_tasks.pipeline import jobs

    run = jobs.audit(arguments.source, Location.of(arguments.out), settings_of(AuditSettings, arguments))
    has_finding = show_run(run, arguments, ("streams", "drifts", "episodes", "shifts", "faults"))
    return _fails(arguments, has_finding, run.n_unheeded("shift") > 0)


def detect(arguments: Namespace) -> bool:
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.detect import find_drifts

    settings = settings_of(DetectSettings, arguments)
    with jobs.staged(arguments.source, settings_of(StagingSettings, arguments)) as (staging, runner):
        found = find_drifts(staging, settings, runner)
    if arguments.json:
        print_json(_as_json(found))
    else:
        from drift_tasks.report import terminal

        terminal.print_drifts(found)
    streams = found.values()
    return _fails(arguments, any(d or d.episodes for d in streams), any(d.shifts for d in streams))


def _as_json(found: Mapping[str, Drifts]) -> dict[str, Any]:
    def rows(of: Callable[[Drifts], Iterable[Any]]) -> list[dict[str, Any]]:
        return [
            {"stream": name} | asdict(finding) for name, drifts in found.items() for finding in of(drifts)
        ]

    return {
        "streams": [
            {"stream": name, "verdict": drifts.verdict, "n_cases": drifts.n_cases, "reason": drifts.reason}
            for name, drifts in found.items()
        ],
        "drifts": rows(list),
        "episodes": rows(attrgetter("episodes")),
        "shifts": rows(attrgetter("shifts")),
    }

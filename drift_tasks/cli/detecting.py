"""The commands `detect`, `replay` and `compare`, which print what changed and publish nothing."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from drift_tasks.cli.arguments import add_gates, settings_of
from drift_tasks.cli.output import print_json
from drift_tasks.errors import InputError
from drift_tasks.settings import (
    CompareSettings,
    DetectSettings,
    MaskSettings,
    ReplaySettings,
    StagingSettings,
)

if TYPE_CHECKING:
    from drift_tasks.report.drifts import Drifts


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("detect", "print what changed in a log", DetectSettings, StagingSettings, MaskSettings)
    add_gates(parser)
    parser.set_defaults(perform=detect)

    summary = "list the alerts that nightly audits of a history would have sent"
    command("replay", summary, ReplaySettings).set_defaults(perform=replay)

    summary = "explain what differs between two logs, two periods or two segments"
    parser = command("compare", summary, CompareSettings)
    parser.add_argument("--out", metavar="FILE.html", help="also write a page with both process maps")
    parser.set_defaults(perform=compare)


def detect(arguments: Namespace) -> bool:
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.detect import find_drifts
    from drift_tasks.report.drifts import masked_streams
    from drift_tasks.store.masking import masked_errors

    detecting, reading = settings_of(DetectSettings, arguments), settings_of(StagingSettings, arguments)
    with masked_errors(vars(arguments)), jobs.staged(arguments.source, reading) as (staging, runner):
        found = find_drifts(staging, detecting, runner)
    if arguments.mask_case_ids:
        found = masked_streams(found, dict(reading))
    if arguments.json:
        print_json(_as_json(found))
    else:
        from drift_tasks.report import terminal

        terminal.print_drifts(found)
    if arguments.fail_on_drift and any(drifts or drifts.episodes for drifts in found.values()):
        return True
    return bool(arguments.fail_on_shift) and any(drifts.shifts for drifts in found.values())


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


def replay(arguments: Namespace) -> None:
    from drift_tasks.pipeline import replaying

    alerts = replaying.replay(arguments.source, settings_of(ReplaySettings, arguments))
    if arguments.json:
        print_json({"alerts": alerts.to_pylist()})
    else:
        from drift_tasks.report import terminal

        terminal.print_replay(alerts)


def compare(arguments: Namespace) -> None:
    from drift_tasks.location import Location
    from drift_tasks.pipeline.comparing import compare_sources
    from drift_tasks.store.masking import masked_errors

    if len(arguments.source) > 2:
        raise InputError("Give two logs, or one with --at or --by. Name several files by a folder or a glob.")
    if arguments.out and not arguments.out.lower().endswith(".html"):
        raise InputError("--out names the page to write. End it in .html.")
    settings = settings_of(CompareSettings, arguments)
    with masked_errors(dict(settings)):
        comparison = compare_sources(arguments.source, settings)
    if arguments.out:
        Location.of(arguments.out).replace_bytes(comparison.to_html().encode())
    if arguments.json:
        print_json({name: value for name, value in asdict(comparison).items() if name != "maps"})
    else:
        from drift_tasks.report import terminal

        terminal.print_comparison(comparison)

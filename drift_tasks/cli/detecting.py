"""The commands `replay` and `compare`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict

from drift_tasks.cli.arguments import settings_of
from drift_tasks.cli.output import print_json
from drift_tasks.errors import InputError
from drift_tasks.settings import CompareSettings, ReplaySettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    command(
        "replay", "list the alerts that nightly audits of a history would have sent", ReplaySettings
    ).set_defaults(perform=_replay)
    summary = "explain what differs between two logs, two periods or two segments"
    compare = command("compare", summary, CompareSettings)
    compare.add_argument("--out", metavar="FILE.html", help="also write a page with both process maps")
    compare.set_defaults(perform=_compare)


def _replay(arguments: Namespace) -> None:
    from drift_tasks.pipeline.replaying import replay

    alerts = replay(arguments.source, settings_of(ReplaySettings, arguments))
    if arguments.json:
        print_json({"alerts": alerts.to_pylist()})
    else:
        from drift_tasks.report import terminal

        terminal.print_replay(alerts)


def _compare(arguments: Namespace) -> None:
    from drift_tasks.location import Location
    from drift_tasks.pipeline.comparing import compare_sources
    from drift_tasks.report.compared import DisplayedComparison

    if len(arguments.source) > 2:
        raise InputError("Give two logs, or one with --at or --by. Name several files by a folder or a glob.")
    if arguments.out and not arguments.out.lower().endswith(".html"):
        raise InputError("--out names the page to write. End it in .html.")
    found = compare_sources(arguments.source, settings_of(CompareSettings, arguments))
    comparison = DisplayedComparison(**vars(found))
    if arguments.out:
        Location.of(arguments.out).replace_bytes(comparison.to_html().encode())
    if arguments.json:
        print_json({name: value for name, value in asdict(comparison).items() if name != "maps"})
    else:
        from drift_tasks.report import terminal

        terminal.print_comparison(comparison)

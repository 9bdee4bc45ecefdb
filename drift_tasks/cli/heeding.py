"""The commands `status`, `acknowledge` and `mute`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from drift_tasks.cli.arguments import OUT_HELP
from drift_tasks.cli.output import print_json, say
from drift_tasks.errors import InputError
from drift_tasks.settings import MuteSettings


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    def on_results(perform: Callable[[Namespace], object], summary: str, *groups: type) -> ArgumentParser:
        parser = command(perform.__name__, summary, *groups, source=False)
        parser.add_argument("out", metavar="OUT", help=OUT_HELP)
        parser.add_argument("--audit", metavar="NAME", help="only the audit of this name")
        parser.set_defaults(perform=perform)
        return parser

    parser = on_results(status, "print each audit's state, its findings and its mutes")
    parser.add_argument("--fail-on-open", action="store_true", help="exit with status 1 if a finding is open")

    parser = on_results(acknowledge, "say that findings are known")
    parser.add_argument("finding_ids", nargs="+", metavar="ID", help="from an alert or `status`; or `all`")
    parser.add_argument("--undo", action="store_true", help="open them again")

    parser = on_results(mute, "record the findings of a planned change without alerts", MuteSettings)
    parser.add_argument("--remove", metavar="MUTE_ID", help="take this mute back instead")


def status(arguments: Namespace) -> bool:
    from drift_tasks.location import Location
    from drift_tasks.store.history import require_audits
    from drift_tasks.store.standing import standings

    out = Location.of(arguments.out)
    require_audits(out, arguments.audit)
    audits = standings(out, arguments.audit)
    findings = [finding for audit in audits for finding in audit["findings"]]
    if arguments.json:
        states = [
            {name: audit[name] for name in ("audit", "kind", "mutes")} | audit["nights"][-1]
            for audit in audits
        ]
        print_json({"audits": states, "findings": findings})
    else:
        from drift_tasks.report import terminal

        terminal.print_status(audits)
    return arguments.fail_on_open and any(finding["status"] == "open" for finding in findings)


def acknowledge(arguments: Namespace) -> None:
    from drift_tasks import tending
    from drift_tasks.measures.formats import count

    ids = arguments.finding_ids
    if ids == ["all"]:
        wanted = "acknowledged" if arguments.undo else "open"
        findings = tending.status(arguments.out, audit=arguments.audit).to_pylist()
        ids = [finding["finding_id"] for finding in findings if finding["status"] == wanted]
    if ids:
        tending.acknowledge(arguments.out, *ids, audit=arguments.audit, undo=arguments.undo)
    done = "reopened" if arguments.undo else "acknowledged"
    say(arguments, {done: ids}, f"{done.capitalize()} {count(len(ids), 'finding')}.")


def mute(arguments: Namespace) -> None:
    from drift_tasks import tending

    options = {name: getattr(arguments, name) for name in MuteSettings.model_fields}
    if arguments.remove:
        if any(options.values()):
            raise InputError("--remove takes a mute back whole. Leave the other options out.")
        tending.unmute(arguments.out, arguments.remove, audit=arguments.audit)
        say(arguments, {"removed": arguments.remove}, f"Removed {arguments.remove}.")
    else:
        mute_id = tending.mute(arguments.out, audit=arguments.audit, **options)
        say(arguments, {"mute_id": mute_id}, f"Added {mute_id}. Take it back with --remove {mute_id}.")

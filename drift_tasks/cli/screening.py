"""The commands `baseline`, `check` and `amend`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from drift_tasks.cli.arguments import settings_of
from drift_tasks.cli.output import print_json, show_run
from drift_tasks.settings import BaselineSettings, ScreenSettings, StagingSettings

if TYPE_CHECKING:
    import pyarrow as pa

    from drift_tasks.mining import Specification
    from drift_tasks.store import Run

_TABLES = ("streams", "violations", "scores", "shifts")
_AMENDMENTS = {
    "accept": ("ACTIVITY", "an activity that is never a reason to flag a case"),
    "silence": ("RULE", "a rule that no longer counts, as the column `rule` of `violations` names it"),
    "confirm_bad": ("CASE_ID", "a case that is never learned from"),
}


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    parser = command("baseline", "learn what is normal, for screening", BaselineSettings, StagingSettings)
    parser.add_argument("--out", metavar="FILE", help="save the baseline as .json, or its rules as .decl")
    parser.set_defaults(perform=baseline)

    parser = command("check", "find the cases that a specification flags", ScreenSettings, StagingSettings)
    parser.add_argument("--spec", required=True, metavar="FILE", help="rules or a baseline: .json or .decl")
    parser.add_argument("--out", metavar="DIR", help="also publish tables and a report there")
    parser.add_argument("--siem", metavar="FILE", help="write a JSON line per flagged case; - prints them")
    parser.add_argument(
        "--skip-conditions", action="store_true", help="leave out Declare constraints on data or time"
    )
    parser.add_argument("--fail-on-violation", action="store_true", help="exit with status 1 on a finding")
    parser.set_defaults(perform=check)

    parser = command("amend", "accept activities, silence rules and confirm cases as bad", source=False)
    parser.add_argument("file", metavar="FILE", help="the .json file of a baseline or of rules")
    for name, (value, meaning) in _AMENDMENTS.items():
        option = f"--{name.replace('_', '-')}"
        parser.add_argument(option, action="extend", nargs="+", default=[], metavar=value, help=meaning)
    parser.add_argument("--undo", action="store_true", help="take these back instead")
    parser.set_defaults(perform=amend)


def baseline(arguments: Namespace) -> None:
    from drift_tasks.location import Location
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.learn import learn_baselines

    settings, file = settings_of(BaselineSettings, arguments), arguments.out and Location.of(arguments.out)
    with jobs.staged(arguments.source, settings_of(StagingSettings, arguments)) as (staging, runner):
        learned = learn_baselines(staging, settings, runner, file)
    if arguments.json:
        facts = {"expected_false_alarms": learned.expected_false_alarms, "set_aside": learned.set_aside}
        print_json(facts | {"rules": learned.to_arrow().to_pylist()})
    else:
        from drift_tasks.screening.baselines import describe_baseline

        print(describe_baseline(learned))


def check(arguments: Namespace) -> bool:
    from drift_tasks.location import Location
    from drift_tasks.mining import Specification
    from drift_tasks.pipeline import jobs

    specification = Specification.load(arguments.spec, skip_conditions=arguments.skip_conditions)
    settings, run = settings_of(ScreenSettings, arguments), None
    if arguments.out:
        run = jobs.screen(arguments.source, specification, Location.of(arguments.out), settings)
    tables = run.shown(*_TABLES) if run else _unpublished(specification, arguments)
    if arguments.siem:
        from drift_tasks.pipeline.stages.screening_siem import siem_lines

        lines = siem_lines(tables, arguments.source, settings)
        if arguments.siem == "-":
            print(lines.decode(), end="")
        else:
            Location.of(arguments.siem).replace_bytes(lines)
    if arguments.siem != "-":
        _show_check(run, tables, arguments)
    if not arguments.fail_on_violation:
        return False
    if run:  # A check's shifts are its bursts.
        return any(map(run.n_unheeded, ("violation", "shift", "silence", "fault")))
    return bool(tables["violations"] or tables["shifts"])


def _show_check(run: Run | None, tables: dict[str, pa.Table], arguments: Namespace) -> None:
    if run:
        show_run(run, arguments, _TABLES)
    elif arguments.json:
        unset = ["audit", "run_id", "is_new"]
        print_json({name: table.drop_columns(unset).to_pylist() for name, table in tables.items()})
    else:
        from drift_tasks.report import terminal

        terminal.print_violations(
            tables["violations"], arguments.mask_case_ids, tables["scores"], tables["shifts"]
        )


def _unpublished(specification: Specification, arguments: Namespace) -> dict[str, pa.Table]:
    """The tables of a check without `--out`, masked if that was asked for."""
    from drift_tasks.pipeline import jobs
    from drift_tasks.pipeline.stages.check import check_rules
    from drift_tasks.pipeline.staging import Staging
    from drift_tasks.store.masking import masked, masked_errors

    settings = settings_of(StagingSettings, arguments)
    job = jobs.staged(arguments.source, settings, for_check=True, templates=specification.templates)
    with masked_errors(vars(arguments)), job as (staging, runner):
        check_rules(staging, specification, runner)
        staged = Staging(staging)
        tables = {name: staged.table(name) for name in _TABLES}
        return masked(tables, staged.manifest.settings) if arguments.mask_case_ids else tables


def amend(arguments: Namespace) -> None:
    from drift_tasks.errors import InputError
    from drift_tasks.measures.formats import visible
    from drift_tasks.mining import Specification

    if not arguments.file.lower().endswith(".json"):
        raise InputError(f"Only a .json file keeps amendments. Edit {arguments.file}, or save it as .json.")
    specification = Specification.load(arguments.file)
    if any((changes := {name: getattr(arguments, name) for name in _AMENDMENTS}).values()):
        specification = specification.amend(**changes, undo=arguments.undo)
        specification.save(arguments.file)
    if arguments.json:
        print(specification.amendments.model_dump_json())
    else:
        for kind, names in specification.amendments:
            print(f"{kind.replace('_', ' ').capitalize()}: {len(names):,}")
            for name in names:
                print(f"  {visible(name, 1000)}")

"""Settings as options of a command, and back."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Literal, get_args, get_origin

from drift_tasks.settings import Settings

OUT_HELP = "the folder of the results, or its s3://, gs:// or abfs:// URI"


def add_settings(parser: ArgumentParser, groups: Sequence[type[Settings]]) -> None:
    """An option per setting. Values stay text, since the settings validate them as for Python callers."""
    section = parser.add_argument_group("settings")
    fields = {name: field for group in groups for name, field in group.model_fields.items()}
    for name, field in fields.items():
        option, meaning = f"--{name.replace('_', '-')}", (field.description or "").replace("%", "%%")
        if field.annotation is bool:
            section.add_argument(option, action="store_true", help=meaning)
            continue
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else None
        default = "" if field.default in (None, ()) else f" Default: {field.default}."
        section.add_argument(option, choices=choices, help=meaning + default)


def add_gates(parser: ArgumentParser) -> None:
    for kind, meaning in (("drift", "a drift, an episode or trouble with the feed"), ("shift", "a shift")):
        parser.add_argument(f"--fail-on-{kind}", action="store_true", help=f"exit with status 1 on {meaning}")


def settings_of[Group: Settings](group: type[Group], arguments: Namespace) -> Group:
    return group.parse(**{name: getattr(arguments, name) for name in group.model_fields})

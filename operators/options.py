"""Settings as a DAG gives them: some are values, and some are templates that a run fills in."""

from collections.abc import Mapping
from datetime import datetime
from os import PathLike
from typing import Any

from airflow.sdk.types import DagRunProtocol
from pydantic import ValidationError

from drift_tasks.settings import Settings


def _options_of(group: type[Settings], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in group.model_fields}


def check_early(group: type[Settings], options: Mapping[str, Any]) -> None:
    """Refuse, while the DAG is parsed, what no rendering of the templates could make valid."""
    given = {name: value for name, value in _options_of(group, options).items() if value is not None}
    known = {name: value for name, value in given.items() if not is_template(value)}
    try:
        group(**known)
    except ValidationError as error:
        about_one_setting = bool(error.errors()[0]["loc"])
        if about_one_setting or len(known) == len(given):
            group.parse(**known)  # Raises the same problem in the user's terms.


def parse_rendered[Group: Settings](group: type[Group], options: Mapping[str, Any], **defaults: Any) -> Group:
    """Jinja spells an unset parameter as "None" or as nothing, and both stand for the default."""
    given = {k: v for k, v in _options_of(group, options).items() if v not in (None, "", "None")}
    return group.parse(**defaults | given)


def time_of_run(dag_run: DagRunProtocol) -> datetime:
    """The default `as_of`. It is the same for every try of a task, and for a night and its backfill."""
    if dag_run.run_type in ("scheduled", "backfill"):
        return dag_run.data_interval_end or dag_run.run_after
    # Whoever triggers a run with a past logical date asks for that date's audit.
    return min(dag_run.logical_date or dag_run.run_after, dag_run.run_after)


def is_template(value: object) -> bool:
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    if isinstance(value, list | tuple):
        return any(map(is_template, value))
    # Airflow's own test for an XComArg, a DAG's param or a mapped argument.
    return hasattr(value, "resolve") and not isinstance(value, PathLike)

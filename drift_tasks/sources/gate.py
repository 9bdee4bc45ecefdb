"""The quality gate. Arrow counts over all rows while they are read, and the suite judges those counts."""

import json
from importlib import resources
from typing import Any

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.profile import UNUSABLE, CheckResult, Profile
from drift_tasks.sources.source import Source
from drift_tasks.tables import TABLES


def require_usable(profile: Profile, source: Source, settings: ReadSettings) -> None:
    """Stop at unusable rows past the tolerance, at a log without events, and where a user's suite says so."""
    if profile.n_rejected > settings.tolerance * profile.n_rows:
        raise InputError(_describe_unusable(profile, source, settings))
    if not profile.n_rows and not source.bounded:
        raise InputError(f"{source} is empty: it has no events. Check that the right log was exported.")
    if failed := [check for check in source.suite_verdicts if check.is_critical and not check.success]:
        raise InputError(
            f"{source} fails your suite: {' '.join(map(_describe_failure, failed))} Mend the rows, or give "
            "such an expectation the severity `warning`, which only records it."
        )


def preload() -> None:
    """Import Great Expectations, for a caller that has time to spare before it needs `judge`."""
    _built_in_suite()


def judge(
    profile: Profile, source: Source, settings: ReadSettings, n_duplicates: int, n_ties: int
) -> pa.Table:
    """The rows of the `quality` table."""
    import pandas as pd

    from drift_tasks.sources.expectations import validate

    suite = _built_in_suite()
    counts = {expectation.column: profile.counts[expectation.column] for expectation in suite}
    counts |= {"duplicates": n_duplicates, "ties": n_ties}
    verdicts = [
        CheckResult(
            check.description, result.success, counts[check.column], profile.examples.get(check.column, [])
        )
        for check, result in zip(suite, validate(pd.DataFrame([counts]), suite), strict=True)
    ]
    table = TABLES["quality"]
    schema = pa.schema([field for field in table.schema if field.name in CheckResult._fields])
    return pa.Table.from_pylist([check._asdict() for check in (*verdicts, *source.suite_verdicts)], schema)


def _built_in_suite() -> list[Any]:
    from drift_tasks.sources.expectations import parse_suite

    return parse_suite(json.loads(resources.files("drift_tasks.schemas").joinpath("suite.json").read_bytes()))


def _describe_failure(check: CheckResult) -> str:
    count = f" in {check.unexpected_count:,} rows" if check.unexpected_count else ""
    examples = f" ({'; '.join(check.examples)})" if check.examples else ""
    return f"{check.expectation} is broken{count}{examples}."


def _describe_unusable(profile: Profile, source: Source, settings: ReadSettings) -> str:
    causes = []
    for check, fault in UNUSABLE.items():
        if count := profile.counts[check]:
            places = "; ".join(place.removeprefix(f"{source}, ") for place in profile.examples[check])
            causes.append(f"{count:,} with {fault}, first at {places}.")
    beyond = f", more than the tolerance of {settings.tolerance:g}" if settings.tolerance else ""
    spelling = " or give their spelling as `time_format`" if profile.counts["unreadable_time"] else ""
    return (
        f"{profile.n_rejected:,} of the {profile.n_rows:,} rows of {source} cannot be used{beyond}: "
        f"{' '.join(causes)} Mend them{spelling}, or set `tolerance` to the share of rows that may be "
        "set aside."
    )

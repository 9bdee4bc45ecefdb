"""The quality gate: judges what Arrow counted over all rows while they were read."""

from collections import Counter

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.profile import UNUSABLE, CheckResult, Profile
from drift_tasks.sources.source import Source
from drift_tasks.tables import TABLES

_CHECKS = {
    "malformed": "Every row has the structure of its format",
    "missing_case": "Every row has a case id",
    "missing_activity": "Every row has an activity",
    "missing_time": "Every row has a time, if the log has times",
    "unreadable_time": "Every time is readable",
    "impossible_time": "Every time is plausible: from 1901 to 2899",
    "missing_sequence": "Every row has a sequence number, if a sequence is named",
    "missing_stream": "Every row has a stream, if the log is split",
    "doubtful_time": "No time is in the future, or at or before the start of 1970",
    "unsure_time": "No local time is repeated or skipped by a daylight-saving change",
    "duplicates": "No event is a duplicate",
    "ties": "No events of a case are tied in time",
}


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


def quality_table(
    profile: Profile, source: Source, settings: ReadSettings, n_duplicates: int, n_ties: int
) -> pa.Table:
    """The rows of the `quality` table."""
    counts = profile.counts + Counter(duplicates=n_duplicates, ties=n_ties)
    verdicts = [
        CheckResult(wording, not counts[check], counts[check], profile.examples.get(check, []))
        for check, wording in _CHECKS.items()
    ]
    table = TABLES["quality"]
    schema = pa.schema([field for field in table.schema if field.name in CheckResult._fields])
    return pa.Table.from_pylist([check._asdict() for check in (*verdicts, *source.suite_verdicts)], schema)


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

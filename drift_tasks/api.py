"""The verbs of the Python interface. Each imports only what it needs, so that small jobs start quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from drift_tasks.location import Location, Place
from drift_tasks.log.eventlog import EventLog, require_log
from drift_tasks.settings import (
    AuditSettings,
    DetectSettings,
    MineSettings,
    PendingSettings,
    ReadSettings,
    ReplaySettings,
    ScreenSettings,
)
from drift_tasks.tables import WHOLE_LOG

if TYPE_CHECKING:
    import pyarrow as pa

    from drift_tasks.mining import Rule, Specification
    from drift_tasks.report.compared import DisplayedComparison
    from drift_tasks.report.drifts import Drifts
    from drift_tasks.store import Run


def read_log(source: object, **options: Any) -> EventLog:
    """Read a file, folder, glob, database, Arrow table, pandas or Polars frame, or a list of those.

    The options are those of `ReadSettings`, such as `case`, `activity`, `timestamp`, `order` and `timezone`.
    """
    from drift_tasks.pipeline.shuffle.reading import read_streams

    return read_streams(source, ReadSettings.parse(**options))[WHOLE_LOG]


def read_logs(source: object, by: str | Sequence[str], **options: Any) -> dict[str, EventLog]:
    """Like `read_log`, with one log for each value of the column, or columns, `by`."""
    from drift_tasks.pipeline.shuffle.reading import read_streams

    return read_streams(source, ReadSettings.parse(**options), by if isinstance(by, str) else ",".join(by))


def detect(
    log: EventLog,
    method: str | None = None,
    *,
    max_case_duration: timedelta | str | None = None,
    **options: Any,
) -> Drifts:
    """The log's drifts in order, each with its explanation.

    The options are those of `DetectSettings`, such as `min_share`, `min_duration` and `window`.
    """
    from drift_tasks.detection.pending import pending_since
    from drift_tasks.explanation.judging import judge
    from drift_tasks.report.drifts import Drifts

    settings = DetectSettings.parse(method=method, **options)
    longest = PendingSettings.parse(max_case_duration=max_case_duration).max_case_duration
    log = _as_audited(log)
    return Drifts(judge(log, settings, pending_since(log, log.view.as_of, longest)))


def compare(before: EventLog, after: EventLog) -> DisplayedComparison:
    """What differs between two logs, in flow, time, volume, resources and data."""
    from drift_tasks.explanation.differing import compare_logs
    from drift_tasks.report.compared import DisplayedComparison

    return DisplayedComparison(**vars(compare_logs(_as_audited(before), _as_audited(after))))


def replay(source: object, **options: Any) -> pa.Table:
    """The alerts that regular audits of a history would have sent, with a row for each finding.

    The options are those of `ReplaySettings`, such as `every`, `lookback`, `by` and `attributes`.
    """
    from drift_tasks.pipeline import replaying

    return replaying.replay(source, ReplaySettings.parse(**options))


def mine(log: EventLog, support: float | None = None) -> Specification:
    """The Declare rules that Bolt2 finds among the activities in at least `support` of the cases."""
    from drift_tasks import mining

    return mining.mine(require_log(log), MineSettings.parse(support=support).support)


def contrast(groups: Mapping[str, EventLog], top: int = 20) -> pa.Table:
    """The rules that best separate labelled groups of cases, with their support in each."""
    from drift_tasks import mining

    return mining.contrast({name: require_log(log) for name, log in groups.items()}, top)


def audit(source: object, out: Place, **options: Any) -> Run:
    """Partition, detect, mine and publish the result tables and the report in `out`.

    The options are those of `AuditSettings`, such as `name`, `by`, `as_of`, `lookback` and `workers`.
    """
    from drift_tasks.pipeline import jobs

    return jobs.audit(source, Location.of(out), AuditSettings.parse(**options))


def screen(source: object, specification: Sequence[Rule], out: Place, **options: Any) -> Run:
    """Check a log of any size against a specification, and publish its violations in `out`."""
    from drift_tasks.mining import Specification
    from drift_tasks.pipeline import jobs

    settings = ScreenSettings.parse(**options)
    return jobs.screen(source, Specification.of(specification), Location.of(out), settings)


def _as_audited(log: object) -> EventLog:
    from drift_tasks.log.duplicates import as_audited

    return as_audited(require_log(log))[0]

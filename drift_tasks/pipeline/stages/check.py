"""The screening stage: check each stream against a specification."""

from datetime import timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import MICROSECOND, to_arrow, to_micros, to_numpy
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.mining import Specification
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.stages.parts import StreamRows, stream_row, write_parts
from drift_tasks.pipeline.staging import Manifest, Staging, Stream
from drift_tasks.pipeline.streams import map_streams
from drift_tasks.screening import check
from drift_tasks.settings import Settings


def check_rules(staging: Location, specification: Specification, runner: Runner) -> None:
    staged = Staging(staging)
    manifest = staged.manifest
    if manifest.read.lookback is not None and not manifest.for_check:
        raise InputError(
            "This log was cut to the cases that started within lookback, but a check must cover older cases "
            "that are still active. Partition it with for_check=True."
        )
    with staged.stage("check", Settings()) as results, runner.step("Checking rules"):
        runner.start(staging, manifest.n_events, len(staged.streams))
        rows = partial(_rows, specification, manifest)
        map_streams(staged.partitions, staged.streams.values(), runner, rows, partial(write_parts, results))


def _rows(specification: Specification, manifest: Manifest, stream: Stream, cases: Cases) -> StreamRows:
    task = partial(
        _violations, specification.for_stream(stream.name), stream.pending_since, _period(manifest, stream)
    )
    violations = pa.concat_tables(cases.map(task, cases.split(Span(0, len(cases)))))
    return {
        "streams": stream_row(stream, "violated" if len(violations) else "conforming"),
        "violations": violations,
    }


def _period(manifest: Manifest, stream: Stream) -> tuple[int, int] | None:
    """A case is due if it was active since the first time, or started since the second.

    The second takes in the cases that were still pending when the period began.
    """
    lookback: timedelta | None = manifest.read.lookback
    if lookback is None or manifest.as_of is None:
        return None
    as_of = to_micros(manifest.as_of)
    maturing = 0 if stream.pending_since is None else as_of - stream.pending_since
    if manifest.read.max_case_duration is None:
        maturing *= 2  # The last run judged it from other cases, and may have waited longer.
    active_since = as_of - lookback // MICROSECOND
    return active_since, active_since - maturing


def _violations(
    specification: Specification, pending_since: int | None, period: tuple[int, int] | None, log: EventLog
) -> pa.Table:
    if period is None or log.start_times is None or log.end_times is None:
        return check(log, specification, pending_since)
    due = np.flatnonzero((log.end_times >= period[0]) | (log.start_times >= period[1]))
    violations = check(log.take(due), specification, pending_since)
    positions = to_arrow(log.first_position + due[to_numpy(violations["position"])])
    return violations.set_column(violations.column_names.index("position"), "position", positions)

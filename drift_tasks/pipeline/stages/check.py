"""The screening stage: check each stream against a specification."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import text_array, to_arrow
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.mining import Specification
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.rowfile import read_all, write_rows
from drift_tasks.pipeline.stages.parts import Rows, StreamRows, columns, stream_row, write_parts
from drift_tasks.pipeline.stages.screening_period import Coverage, coverage_of
from drift_tasks.pipeline.staging import StageOutput, Staging, Stream
from drift_tasks.pipeline.streams import map_streams
from drift_tasks.screening.bursts import Burst, find_bursts
from drift_tasks.screening.flagging import screen_log
from drift_tasks.screening.overdue import Patience, patience_for, unfinished
from drift_tasks.screening.upheaval import describe_upheaval
from drift_tasks.screening.vetting import require_testable
from drift_tasks.settings import Settings
from drift_tasks.store.violations import JUDGED
from drift_tasks.tables import WHOLE_LOG

_SECONDS_A_STREAM = 0.002


class _CheckRecord(Settings):
    specification: str
    """Tells apart the checks of one source."""


class _Checked(NamedTuple):
    """What was found in some cases. The numbers count only those of the period itself."""

    violations: pa.Table
    scores: pa.Table | None
    judged: pa.Table
    n_pending: int
    n_judged: int
    n_flagged: int
    reasons: Counter[str]


def check_rules(
    staging: Location, specification: Specification, runner: Runner, out: Location | None = None
) -> None:
    """With `out`, the run also makes up for what the earlier runs there could not see."""
    staged = Staging(staging)
    manifest = staged.manifest
    if manifest.read.lookback is not None and not manifest.for_check:
        raise InputError(
            "This log was cut to the cases that were active within lookback, but a check must also cover "
            "older ones that have become overdue. Partition it with for_check=True."
        )
    require_testable(specification, staged.partitions.activities)
    record = _CheckRecord(specification=specification.origin or specification.digest())
    coverage = coverage_of(manifest, record.specification, out)
    with staged.stage("check", record) as results, runner.step("Checking rules"):
        runner.start(staging, manifest.n_events, _SECONDS_A_STREAM * len(staged.streams))
        rows = partial(_rows, specification, manifest.read.max_case_duration, coverage)
        map_streams(staged.partitions, staged.streams.values(), runner, rows, partial(_write, results))


def judged_cases(staged: Staging) -> pa.Table | None:
    """The cases that a check with `lookback` has judged, for `enter_check`."""
    if staged.manifest.read.lookback is None:
        return None
    parts = (staged.location / "check" / "judged").children()
    return pa.concat_tables([JUDGED.empty_table(), *map(read_all, parts)])


def _write(results: StageOutput, checked: Iterable[tuple[Stream, tuple[StreamRows, pa.Table]]]) -> None:
    found = list(checked)
    write_parts(results, [(stream, rows) for stream, (rows, _) in found])
    if judged := pa.concat_tables(cases for _, (_, cases) in found):
        write_rows(results.folder / "judged" / f"{found[0][0].first_row:015}.arrow", judged)


def _rows(
    specification: Specification,
    longest: timedelta | None,
    coverage: Coverage | None,
    stream: Stream,
    cases: Cases,
) -> tuple[StreamRows, pa.Table]:
    rules, patience = specification.for_stream(stream.name), patience_for(cases, longest)
    task = _Check(stream.name, rules, bool(specification.norms), patience, coverage)
    parts = cases.map(task, cases.split(Span(0, len(cases))))
    violations, scores = pa.concat_tables(part.violations for part in parts), {}
    if specification.norms:
        scores = pa.concat_tables(part.scores for part in parts).sort_by([("score", "descending")])
        ranks = pc.index_in(violations["position"], scores["position"])
        violations = violations.take(pc.sort_indices(ranks))
    n_judged, n_flagged = sum(part.n_judged for part in parts), sum(part.n_flagged for part in parts)
    reasons = sum((part.reasons for part in parts), Counter[str]())
    stream = replace(
        stream,
        n_pending=sum(part.n_pending for part in parts),
        pending_since=patience.now - patience.longest if patience and longest else None,
    )
    facts = {
        "n_judged": [n_judged],
        "upheaval": [describe_upheaval(rules.norms.get(WHOLE_LOG), n_judged, n_flagged, reasons)],
    }
    bursts = find_bursts(cases, _watched_peaks(rules), coverage.start if coverage else None)
    verdict = "violated" if len(violations) else "shifted" if bursts else "conforming"
    rows = {
        "streams": {**stream_row(stream, verdict), **facts},
        "shifts": _as_shifts(bursts),
        "violations": violations,
        "scores": scores,
    }
    return rows, pa.concat_tables(part.judged for part in parts)


def _watched_peaks(rules: Specification) -> dict[str, int]:
    accepted, silenced = set(rules.amendments.accepted), set(rules.amendments.silenced)
    peaks = (item for norm in rules.norms.values() for item in norm.peaks.items())
    return {name: n for name, n in peaks if name not in accepted and f"UnusualBurst({name})" not in silenced}


def _as_shifts(bursts: list[Burst]) -> Rows:
    """A burst that begins while another lasts is told with that one."""
    rows, leader = [], 0
    for index, burst in enumerate(bursts):
        if burst.start >= bursts[leader].end:
            leader = index
        rows.append(
            {
                "shift_id": f"shift-{index}",
                "perspective": "volume",
                "measure": "burst",
                "activity": burst.activity,
                "changed_at": burst.start,
                "ended_at": burst.end,
                "before": burst.usual,
                "after": burst.peak,
                "unit": "events a minute",
                "n_cases": burst.n_cases,
                "cause_id": None if leader == index else f"shift-{leader}",
                "summary": burst.summary,
            }
        )
    return columns(rows)


@dataclass(frozen=True)
class _Check:
    stream: str
    rules: Specification
    is_baseline: bool
    patience: Patience | None
    coverage: Coverage | None

    def __call__(self, log: EventLog) -> _Checked:
        n_pending = int(unfinished(log, self.patience).sum())
        positions = np.arange(len(log)) + log.first_position
        if self.coverage and self.patience:
            candidates = self.coverage.candidates(log, self.patience)
            log, positions = log.take(candidates), positions[candidates]
        screened = screen_log(log, self.rules, self.patience)._replace(positions=positions)
        is_due, judged = np.ones(len(log), np.bool_), JUDGED.empty_table()
        if self.coverage:
            is_due, is_owed = self.coverage.select(log, screened.breaches)
            screened = screened.of_cases(is_owed)
            # A baseline that has since learned a flagged case is no reason to withdraw it.
            listed = np.flatnonzero(is_due | (screened.n_found > 0) if self.is_baseline else is_owed)
            streams = text_array([self.stream]).take(to_arrow(0 * listed))
            ids, flags = log.case_ids.take(to_arrow(listed)), to_arrow(is_due[listed].view(np.uint8))
            judged = pa.Table.from_arrays([streams, ids, flags], JUDGED.names).cast(JUDGED)
        scores, due = None, screened.of_cases(is_due)
        if self.is_baseline:
            scores = screened.score_table(np.flatnonzero(screened.n_found)).drop_columns("flagged")
        n_flagged = int(np.count_nonzero(due.n_found))
        reasons = due.count_reasons() if self.is_baseline else Counter()
        return _Checked(
            screened.violations(), scores, judged, n_pending, int(is_due.sum()), n_flagged, reasons
        )

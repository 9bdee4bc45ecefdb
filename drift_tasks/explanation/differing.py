"""What differs between two logs. They are laid end to end, and the seam is explained as a drift would be."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drift_tasks.detection.pending import pending_since
from drift_tasks.detection.result import Detection
from drift_tasks.detection.seam import watch_seam
from drift_tasks.detection.survey import Survey
from drift_tasks.errors import InputError
from drift_tasks.explanation.by_position import Comparer
from drift_tasks.explanation.findings import Change, Shift
from drift_tasks.explanation.maps import common_relations
from drift_tasks.explanation.shifts import shifts_of
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.log.sampling import end_to_end
from drift_tasks.settings import DetectSettings


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    """In the flow."""
    shifts: tuple[Shift, ...]
    """Without dates."""
    summary: str
    segment: str | None
    """Of the changes in the flow."""
    n_cases: tuple[int, int]
    maps: tuple[dict[str, list[Any]], ...] = field(repr=False)
    """Of each side, the columns of the `relations` table."""

    def __bool__(self) -> bool:
        return bool(self.changes or self.shifts)

    def __str__(self) -> str:
        lines = [*(change.description for change in self.changes), *(shift.summary for shift in self.shifts)]
        return "\n".join(lines) or self.summary


def compare_logs(before: EventLog, after: EventLog) -> Comparison:
    if not (len(before) and len(after)):
        raise InputError(f"The {'second' if len(before) else 'first'} log has no cases to compare.")
    finished = [_finished(log) for log in (before, after)]
    both, seam = end_to_end(finished[0], finished[1]), len(finished[0])
    survey = Survey.of(both, DetectSettings(), None)
    compared = Comparer(both, Detection((Span(seam, seam),), survey=survey)).drift(Span(seam, seam))
    account, segment = compared.account, compared.segment if compared.account.is_clear else None
    flow = segment.qualify(account.summary, "Above all where") if segment else account.summary
    changes = account.changes if account.is_clear else ()
    watch = watch_seam(before, after)
    shifts = [replace(s, changed_at=None, ended_at=None) for s, _ in (shifts_of(watch, {}) if watch else [])]  # type: ignore[arg-type]
    shifts.sort(key=lambda shift: (shift.cause_id is not None, -shift.n_cases))
    sentences = [flow] * bool(changes) + [shift.summary for shift in shifts[:2]]
    return Comparison(
        changes,
        tuple(shifts),
        " ".join(sentences) or "Nothing differs by more than chance could explain.",
        segment.to_json() if segment else None,
        (len(before), len(after)),
        tuple(common_relations(log, Span(0, len(log))) for log in finished),
    )


def _finished(log: EventLog) -> EventLog:
    """Running cases lack their last steps. A log with few others is taken as it is."""
    done = np.flatnonzero(~log.pending(pending_since(log, log.view.as_of, None)))
    return log.take(done) if len(log) <= 4 * len(done) else log

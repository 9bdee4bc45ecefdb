"""Which cases a check with `lookback` covers: those of its period, and what earlier runs missed."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from drift_tasks.location import Location
from drift_tasks.log.arrays import Bools, Ints, to_micros
from drift_tasks.log.eventlog import EventLog
from drift_tasks.pipeline.staging import Manifest
from drift_tasks.screening.checking import Breaches
from drift_tasks.screening.overdue import LATENESS, Patience
from drift_tasks.settings import PartitionSettings
from drift_tasks.store.history import History, histories_in
from drift_tasks.store.names import audit_key
from drift_tasks.store.succession import Job


class Coverage(NamedTuple):
    since: int
    """Where `lookback` begins."""
    reach: int | None
    """From when rows may have landed too late for the previous run. None without such a run."""

    @property
    def start(self) -> int:
        return min(self.since, self.reach or self.since)

    def candidates(self, log: EventLog, patience: Patience) -> Ints:
        """The cases that `select` may choose."""
        assert log.end_times is not None
        return np.flatnonzero(log.end_times + 2 * patience.longest >= self.start)

    def select(self, log: EventLog, breaches: Breaches) -> tuple[Bools, Bools]:
        """The cases that were active or became overdue in the period, and those with the ones made up for."""
        assert log.end_times is not None
        latest = log.end_times.copy()
        np.maximum.at(latest, breaches.case, breaches.deadline)
        is_due = latest >= self.since
        if self.reach is None:
            return is_due, is_due
        # The previous run judged the waits from other cases, and may have been up to twice as patient.
        return is_due, is_due | (2 * latest - log.end_times >= self.reach)


def coverage_of(manifest: Manifest, specification: str, out: Location | None) -> Coverage | None:
    """None if every case is covered."""
    as_of, lookback = manifest.as_of, manifest.read.lookback
    if as_of is None or lookback is None:
        return None
    job = Job(manifest.audit, True, as_of, None, manifest.settings | {"specification": specification})
    previous = None if out is None else _previous_as_of(History.read(job.home(out, job.audit_in(out))), as_of)
    return Coverage(to_micros(as_of - lookback), None if previous is None else to_micros(previous - LATENESS))


def making_up(settings: PartitionSettings, source: str, out: Location) -> PartitionSettings:
    """With a `lookback` that reaches what any earlier check of this source may have missed."""
    as_of = settings.as_of or datetime.now(UTC)
    checks = (
        history
        for home, history in histories_in(out)
        if history.source == source and home.key == audit_key(history.audit, True)
    )
    gaps = [
        as_of - previous + LATENESS for history in checks if (previous := _previous_as_of(history, as_of))
    ]
    return settings.model_copy(update={"lookback": settings.lookback and max([settings.lookback, *gaps])})


def _previous_as_of(history: History | None, as_of: datetime) -> datetime | None:
    runs = history.runs.values() if history else ()
    return max((run.as_of for run in runs if run.as_of and run.as_of < as_of), default=None)

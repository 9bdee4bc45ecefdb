"""Simulates a scenario's cases, with their times, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Ints, text_array, to_arrow, to_micros
from drift_tasks.log.eventlog import EventLog, Ragged, Span
from drift_tasks.simulation.parameters import SimulationSettings
from drift_tasks.simulation.playout import Events, Player, add_noise
from drift_tasks.simulation.scenario import Scenario, Truth

SCHEMA = pa.schema(
    [("case_id", pa.string()), ("activity", pa.string()), ("timestamp", pa.timestamp("us", "UTC"))]
)

_BATCH_CELLS = 2_000_000
"""Cases times activities in one batch."""
_MILLISECOND = 1000


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive cases, a row each."""

    span: Span
    names: tuple[str, ...]
    activities: Ragged
    times: Ragged

    @property
    def case_ids(self) -> pa.Array:
        return to_arrow(np.arange(*self.span)).cast(pa.string())

    def to_arrow(self) -> pa.Table:
        cases = np.repeat(np.arange(self.span.size), self.activities.lengths)
        columns = [
            self.case_ids.take(to_arrow(cases)),
            text_array(self.names).take(to_arrow(self.activities.values)),
            to_arrow(self.times.values).view(SCHEMA.field("timestamp").type),
        ]
        return pa.Table.from_arrays(columns, schema=SCHEMA)


@dataclass(frozen=True, eq=False)
class Simulated(Truth):
    log: EventLog
    _events: Batch

    def to_arrow(self) -> pa.Table:
        """A row per event, case by case: `case_id`, `activity` and `timestamp`. Ids are positions."""
        return self._events.to_arrow()


def simulate(settings: SimulationSettings) -> Simulated:
    """A log in memory, with its true drifts."""
    scenario = Scenario.of(settings)
    played = list(batches(scenario))
    events = Batch(
        Span(0, settings.cases),
        scenario.activities,
        Ragged.stacked([batch.activities for batch in played]),
        Ragged.stacked([batch.times for batch in played]),
    )
    times, offsets = events.times.values, events.times.offsets
    log = EventLog(
        events.names,
        *events.activities.factorize(),
        events.case_ids,
        times[offsets[:-1]],
        times[offsets[1:] - 1],
        events.times,
    )
    return Simulated(scenario.truth.drifts, scenario.truth.changed_activities, log, events)


def batches(scenario: Scenario) -> Iterator[Batch]:
    settings, names = scenario.settings, scenario.activities
    rng = np.random.default_rng([settings.seed, 1])
    size = _BATCH_CELLS // len(names)
    for first in range(0, settings.cases, size):
        span = Span(first, min(first + size, settings.cases))
        events = _play(scenario, span, rng)
        if settings.noise:
            events = add_noise(events, settings.noise, len(names), rng)
        offsets = events.offsets
        times = _times(events, offsets, span, settings, rng)
        yield Batch(span, names, Ragged(events.activities, offsets), Ragged(times, offsets))


def _play(scenario: Scenario, span: Span, rng: np.random.Generator) -> Events:
    player = Player(scenario.activities, rng)
    is_changed = rng.random(span.size) < scenario.chance_of_changed(np.arange(*span))
    for tree, follows in ((scenario.original, ~is_changed), (scenario.changed, is_changed)):
        cases = np.flatnonzero(follows)
        player.play(tree, cases, np.zeros_like(cases))
    return player.events()


def _times(
    events: Events, offsets: Ints, span: Span, settings: SimulationSettings, rng: np.random.Generator
) -> Ints:
    """Whole milliseconds that rise within a case and from start to start, so no order is ambiguous."""
    gap = max(settings.period / timedelta(milliseconds=1) / settings.cases, 1.0)
    # Given their number, the arrivals of a Poisson process are uniform.
    slack = np.sort(rng.uniform(*span, span.size)) * (gap - 1)
    starts = slack.astype(np.int64) + np.arange(*span)
    firsts = offsets[events.cases]
    elapsed = events.ticks - events.ticks[firsts]
    tick = settings.in_flight * gap / max(elapsed[offsets[1:] - 1].mean(), 1.0)
    millis = starts[events.cases] + (elapsed * tick).astype(np.int64) + np.arange(len(firsts)) - firsts
    times: Ints = to_micros(settings.start) + millis * _MILLISECOND
    return times

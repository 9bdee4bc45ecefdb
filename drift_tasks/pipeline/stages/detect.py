"""The second stage: find and explain each stream's drifts."""

from functools import partial

import numpy as np

from drift_tasks.explanation.findings import Drift, Episode
from drift_tasks.explanation.judging import judge
from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.stages.parts import StreamRows, columns, stream_row, write_parts
from drift_tasks.pipeline.staging import Staging, Stream
from drift_tasks.pipeline.streams import collect, map_streams
from drift_tasks.report.drifts import Drifts
from drift_tasks.settings import DetectSettings

_STEP = "Detecting drifts"


def detect_drifts(staging: Location, settings: DetectSettings, runner: Runner) -> None:
    settings, staged = settings.only(DetectSettings), Staging(staging)
    with staged.stage("detect", settings) as results, runner.step(_STEP):
        runner.start(staging, staged.manifest.n_events, len(staged.streams))
        rows = partial(_rows, settings)
        write = partial(write_parts, results)
        map_streams(staged.partitions, staged.streams.values(), runner, rows, write, _spreads(settings))


def find_drifts(staging: Location, settings: DetectSettings, runner: Runner) -> dict[str, Drifts]:
    """The same drifts by stream, for a caller that publishes no tables."""
    settings, staged = settings.only(DetectSettings), Staging(staging)
    with runner.step(_STEP):
        drifts = partial(_drifts, settings)
        return collect(staged.partitions, staged.streams.values(), runner, drifts, _spreads(settings))


def _spreads(settings: DetectSettings) -> bool:
    """In the thesis's detectors each window depends on the drift before it, so a stream is one task."""
    return settings.method == "multiscale"


def _drifts(settings: DetectSettings, stream: Stream, cases: Cases) -> Drifts:
    return Drifts(judge(cases, settings, stream.pending_since))


def _rows(settings: DetectSettings, stream: Stream, cases: Cases) -> StreamRows:
    found = judge(cases, settings, stream.pending_since)
    drifts, regimes, conformance = found.drifts, found.regimes, found.conformance
    firsts, lasts = np.array(regimes).T - [[0], [1]]
    window_times, start_times, end_times = _times_at(cases, conformance.positions, firsts, lasts)
    return {
        "streams": stream_row(stream, found.verdict),
        "drifts": columns(
            _place(drift)
            | {name: getattr(drift, name) for name in ("shape", "kind", "affected_share")}
            | {"drift_id": str(number), "regime": number + 1}
            for number, drift in enumerate(drifts)
        ),
        "changes": columns(
            vars(change) | {"drift_id": str(number)}
            for number, drift in enumerate(drifts)
            for change in drift.changes
        ),
        "episodes": columns(
            _place(episode) | {"episode_id": str(number)} for number, episode in enumerate(found.episodes)
        ),
        "regimes": {
            "regime": range(len(regimes)),
            "start_position": [regime.start for regime in regimes],
            "end_position": [regime.end for regime in regimes],
            "start_time": start_times,
            "end_time": end_times,
            "n_cases": [regime.size for regime in regimes],
            "repeats": found.repeats,
        },
        "conformance": {
            "position": conformance.positions.tolist(),
            "time": window_times,
            "window": conformance.windows.tolist(),
            "fitness": conformance.fitness.tolist(),
            "precision": conformance.precision.tolist(),
        },
    }


def _place(finding: Drift | Episode) -> dict[str, object]:
    facts = {name: getattr(finding, name) for name in ("start_time", "end_time", "start_case_id", "summary")}
    return {"start_position": finding.start, "end_position": finding.end} | facts


def _times_at(cases: Cases, *groups: Ints) -> list[list[int | None]]:
    """The times of the cases at each group of ascending positions, from one pass over the stream."""
    if not cases.has_times:
        return [[None] * len(positions) for positions in groups]
    groups = tuple(np.clip(positions, 0, len(cases) - 1) for positions in groups)
    parts = cases.map(partial(_times_within, groups), cases.split(Span(0, len(cases))))
    return [np.concatenate(times).tolist() for times in zip(*parts, strict=True)]


def _times_within(groups: tuple[Ints, ...], log: EventLog) -> list[Ints]:
    times = log.end_times if log.view.order == "end" else log.start_times
    assert times is not None
    indices = (positions - log.first_position for positions in groups)
    return [times[index[(index >= 0) & (index < len(log))]] for index in indices]

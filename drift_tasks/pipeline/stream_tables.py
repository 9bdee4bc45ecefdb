"""One stream's findings as rows of the result tables."""

from functools import partial

import numpy as np

from drift_tasks.explanation.findings import Drift, Episode, Findings
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.pipeline.stages.parts import Rows, columns, stream_row
from drift_tasks.pipeline.staging import Stream


def finding_rows(stream: Stream, found: Findings) -> dict[str, Rows]:
    """What the ledger needs to know."""
    power = {"reason": [found.reason], "detectable_share": [found.detectable_share]}
    return {
        "streams": {**stream_row(stream, found.verdict), **power},
        "drifts": columns(
            _fields(drift) | {"drift_id": f"drift-{index}", "regime": index + 1}
            for index, drift in enumerate(found.drifts)
        ),
        "changes": columns(
            vars(change) | {"drift_id": f"drift-{index}"}
            for index, drift in enumerate(found.drifts)
            for change in drift.changes
        ),
        "episodes": columns(
            _fields(episode) | {"episode_id": f"episode-{index}"}
            for index, episode in enumerate(found.episodes)
        ),
        "shifts": columns(map(vars, found.shifts)),
    }


def chart_rows(found: Findings, cases: Cases) -> dict[str, Rows]:
    regimes, conformance = found.regimes, found.conformance
    firsts, lasts = np.array(regimes).T - [[0], [1]]
    window_times, start_times, end_times = _times_at(cases, conformance.positions, firsts, lasts)
    return {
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
        "series": columns(
            dict(zip(curve._fields, (*point, curve.label, curve.unit), strict=True), finding_id=finding_id)
            for finding_id, curve in found.curves.items()
            for point in zip(*(values.tolist() for values in curve[:4]), strict=True)
        ),
    }


def _fields(finding: Drift | Episode) -> dict[str, object]:
    names = {"start": "start_position", "end": "end_position"}
    return {names.get(name, name): value for name, value in vars(finding).items() if name != "changes"}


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

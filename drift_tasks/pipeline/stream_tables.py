"""One stream's findings as rows of the result tables."""

from functools import partial

from drift_tasks.explanation.findings import Drift, Episode, Findings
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
    windows = conformance.positions.tolist()
    firsts, lasts = [regime.start for regime in regimes], [regime.end - 1 for regime in regimes]
    window_times, start_times, end_times = _times_at(cases, windows, firsts, lasts)
    return {
        "regimes": {
            "regime": range(len(regimes)),
            "start_position": firsts,
            "end_position": [regime.end for regime in regimes],
            "start_time": start_times,
            "end_time": end_times,
            "n_cases": [regime.size for regime in regimes],
            "repeats": found.repeats,
        },
        "conformance": {
            "position": windows,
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


def _times_at(cases: Cases, *groups: list[int]) -> list[list[int | None]]:
    """The times of the cases at each group of positions, from one pass over the stream."""
    times: dict[int, int] = {}
    n_cases = len(cases)
    within = [[min(max(position, 0), n_cases - 1) for position in group] for group in groups]
    if cases.has_times:
        for part in cases.map(partial(_times_within, set().union(*within)), cases.split(Span(0, n_cases))):
            times |= part
    return [list(map(times.get, group)) for group in within]


def _times_within(positions: set[int], log: EventLog) -> dict[int, int]:
    times, first = log.end_times if log.view.order == "end" else log.start_times, log.first_position
    assert times is not None
    return {at: times.item(at - first) for at in positions if 0 <= at - first < len(times)}

"""How long each regime's steps and cases took."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.eventlog import Span
from drift_tasks.measures.levels import worked
from drift_tasks.measures.periods import SECOND
from drift_tasks.measures.quantiles import quantiles_by
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.waits import STARTED

_COLUMNS = ("regime", "activity", "measure", "n", "median_seconds", "p90_seconds")


def timings(steps: Steps, regimes: list[Span], pending_since: int | None) -> dict[str, list[Any]]:
    """The columns of the `waits` table. Only waits and cases that have ended are timed."""
    positions = steps.positions(regimes[-1].end)
    rows = []
    for number, regime in enumerate(regimes):
        own = slice(*steps.case.searchsorted(positions.searchsorted(regime)))
        for measure, activities, seconds in _timed(steps.only(own), pending_since):
            if not len(seconds):
                continue
            sizes = np.bincount(activities - EDGE)
            used = np.flatnonzero(sizes)
            quantiles = quantiles_by(activities - EDGE, seconds, len(sizes), (0.5, 0.9))[used].tolist()
            for code, n, levels in zip(used.tolist(), sizes[used].tolist(), quantiles, strict=True):
                name = steps.name(code + EDGE)
                rows.append((number, name and name.removesuffix(STARTED), measure, n, *levels))
    return {name: [row[index] for row in rows] for index, name in enumerate(_COLUMNS)}


def _timed(steps: Steps, pending_since: int | None) -> Iterator[tuple[str, Ints, Floats]]:
    names, done = steps.log.activities, ~steps.is_start & (steps.following != EDGE)
    code_of = {name + STARTED: code for code, name in enumerate(names)}
    completion = np.array([code_of.get(name, EDGE) for name in names], np.int64)
    is_work = done & (completion[steps.activity] == steps.following)
    for measure, chosen in (("wait", done & ~is_work), ("service", is_work)):
        yield measure, steps.following[chosen], steps.wait[chosen] / SECOND
    if steps.log.has_begins:
        yield "service", steps.activity[~steps.is_start], worked(steps)[~steps.is_start]
    lasted = steps.lasted[slice(None) if pending_since is None else steps.start_time < pending_since]
    yield "duration", np.full(len(lasted), EDGE), lasted / SECOND

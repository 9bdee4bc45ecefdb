"""Event logs with known drifts, and scores for the detectors that search them."""

from typing import TYPE_CHECKING

from drift_tasks.lazy import lazy_exports
from drift_tasks.simulation.parameters import SimulationSettings

if TYPE_CHECKING:
    from drift_tasks.simulation.logs import Simulated, simulate
    from drift_tasks.simulation.offices import OPENING_DAY, office
    from drift_tasks.simulation.scenario import Truth
    from drift_tasks.simulation.scoring import Score, score_gradual, score_sudden
    from drift_tasks.simulation.strikes import Strike
    from drift_tasks.simulation.writing import truth_location, write

__all__ = [
    "OPENING_DAY",
    "Score",
    "Simulated",
    "SimulationSettings",
    "Strike",
    "Truth",
    "office",
    "score_gradual",
    "score_sudden",
    "simulate",
    "truth_location",
    "write",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "writing": ("truth_location", "write"),
        "logs": ("Simulated", "simulate"),
        "offices": ("OPENING_DAY", "office"),
        "strikes": ("Strike",),
        "scenario": ("Truth",),
        "scoring": ("Score", "score_gradual", "score_sudden"),
    },
)

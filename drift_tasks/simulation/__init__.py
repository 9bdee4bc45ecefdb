"""Event logs with known drifts, and scores for the detectors that search them."""

from importlib import import_module
from typing import TYPE_CHECKING

from drift_tasks.simulation.settings import SimulationSettings

if TYPE_CHECKING:
    from drift_tasks.simulation.files import truth_location, write
    from drift_tasks.simulation.logs import Simulated, simulate
    from drift_tasks.simulation.scenario import Truth
    from drift_tasks.simulation.scoring import Score, score_gradual, score_sudden

__all__ = [
    "Score",
    "Simulated",
    "SimulationSettings",
    "Truth",
    "score_gradual",
    "score_sudden",
    "simulate",
    "truth_location",
    "write",
]

# Imported on use, so that the command line can list the settings without loading NumPy or Arrow.
_MODULES = {
    "Score": "scoring",
    "Simulated": "logs",
    "Truth": "scenario",
    "score_gradual": "scoring",
    "score_sudden": "scoring",
    "simulate": "logs",
    "truth_location": "files",
    "write": "files",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

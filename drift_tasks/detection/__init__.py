"""Drift detectors: functions from cases to the positions at which their behaviour changes."""

from importlib import import_module

from drift_tasks.detection.result import Detection
from drift_tasks.log.eventlog import Cases
from drift_tasks.settings import DetectSettings

# Imported on use, so that the default detector never loads pm4py.
_MODULES = {
    "multiscale": "multiscale",
    "c2d2": "thesis.c2d2",
    "crier": "thesis.crier",
    "r-crier": "thesis.r_crier",
}


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Detection:
    """Run the chosen detector. Cases that started at or after `pending_since` may be unfinished."""
    detector = import_module(f"{__name__}.{_MODULES[settings.method]}")
    detection: Detection = detector.detect(cases, settings, pending_since)
    return detection

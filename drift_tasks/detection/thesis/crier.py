"""CRIER (chapter 4): C2D2's change points, classified into sudden and gradual drifts."""

from drift_tasks.detection.result import Detection
from drift_tasks.detection.thesis.candidates import confirm_drift
from drift_tasks.detection.thesis.classification import classify_drifts
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.walk import concept_drift_detection
from drift_tasks.log.eventlog import Cases
from drift_tasks.settings import DetectSettings


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None) -> Detection:
    """Algorithm 4.1."""
    return concept_drift_detection(Subject(cases, settings, pending_since), confirm_drift, classify_drifts)

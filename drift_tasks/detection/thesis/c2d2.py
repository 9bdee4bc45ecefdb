"""C2D2 (chapter 3): sudden drifts, from the fitness and precision of a sliding window."""

from drift_tasks.detection.result import Detection
from drift_tasks.detection.thesis.candidates import confirm_drift
from drift_tasks.detection.thesis.reference import Sublog
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.walk import concept_drift_detection
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None) -> Detection:
    """Algorithm 3.1."""
    return concept_drift_detection(Subject(cases, settings, pending_since), confirm_drift, _all_sudden)


def _all_sudden(sublogs: list[Sublog]) -> list[Span]:
    return [Span(span.start, span.start) for span, _ in sublogs[1:]]

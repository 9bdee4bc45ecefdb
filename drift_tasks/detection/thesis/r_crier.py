"""R-CRIER (chapter 5): sudden and gradual drifts in logs with noise."""

import numpy as np

from drift_tasks.detection.result import Detection
from drift_tasks.detection.thesis.classification import classify_drifts
from drift_tasks.detection.thesis.regression import regress, run_lengths
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.detection.thesis.walk import concept_drift_detection
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.log.eventlog import Cases
from drift_tasks.settings import DetectSettings


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None) -> Detection:
    """Algorithm 5.1."""
    return concept_drift_detection(Subject(cases, settings, pending_since), has_drift, classify_drifts)


def has_drift(n: int, data: Ints) -> Bools:
    """The last n/2 regressions all fall significantly, each at least as steeply as the one before."""
    slopes, significant = regress(data, n)
    falls = significant & (slopes < 0) & (np.diff(slopes, prepend=0) <= 0)
    # One vanished path steepens the slope n/2 times, but the first of these is never significant.
    return run_lengths(falls) >= max(n // 2 - 1, 1)

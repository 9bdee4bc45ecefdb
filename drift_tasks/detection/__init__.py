"""Detectors: from a stream to the cases and the moments at which its behaviour changes."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from drift_tasks.detection import multiscale
from drift_tasks.detection.result import Conformance, Detection
from drift_tasks.detection.survey import Survey
from drift_tasks.log.eventlog import Cases
from drift_tasks.settings import DetectSettings


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Detection:
    """Search the order of cases. Those that started at or after `pending_since` may be unfinished."""
    if not len(cases):
        none = np.empty(0, np.int64)
        return Detection((), Conformance(none, none, np.empty(0), np.empty(0)), enough_cases=False)
    survey = Survey.of(cases, settings, pending_since)
    if settings.method == "multiscale":
        return replace(multiscale.detect(cases, survey), survey=survey)
    # Imported on use, so that the default detector never loads pm4py.
    detector = import_module(f"{__name__}.thesis.{settings.method.replace('-', '_')}")
    detection: Detection = detector.detect(cases, settings, pending_since)
    return replace(detection, survey=survey)

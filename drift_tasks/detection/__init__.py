"""Detectors: from a stream to the cases and the moments at which its behaviour changes."""

from dataclasses import replace
from importlib import import_module

from drift_tasks.detection import multiscale
from drift_tasks.detection.power import is_too_small
from drift_tasks.detection.result import Detection
from drift_tasks.detection.survey import Survey
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings


def detect(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Detection:
    """Search the order of cases. Those that started at or after `pending_since` may be unfinished."""
    if not len(cases) or is_too_small(cases, settings):
        return Detection((), enough_cases=False)
    survey = Survey.of(cases, settings, pending_since)
    if settings.method == "multiscale":
        return multiscale.detect(cases, survey)
    # Imported on use, so that the default detector never loads pm4py.
    detector = import_module(f"{__name__}.thesis.{settings.method.replace('-', '_')}")
    # Of the cases that began before `lookback` only the slow ones are here, which would mislead a model.
    first = (
        survey.timeline.position_at(cases.view.since)
        if cases.view.since and cases.view.order == "start" and survey.timeline.follows_time
        else 0
    )
    first = min(first, len(cases) - 1)
    found: Detection = detector.detect(cases.slice(Span(first, len(cases))), settings, pending_since)
    return replace(
        found,
        drifts=tuple(Span(first + start, first + end) for start, end in found.drifts),
        conformance=replace(found.conformance, positions=first + found.conformance.positions),
        survey=survey,
    )

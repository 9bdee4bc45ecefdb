"""How much a stream can show: the least change that would have been seen, or why there is no verdict."""

import math

from drift_tasks import tuning
from drift_tasks.detection.survey import Survey
from drift_tasks.log.arrays import MICROSECOND
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.measures.formats import count, duration
from drift_tasks.measures.periods import SECOND
from drift_tasks.settings import DetectSettings

_POWER = 0.84
"""Standard deviations past the bar, for a change to be seen four times in five."""


def detectable_share(survey: Survey) -> float:
    """For a branch that half the cases take, and that moves in the middle of the stream."""
    timeline, evidence = survey.timeline, survey.evidence
    n_cases = timeline.positions(timeline.settled).size if timeline.has_room_for_a_drift else timeline.n_cases
    bar = tuning.ROUTES.bar + math.log(max(len(evidence.keys), 1))
    least = max(evidence.floor.share, evidence.floor.cohens_h / 2)
    return round(
        min(max((math.sqrt(2 * bar) + _POWER) * math.sqrt(evidence.batching / n_cases), least), 1.0), 3
    )


def is_too_small(cases: Cases, settings: DetectSettings) -> bool:
    """Whether a stream can have no verdict whatever it holds. There may be thousands, so none is searched."""
    is_default = settings.method == "multiscale" and not settings.min_duration
    return is_default and cases.has_times and cases.view.order != "file" and len(cases) < tuning.FEWEST_JUDGED


def reason_against(cases: Cases, survey: Survey | None, settings: DetectSettings) -> str:
    """A stream that `is_too_small`, or empty, has no survey."""
    if not len(cases):
        return "It has no cases."
    has, wait = f"It has {count(len(cases), 'case')}", _more_cases(cases)
    if settings.method != "multiscale":
        return f"{has}, too few finished ones for two windows. {wait}, or set a smaller window."
    if survey is None or (survey.timeline.follows_time and len(cases) < tuning.FEWEST_JUDGED):
        return f"{has}, and a verdict needs {tuning.FEWEST_JUDGED}. {wait}, or split it into fewer streams."
    timeline, lasting = survey.timeline, survey.timeline.min_duration
    if timeline.follows_time:
        return f"Its cases all began within {duration(timeline.elapsed(0, len(cases)) / SECOND)}. {wait}."
    needed = (
        count(2 * lasting, "case")
        if isinstance(lasting, int)
        else duration(2 * (lasting // MICROSECOND) / SECOND)
    )
    return f"{has} in no order of time, and a verdict needs {needed}. {wait}, or set a smaller min_duration."


def _more_cases(cases: Cases) -> str:
    """A longer lookback helps only if the stream reaches back to the start of this one."""
    _, as_of, since = cases.view
    if since and as_of:
        starts = cases.slice(cases.split(Span(0, len(cases)))[0]).start_times
        if starts is not None and starts[0] <= since + (as_of - since) / 4:
            return f"Set a lookback longer than {duration((as_of - since) / SECOND)}"
    return "Give it more history"

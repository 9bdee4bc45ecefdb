"""How much a stream can show: the least change that would have been seen, or why there is no verdict."""

import math

from drift_tasks import tuning
from drift_tasks.detection.survey import Survey
from drift_tasks.log.arrays import MICROSECOND
from drift_tasks.log.eventlog import Cases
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


def reason_against(cases: Cases, survey: Survey, settings: DetectSettings) -> str:
    has, timeline = f"It has {count(len(cases), 'case')}", survey.timeline
    (_, as_of, since), lasting, wait = cases.view, timeline.min_duration, "Give it more history"
    if timeline.times is not None and since and as_of and timeline.times[0] <= since + (as_of - since) / 4:
        wait = f"Set a lookback longer than {duration((as_of - since) / SECOND)}"
    if settings.method != "multiscale":
        return f"{has}, too few finished ones for two windows. {wait}, or set a smaller window."
    if timeline.follows_time:
        if len(cases) < tuning.FEWEST_JUDGED:
            return (
                f"{has}, and a verdict needs {tuning.FEWEST_JUDGED}. {wait}, or split it into fewer streams."
            )
        return f"Its cases all began within {duration(timeline.elapsed(0, len(cases)) / SECOND)}. {wait}."
    needed = (
        count(2 * lasting, "case")
        if isinstance(lasting, int)
        else duration(2 * (lasting // MICROSECOND) / SECOND)
    )
    return f"{has} in no order of time, and a verdict needs {needed}. {wait}, or set a smaller min_duration."

"""The default detector, in the order of cases: relations' shares are compared in windows of every scale."""

from itertools import pairwise

from drift_tasks.detection.classifying import Classifier, Transition
from drift_tasks.detection.fitness import conformance_of
from drift_tasks.detection.placement import Placer
from drift_tasks.detection.result import Detection
from drift_tasks.detection.survey import Survey
from drift_tasks.log.eventlog import Cases, Span


def detect(cases: Cases, survey: Survey) -> Detection:
    drifts, episodes = _find(cases, survey) if survey.points else ([], [])
    conformance = conformance_of(survey.blocks, survey.timeline.settled, drifts)
    return Detection(
        tuple(drifts), conformance, tuple(episodes), survey.timeline.has_room_for_a_drift, survey
    )


def _find(cases: Cases, survey: Survey) -> tuple[list[Span], list[Span]]:
    timeline = survey.timeline
    regimes, excursions = Classifier(survey.evidence, timeline).classify(survey.points)
    changes = [Transition(*pair) for pair in pairwise(regimes)]
    drifts, episodes = Placer(survey.evidence, timeline).place(cases, changes, excursions)
    # What came before the first case is unknown: a short first regime may be the end of an episode.
    first, last = timeline.positions(timeline.settled).start, len(cases)
    lasting = [d for d in drifts if timeline.lasts(first, d.end) and timeline.lasts(d.start, last)]
    return lasting, [episode for episode in episodes if episode.size > 0]

"""From a stream to its explained findings."""

from dataclasses import replace

from drift_tasks.detection import detect
from drift_tasks.detection.result import Detection
from drift_tasks.explanation import wording
from drift_tasks.explanation.by_position import Comparer, place_of
from drift_tasks.explanation.findings import Drift, Episode, Findings
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings


def judge(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Findings:
    """The thesis's detectors report what they find. The default one reports only what can be named."""
    return explain(
        cases, detect(cases, settings, pending_since), keep_unclear=settings.method != "multiscale"
    )


def explain(cases: Cases, detection: Detection, *, keep_unclear: bool = True) -> Findings:
    if detection.survey is None:
        return Findings((), (), [Span(0, 0)], [None], detection.conformance, 0, detection.enough_cases)
    comparer = Comparer(cases, detection)
    drifts = tuple(
        Drift(
            *place_of(cases, span),
            shape="gradual" if span.size else "sudden",
            kind=account.kind,
            affected_share=account.affected_share,
            summary=account.summary,
            changes=account.changes,
        )
        for span in detection.drifts
        if (account := comparer.drift(span)).is_clear or keep_unclear
    )
    episodes = tuple(
        Episode(*place_of(cases, span), wording.episode_summary(span.size, account.summary), account.changes)
        for span in detection.episodes
        if (account := comparer.episode(span)).is_clear or keep_unclear
    )
    regimes = replace(detection, drifts=tuple(Span(d.start, d.end) for d in drifts)).regimes(len(cases))
    repeats = detection.survey.repeats(regimes)
    return Findings(
        drifts, episodes, regimes, repeats, detection.conformance, len(cases), detection.enough_cases
    )

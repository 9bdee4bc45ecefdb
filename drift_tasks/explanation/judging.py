"""From a stream to its explained findings."""

from dataclasses import replace

from drift_tasks.detection import detect
from drift_tasks.detection.power import detectable_share, reason_against
from drift_tasks.detection.result import Detection
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.by_position import Comparer
from drift_tasks.explanation.findings import Drift, Episode, Findings
from drift_tasks.explanation.reroutes import reroutes_of
from drift_tasks.explanation.shifts import shifts_of
from drift_tasks.explanation.views import Turn, Views
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings


def judge(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Findings:
    return explain(cases, detect(cases, settings, pending_since), settings)


def explain(cases: Cases, detection: Detection, settings: DetectSettings) -> Findings:
    """The thesis's detectors report what they find. The default one reports only what can be named."""
    survey, is_default = detection.survey, settings.method == "multiscale"
    if survey is None:
        return Findings.unjudged(0, "It has no cases.")
    watch = Watch.of(survey.steps, survey.evidence.batching) if survey.can_watch and survey.steps else None
    comparer, views = Comparer(cases, detection), Views(cases, survey, settings, watch)
    turns = [
        views.by_position(span, compared, is_episode=is_episode)
        for is_episode, spans in ((False, detection.drifts), (True, detection.episodes))
        for span in spans
        for compared in [comparer.episode(span) if is_episode else comparer.drift(span)]
        if not is_default or (compared.account.is_clear and views.is_borne_out(compared))
    ]
    reroutes = reroutes_of(watch) if watch else []
    ids = _ids(views.joined(turns, reroutes, may_add=is_default))
    causes = {reroute: finding_id for finding_id, turn in ids.items() for reroute in turn.reroutes}
    # With no drift to tell it, a stall is still a longer wait.
    kept = [(causes.get(reroute), reroute) for reroute in reroutes if is_default or reroute in causes]
    shifts = shifts_of(watch, kept) if watch else []

    records = [turn.record(cases) for turn in ids.values()]
    drifts = tuple(record for record in records if isinstance(record, Drift))
    regimes = replace(detection, drifts=tuple(Span(d.start, d.end) for d in drifts)).regimes(len(cases))
    can_judge = detection.enough_cases or (is_default and watch is not None and survey.timeline.follows_time)
    curves = {finding_id: turn.curve for finding_id, turn in ids.items() if turn.curve}
    return Findings(
        drifts,
        tuple(record for record in records if isinstance(record, Episode)),
        regimes,
        survey.repeats(regimes),
        detection.conformance,
        len(cases),
        None if can_judge else reason_against(cases, survey, settings),
        detectable_share(survey) if can_judge and is_default else None,
        tuple(shift for shift, _ in shifts),
        curves | {shift.shift_id: curve for shift, curve in shifts},
    )


def _ids(turns: list[Turn]) -> dict[str, Turn]:
    return {
        f"{kind}-{index}": turn
        for kind in ("drift", "episode")
        for index, turn in enumerate(turn for turn in turns if turn.is_episode == (kind == "episode"))
    }

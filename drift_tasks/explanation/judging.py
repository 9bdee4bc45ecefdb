"""From a stream to its explained findings."""

from drift_tasks.detection import detect
from drift_tasks.detection.power import detectable_share, reason_against
from drift_tasks.detection.result import Detection, regimes_between
from drift_tasks.detection.timeline import Timeline
from drift_tasks.detection.watching import Watch
from drift_tasks.explanation.by_position import Compared, Comparer
from drift_tasks.explanation.corroboration import holds
from drift_tasks.explanation.findings import Drift, Episode, Findings
from drift_tasks.explanation.reroutes import reroutes_of
from drift_tasks.explanation.shifts import shifts_of
from drift_tasks.explanation.turns import Turn
from drift_tasks.explanation.views import Views
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.settings import DetectSettings


def judge(cases: Cases, settings: DetectSettings, pending_since: int | None = None) -> Findings:
    return explain(cases, detect(cases, settings, pending_since), settings)


def explain(cases: Cases, detection: Detection, settings: DetectSettings) -> Findings:
    """The thesis's detectors report what they find. The default one reports only what can be named."""
    survey, is_default = detection.survey, settings.method == "multiscale"
    if survey is None:
        return Findings.unjudged(len(cases), reason_against(cases, None, settings))
    steps, timeline = survey.steps, survey.timeline
    watch = Watch.of(steps, survey.evidence.batching) if steps and survey.can_watch else None
    has_calendar = watch is not None and timeline.follows_time
    comparer, turns = Comparer(cases, detection), []
    for span in sorted((*detection.drifts, *detection.episodes)):
        is_episode = span not in detection.drifts
        compared = comparer.episode(span) if is_episode else comparer.drift(span)
        if not is_default or _is_credible(compared, watch if has_calendar else None, timeline):
            turns.append(Turn.by_position(cases, steps, span, compared, is_episode))
    reroutes = reroutes_of(watch) if watch else []
    ids = _ids(Views(cases, timeline, watch, settings).joined(turns, reroutes) if watch else turns)
    causes = {reroute: finding_id for finding_id, turn in ids.items() for reroute in turn.reroutes}
    # With no drift to tell it, a stall is still a longer wait.
    kept = {reroute: causes.get(reroute) for reroute in reroutes if is_default or reroute in causes}
    shifts = shifts_of(watch, kept) if watch else []

    records = [turn.record(cases) for turn in ids.values()]
    drifts = tuple(record for record in records if isinstance(record, Drift))
    regimes = regimes_between([Span(drift.start, drift.end) for drift in drifts], len(cases))
    can_judge = detection.enough_cases or (is_default and has_calendar)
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


def _is_credible(compared: Compared, calendar: Watch | None, timeline: Timeline) -> bool:
    return compared.account.is_clear and (calendar is None or holds(compared, calendar.steps, timeline))


def _ids(turns: list[Turn]) -> dict[str, Turn]:
    return {
        f"{kind}-{index}": turn
        for kind in ("drift", "episode")
        for index, turn in enumerate(turn for turn in turns if turn.is_episode == (kind == "episode"))
    }

"""The second stage: find and explain each stream's drifts."""

from functools import partial

from drift_tasks import tuning
from drift_tasks.detection import detect
from drift_tasks.errors import InputError
from drift_tasks.explanation.findings import Findings
from drift_tasks.explanation.judging import explain
from drift_tasks.explanation.timings import timings
from drift_tasks.location import Location
from drift_tasks.log.eventlog import Cases
from drift_tasks.measures.steps import Steps
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.stages.parts import StreamRows, write_parts
from drift_tasks.pipeline.staging import Staging, Stream
from drift_tasks.pipeline.stream_tables import chart_rows, finding_rows
from drift_tasks.pipeline.streams import collect, map_streams
from drift_tasks.report.drifts import Drifts
from drift_tasks.settings import DetectSettings

_STEP = "Detecting drifts"
_SECONDS_A_STREAM, _SECONDS_A_JUDGED_STREAM, _SECONDS_WITH_A_MODEL = 0.0002, 0.008, 0.05


def detect_drifts(staging: Location, settings: DetectSettings, runner: Runner) -> None:
    settings, staged = settings.only(DetectSettings), Staging(staging)
    with staged.stage("detect", settings) as results, runner.step(_STEP):
        _start(runner, staged, settings)
        rows = partial(_rows, settings, len(staged.streams) == 1)
        write = partial(write_parts, results)
        map_streams(staged.partitions, staged.streams.values(), runner, rows, write, _spreads(settings))


def find_drifts(staging: Location, settings: DetectSettings, runner: Runner) -> dict[str, Drifts]:
    """The same drifts by stream, for a caller that publishes no tables."""
    settings, staged = settings.only(DetectSettings), Staging(staging)
    with runner.step(_STEP):
        _start(runner, staged, settings)
        drifts = partial(_drifts, settings, len(staged.streams) == 1)
        return collect(staged.partitions, staged.streams.values(), runner, drifts, _spreads(settings))


def _start(runner: Runner, staged: Staging, settings: DetectSettings) -> None:
    n_judged = sum(stream.n_cases >= tuning.FEWEST_JUDGED for stream in staged.streams.values())
    each = _SECONDS_A_JUDGED_STREAM if _spreads(settings) else _SECONDS_WITH_A_MODEL
    seconds = n_judged * each + len(staged.streams) * _SECONDS_A_STREAM
    runner.start(staged.location, staged.manifest.n_events, seconds)


def _spreads(settings: DetectSettings) -> bool:
    """In the thesis's detectors each window depends on the drift before it, so a stream is one task."""
    return settings.method == "multiscale"


def _drifts(settings: DetectSettings, is_alone: bool, stream: Stream, cases: Cases) -> Drifts:
    return Drifts(_judged(settings, is_alone, stream, cases)[0])


def _rows(settings: DetectSettings, is_alone: bool, stream: Stream, cases: Cases) -> StreamRows:
    found, steps = _judged(settings, is_alone, stream, cases)
    return {
        "waits": timings(steps, found.regimes, stream.pending_since) if steps else {},
        **finding_rows(stream, found),
        **chart_rows(found, cases),
    }


def _judged(
    settings: DetectSettings, is_alone: bool, stream: Stream, cases: Cases
) -> tuple[Findings, Steps | None]:
    """A stream that a detector refuses does not stop the others."""
    try:
        detection = detect(cases, settings, stream.pending_since)
    except InputError as refusal:
        if is_alone:
            raise
        return Findings.unjudged(len(cases), str(refusal)), None
    return explain(cases, detection, settings), detection.survey.steps if detection.survey else None

"""The logs on which detectors are compared, and their scores."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, get_args

import drift_tasks as dt
from drift_tasks.detection.pending import pending_since
from drift_tasks.detection.result import Detection
from drift_tasks.explanation.judging import judge
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.settings import DetectSettings
from drift_tasks.simulation import SimulationSettings, score_gradual, score_sudden, simulate
from drift_tasks.simulation.parameters import Pattern

Detector = Callable[[EventLog], Sequence[Span]]
_NOISE = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0)
_SUDDEN_TOLERANCE = 50


class Trial(NamedTuple):
    log: EventLog
    drifts: Sequence[Span]


@dataclass(frozen=True)
class Figures:
    f_score: float
    delay: float
    called_gradual: float
    iou: float
    """Intersection over union of each true drift that was found, with its best match."""


def run(log: EventLog, method: str = "multiscale") -> Detection:
    """The spans of the findings that a user would get."""
    found = judge(log, DetectSettings.parse(method=method), pending_since(log, None, None))
    drifts, episodes = (tuple(Span(f.start, f.end) for f in kind) for kind in (found.drifts, found.episodes))
    return Detection(drifts, found.conformance, episodes)


def simulated_trials(
    seeds: Iterable[int], vary: str, among: Sequence[int], **fixed: object
) -> Iterator[Trial]:
    """Takes both processes, all 17 patterns, 0 to 25% noise and each value `among` in turn."""
    patterns = get_args(Pattern)
    for seed in seeds:
        settings = SimulationSettings.parse(
            process="random" if seed % 2 else "loan",
            pattern=patterns[seed % len(patterns)],
            noise=_NOISE[seed % len(_NOISE)],
            seed=seed,
            **{vary: among[seed // 2 % len(among)], **fixed},
        )
        simulated = simulate(settings)
        yield Trial(simulated.log, simulated.drifts)


def sudden_trials(seeds: Iterable[int], spacings: Sequence[int]) -> Iterator[Trial]:
    return simulated_trials(seeds, "cases", [10 * spacing for spacing in spacings], drifts=9)


def gradual_trials(seeds: Iterable[int], transition: str) -> Iterator[Trial]:
    widths = (200, 500, 1000)
    return simulated_trials(seeds, "transition_cases", widths, cases=7000, drifts=4, transition=transition)


def public_trials(data: Path, *folders: str) -> Iterator[Trial]:
    with (data / "drift" / "truth.csv").open() as lines:
        rows = [row for row in csv.DictReader(lines) if row["file"].split("/")[0] in folders]
    for row in rows:
        ends = [drift.split("-") for drift in row["drifts"].split(";") if drift]
        log = dt.read_log(data / "drift" / row["file"], order=row["order"])
        yield Trial(log, [Span(int(drift[0]), int(drift[-1])) for drift in ends])


def figures(trials: Sequence[Trial], found: Sequence[Sequence[Span]]) -> Figures:
    """Pooled over the logs, by the thesis's rules for sudden or for gradual drifts."""
    pairs = [(trial.drifts, spans) for trial, spans in zip(trials, found, strict=True)]
    scores = [
        score_gradual(truth, spans) if truth[0].size else score_sudden(truth, spans, _SUDDEN_TOLERANCE)
        for truth, spans in pairs
    ]
    hits = sum(score.true_positives for score in scores)
    ious = [max((_iou(real, span) for span in spans), default=-1) for truth, spans in pairs for real in truth]
    return Figures(
        2 * hits / sum(len(truth) + len(spans) for truth, spans in pairs),
        sum(score.delay * score.true_positives for score in scores if score.true_positives) / max(hits, 1),
        fmean([span.size > 0 for spans in found for span in spans] or [0]),
        fmean([iou for iou in ious if iou >= 0] or [0]),
    )


def point_f1(trials: Sequence[Trial], found: Sequence[Sequence[Span]], tolerance: float) -> float:
    """Pooled F1 of change points, two for a gradual drift. A tolerance under 1 is a share."""
    hits = n_points = 0
    for trial, spans in zip(trials, found, strict=True):
        truth, points = _points(trial.drifts), _points(spans)
        reach = tolerance * len(trial.log) if tolerance < 1 else tolerance
        hits += score_sudden(truth, points, reach).true_positives
        n_points += len(truth) + len(points)
    return 2 * hits / n_points


def _points(spans: Sequence[Span]) -> list[Span]:
    return [Span(point, point) for span in spans for point in sorted(set(span))]


def _iou(a: Span, b: Span) -> float:
    return (min(a.end, b.end) - max(a.start, b.start)) / max(max(a.end, b.end) - min(a.start, b.start), 1)

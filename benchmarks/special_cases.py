"""What each special case of the default detector gains: `python -m benchmarks.special_cases DATA [NAME ...]`.

Each is switched off in turn. A line lists the scores that move, and higher is better for all.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

import drift_tasks as dt
from benchmarks.multiscale_logs import EVEN, HOUR, NEW_PATH, ONLY_NEW, STABLE_KINDS, stretches, timed
from benchmarks.multiscale_scores import (
    Trial,
    figures,
    gradual_trials,
    point_f1,
    public_trials,
    sudden_trials,
)
from drift_tasks import tuning
from drift_tasks.detection import detect, search, shape
from drift_tasks.detection.classifying import Classifier, Plateau
from drift_tasks.detection.pending import pending_since
from drift_tasks.detection.result import Detection
from drift_tasks.log.eventlog import EventLog
from drift_tasks.settings import DetectSettings
from drift_tasks.statistics import rhythm

_SEEDS = range(2000, 2048)


def _strictly_lasts(classifier: Classifier, _: Plateau, middle: Plateau) -> bool:
    return classifier.timeline.lasts(*classifier.timeline.positions(middle.span))


_OFF = {
    "lopsided windows": (tuning, "LOPSIDED", 1),
    "retest of near misses": (tuning, "SHORTFALL", 1e-6),
    "higher bar for two ends": (tuning, "SECOND_END", 0),
    "lower bar for known relations": (tuning, "KNOWN_RELIEF", 0),
    "safety factor for batches": (tuning, "BATCH_SAFETY", 1),
    "batches in rounds": (tuning, "BATCH_ROUNDS", 1),
    "crowded points as episodes": (tuning, "MOST_EPISODES", 0),
    "rival periods": (tuning, "RIVAL_PERIODS", (1,)),
    "blocks at a switch left out": (rhythm, "_without_switches", lambda strata, _: strata),
    "higher bar for episodes": (Classifier, "_stands_out", lambda *_: True),
    "plateaus": (Classifier, "_is_plateau", lambda *_: False),
    "cases in flight": (Classifier, "_goes_on", lambda *_: False),
    "second placing": (tuning, "SWEEPS", 1),
    "one moment": (shape, "_is_one_moment", lambda *_: False),
    "alternating runs": (shape, "in_runs", lambda *_: None),
    "benefit of the doubt": (Classifier, "_lasts", _strictly_lasts),
}


def run(log: EventLog) -> Detection:
    return detect(log, DetectSettings(), pending_since(log, None, None))


def _points(trials: Iterator[Trial], tolerance: float) -> Callable[[], float]:
    kept = list(trials)
    return lambda: point_f1(kept, [run(trial.log).drifts for trial in kept], tolerance)


def _overlap(trials: Iterator[Trial]) -> Callable[[], float]:
    kept = list(trials)
    return lambda: figures(kept, [run(trial.log).drifts for trial in kept]).iou


def _exactly(logs: list[EventLog], n_drifts: int, n_episodes: int = 0) -> Callable[[], float]:
    return lambda: float(
        np.mean([(len(d.drifts), len(d.episodes)) == (n_drifts, n_episodes) for d in map(run, logs)])
    )


def _suites(data: Path) -> dict[str, Callable[[], float]]:
    kinds = [make for name, make in STABLE_KINDS.items() if "million" not in name]
    steps = [(2000, (share, 1 - share, 0, 0)) for share in (0.2, 0.5, 0.8)]
    alternating = [(250, EVEN), (250, NEW_PATH)] * 5
    episodes = [(800, EVEN), (50, ONLY_NEW)] * 3 + [(800, EVEN)]
    return {
        "close drifts": _points(sudden_trials(_SEEDS, (105, 110, 130)), 50),
        "gradual drifts": _points(gradual_trials(_SEEDS[:17], "exponential"), 200),
        "gradual spans": _overlap(gradual_trials(_SEEDS[:17], "exponential")),
        "CDLG": _points(public_trials(data, "cdlg"), 0.01),
        "Ostovar": _points(iter(list(public_trials(data, "ostovar"))[::3]), 200),
        "BPIC 2012": _exactly([dt.read_log(data / "real" / "BPI_Challenge_2012.xes.gz")], 2),
        "stable logs": _exactly([make(seed) for make in kinds for seed in _SEEDS], 0),
        "one added drift": _exactly(
            [make(s, drifts=1, pattern="rp") for make in kinds for s in (*_SEEDS[:16], 2)], 1
        ),
        "two steps": _exactly([stretches(*steps, seed=seed) for seed in _SEEDS], 2),
        "three episodes": _exactly([stretches(*episodes, seed=seed) for seed in _SEEDS], 0, 3),
        "alternating regimes": _exactly(
            [timed(stretches(*alternating, seed=s), HOUR // (3 + s % 24), 1) for s in _SEEDS], 9
        ),
    }


def main() -> None:
    suites = _suites(Path(sys.argv[1]))
    whole = {name: score() for name, score in suites.items()}
    print({name: round(score, 3) for name, score in whole.items()}, flush=True)
    for name in sys.argv[2:] or _OFF:
        with patch.object(*_OFF[name]):
            search._windows.cache_clear()
            losses = {suite: score() - whole[suite] for suite, score in suites.items()}
        print(name, {suite: round(loss, 3) for suite, loss in losses.items() if loss}, flush=True)


if __name__ == "__main__":
    main()

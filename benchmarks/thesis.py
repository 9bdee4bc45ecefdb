"""The thesis's tables on regenerated logs, beside its own figures, as Markdown.

python -m benchmarks.thesis [c2d2] [crier] [r-crier] [speed] [real] [--data FOLDER] [--seed 0]
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

import drift_tasks as dt
from drift_tasks import detection
from drift_tasks.detection.thesis.subject import Subject
from drift_tasks.settings import DetectSettings
from drift_tasks.simulation import SimulationSettings, score_gradual, score_sudden, simulate
from drift_tasks.simulation.parameters import Pattern
from tests.thesis import naive

Row = Sequence[object]

METHODS = ("c2d2", "crier", "r-crier")
SIZES = (2500, 5000, 7500, 10_000)
NOISES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25)
GRADUAL_PATTERNS = ("cf", "cp", "pm", "re", "rp", "sw", "OIR", "ORI", "RIO", "ROI")

# The thesis's F-score, delay and overlap.
TABLE_3_2 = {
    ("inductive", "rt"): (0.9969, 3.6),
    ("inductive", "alignment"): (0.9969, 3.6),
    ("heuristics", "rt"): (0.7176, 3.0),
    ("heuristics", "alignment"): (0.9789, 4.4),
}
TABLES_B = {
    ("linear", 1000): (0.6481, 57.5, 0.70),
    ("linear", 500): (0.9146, 25.0, 0.83),
    ("linear", 200): (0.9742, 18.1, 0.80),
    ("linear", 100): (0.9737, 12.0, 0.70),
    ("gaussian", 51): (0.9882, 8.8, 0.64),
    ("gaussian", 143): (0.9847, 11.6, 0.62),
    ("exponential", 139): (0.5591, 8.6, 0.31),
    ("exponential", 70): (0.8999, 5.7, 0.50),
    ("exponential", 14): (0.4584, 2.8, 0.27),
    ("constant", 100): (1.0, 6.4, 0.84),
    ("constant", 200): (1.0, 4.8, 0.94),
    ("constant", 500): (1.0, 5.4, 0.97),
}
# Its F-score at each level of noise.
TABLE_5_1 = {
    2500: (1.0, 0.9645, 0.9447, 0.9483, 0.8873, 0.8690),
    5000: (1.0, 0.9173, 0.8933, 0.8713, 0.8543, 0.8475),
    7500: (1.0, 0.9448, 0.8656, 0.8502, 0.8514, 0.8170),
    10_000: (0.9965, 0.8973, 0.8421, 0.8438, 0.8296, 0.8663),
}
TABLE_5_2 = {
    "linear": (0.9471, 0.8692, 0.8737, 0.8228, 0.7681, 0.6712),
    "constant": (0.8313, 0.7835, 0.8073, 0.8110, 0.6825, 0.6194),
}


class Means(NamedTuple):
    f_score: float
    delay: float
    overlap: float
    gradual: float
    """The share of detections that were classified as gradual."""
    noise_errors: list[float]


def score_logs(detector: DetectSettings, seed: int, patterns: Sequence[str], **options: Any) -> Means:
    rows, noise_errors = [], []
    for number, pattern in enumerate(patterns):
        # A seed for each log, so that the errors of one log are not repeated in the next row.
        entropy = [seed, number, options["cases"], round(100 * options.get("noise", 0))]
        own_seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        settings = SimulationSettings.parse(pattern=pattern, seed=own_seed, **options)
        simulated = simulate(settings)
        found = detection.detect(simulated.log, detector).drifts
        if settings.drift_width:
            score = score_gradual(simulated.drifts, found)
        else:
            score = score_sudden(simulated.drifts, found, tolerance=0.05 * settings.cases)
        gradual = sum(drift.size > 0 for drift in found) / max(len(found), 1)
        rows.append((score.f_score, score.delay, score.overlap if settings.drift_width else 0, gradual))
        noise_errors.append(abs(Subject(simulated.log, detector).noise - settings.noise))
    return Means(*np.nanmean(rows, axis=0), noise_errors)


def sudden(detector: DetectSettings, seed: int, cases: int, **options: Any) -> Means:
    return score_logs(detector, seed, get_args(Pattern), cases=cases, **options)


def gradual(detector: DetectSettings, seed: int, transition: str, width: int, noise: float = 0.0) -> Means:
    """Ten regimes of 500 cases, with the transitions between them."""
    options = {"transition": transition, "transition_cases": width, "noise": noise}
    return score_logs(detector, seed, GRADUAL_PATTERNS, cases=5000 + 9 * width, **options)


def beside(ours: Sequence[float], theirs: Sequence[float]) -> list[str]:
    formats = (".3f", ".1f", ".0%")
    return [f"{a:{spec}} ({b:{spec}})" for a, b, spec in zip(ours, theirs, formats, strict=False)]


def c2d2_at_window_100(seed: int) -> Iterator[Row]:
    yield "miner", "fitness", "F", "delay"
    for (miner, fitness), theirs in TABLE_3_2.items():
        detector = DetectSettings.parse(method="c2d2", window=100, miner=miner, fitness=fitness)
        yield miner, fitness, *beside(sudden(detector, seed, 2500)[:2], theirs)


def c2d2_adjusted(seed: int) -> Iterator[Row]:
    yield "cases", "F, loan", "delay, loan", "F, random trees", "delay, random trees"
    for cases in SIZES:
        loan, trees = (
            sudden(DetectSettings(method="c2d2"), seed, cases, process=p) for p in ("loan", "random")
        )
        yield (
            f"{cases:,}",
            f"{loan.f_score:.3f}",
            f"{loan.delay:.1f}",
            f"{trees.f_score:.3f}",
            f"{trees.delay:.1f}",
        )


def crier(seed: int) -> Iterator[Row]:
    yield "transition", "cases in it", "F", "delay", "overlap", "classed as gradual"
    for (transition, width), theirs in TABLES_B.items():
        means = gradual(DetectSettings(method="crier"), seed, transition, width)
        yield transition, f"{width:,}", *beside(means[:3], theirs), f"{means.gradual:.0%}"


def r_crier(seed: int) -> Iterator[Row]:
    detector = DetectSettings(method="r-crier")
    logs: dict[str, tuple[Callable[..., Means], Sequence[float]]] = {
        **{f"sudden, {n:,} cases": (partial(sudden, detector, seed, n), f) for n, f in TABLE_5_1.items()},
        **{f"{t}, over 500": (partial(gradual, detector, seed, t, 500), f) for t, f in TABLE_5_2.items()},
    }
    errors: list[list[float]] = [[] for _ in NOISES]
    yield "F at a noise of", *(f"{noise:.0%}" for noise in NOISES)
    for name, (score, theirs) in logs.items():
        means = [score(noise=noise) for noise in NOISES]
        errors = [known + mean.noise_errors for known, mean in zip(errors, means, strict=True)]
        yield name, *(beside([mean.f_score], [f])[0] for mean, f in zip(means, theirs, strict=True))
    yield "noise estimate, mean error", *(f"{np.mean(level):.3f}" for level in errors)
    yield "noise estimate, worst error", *(f"{max(level):.3f}" for level in errors)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def speed(seed: int) -> Iterator[Row]:
    yield (
        "method",
        "5,000 cases",
        "naive twin",
        "speed-up",
        "same drifts",
        "100,000 cases",
        "1,000,000 cases",
        "growth",
    )
    for method in METHODS:
        noise = 0.1 if method == "r-crier" else None
        small, large, huge = (
            simulate(SimulationSettings.parse(cases=cases, noise=noise, seed=seed)).log
            for cases in (5000, 100_000, 1_000_000)
        )
        fixed = DetectSettings.parse(method=method, window=100, noise=noise)
        detection.detect(small, fixed)  # Loads pm4py and the kernels.
        found, ours = timed(detection.detect, small, fixed)
        expected, twin = timed(naive.detect, small.traces(), method, 100, noise or 0.0)
        short, long = (
            timed(detection.detect, log, DetectSettings.parse(method=method))[1] for log in (large, huge)
        )
        same = "yes" if list(found.drifts) == expected else "no"
        against_twin = f"{ours:.2f} s", f"{twin:.1f} s", f"{twin / ours:.0f}", same
        yield method, *against_twin, f"{short:.2f} s", f"{long:.2f} s", f"{long / short:.1f}"


def real(folder: Path) -> Iterator[Row]:
    def outcome(log: dt.EventLog, method: str) -> str:
        try:
            return f"{len(dt.detect(log, method=method))} drifts"
        except dt.InputError:
            return "refused"

    yield "log", "cases", *METHODS
    for path in sorted((folder / "real").iterdir()):
        log = dt.read_log(path, tolerance=0.001)
        runs = (timed(outcome, log, method) for method in METHODS)
        yield path.name, f"{len(log):,}", *(f"{result}, {seconds:.1f} s" for result, seconds in runs)


def print_table(rows: Iterator[Row]) -> None:
    for number, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if not number:
            print("|" + " --- |" * len(row))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--data", type=Path, help="the public logs; without it the real ones are left out")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    seed = arguments.seed
    parts = {
        "c2d2": [c2d2_at_window_100(seed), c2d2_adjusted(seed)],
        "crier": [crier(seed)],
        "r-crier": [r_crier(seed)],
        "speed": [speed(seed)],
        "real": [real(arguments.data)] if arguments.data else [],
    }
    for part in arguments.parts or parts:
        for table in parts[part]:
            print_table(table)


if __name__ == "__main__":
    main()

"""The figures of docs/default-detector.md: `python -m benchmarks.multiscale DATA [SECTION ...]`."""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import drift_tasks as dt
from benchmarks.multiscale_logs import STABLE_KINDS, shuffled, simulated
from benchmarks.multiscale_scores import (
    Detector,
    Trial,
    figures,
    gradual_trials,
    point_f1,
    public_trials,
    run,
    sudden_trials,
)
from drift_tasks.errors import InputError
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.eventlog import EventLog, Span

_FIRST_SEED = 10_000
"""The detector was developed on lower seeds."""
_PATTERNS = ("re", "rp", "sw", "IOR", "pl")


def _seeds(count: int) -> range:
    return range(_FIRST_SEED, _FIRST_SEED + count)


def _method(name: str) -> Detector:
    def detector(log: EventLog) -> Sequence[Span]:
        try:
            return run(log, name).drifts
        except InputError:  # The thesis's detectors refuse a log that is too unstructured.
            return []

    return detector


def _bose(log: EventLog) -> list[Span]:
    """pm4py's defaults, but for its limit of five change points."""
    from pm4py.algo.concept_drift.variants.bose import detect_concept_drift

    traces = [list(trace) for trace in log.traces()]
    _, points = detect_concept_drift(traces, 50, 8, 100, 0.5, max_no_change_points=9)
    return [Span(50 * index, 50 * index) for index, _ in sorted(points)]


_DETECTORS = {**{name: _method(name) for name in ("multiscale", "c2d2", "crier", "r-crier")}, "pm4py": _bose}


def _found(trials: Sequence[Trial], name: str = "multiscale") -> list[Sequence[Span]]:
    return [_DETECTORS[name](trial.log) for trial in trials]


def drifting(_: Path) -> None:
    suites: dict[str, Iterable[Trial]] = {
        "sudden, 250 to 1,000 apart": sudden_trials(_seeds(204), (250, 500, 1000)),
        "sudden, 250 apart": sudden_trials(_seeds(136), (250,)),
        "sudden, 110 to 150 apart": sudden_trials(_seeds(136), (110, 120, 130, 140, 150)),
        "linear": gradual_trials(_seeds(102), "linear"),
        **{curve: gradual_trials(_seeds(34), curve) for curve in ("constant", "gaussian", "exponential")},
    }
    for name, suite in suites.items():
        trials = list(suite)
        print(f"{name}, {len(trials)} logs: {figures(trials, _found(trials))}", flush=True)


def stable(_: Path) -> None:
    for (name, make), n_logs in zip(STABLE_KINDS.items(), (1000, 200, 200, 100, 100, 4), strict=True):
        detections = [run(make(seed)) for seed in _seeds(n_logs)]
        n_found, seeds = 0, _seeds(min(n_logs // 2, 30))
        for seed in seeds:
            log = make(seed, drifts=1, pattern=_PATTERNS[seed % len(_PATTERNS)])
            middle, reach = 2500 if "cut" in name else len(log) // 2, max(200, len(log) // 100)
            n_found += any(drift.start - reach <= middle <= drift.end + reach for drift in run(log).drifts)
        alarms = [sum(bool(getattr(d, kind)) for d in detections) for kind in ("drifts", "episodes")]
        print(f"{name}: drift, episode in {alarms} of {n_logs}; found {n_found} of {len(seeds)}", flush=True)


def public(data: Path) -> None:
    for folders, tolerances in (
        (("bose", "ceravolo", "ostovar"), [200]),
        (("maaradji",), [50]),
        (("cdlg",), [0.01, 0.05]),
    ):
        trials = list(public_trials(data, *folders))
        found = _found(trials)
        print(folders, {tolerance: round(point_f1(trials, found, tolerance), 3) for tolerance in tolerances})
    for name in ("Helpdesk.xes.gz", "SEPSIS.xes.gz", "hospital_billing.csv.gz", "BPI_Challenge_2012.xes.gz"):
        log = dt.read_log(data / "real" / name, tolerance=0.001)
        days = [f"{to_datetime(log.start_times[drift.start]):%Y-%m-%d}" for drift in run(log).drifts]
        n_alarms = sum(bool(run(shuffled(log, seed)).drifts) for seed in _seeds(50))
        print(f"{name}: {days}; {n_alarms} of 50 shuffles had a drift", flush=True)


def peers(data: Path) -> None:
    """The others are slow, so all five meet on a few logs of each kind."""
    by_points = {
        "Ceravolo": (list(public_trials(data, "ceravolo"))[::4], 200),
        "Ostovar": (list(public_trials(data, "ostovar"))[::10], 200),
        "Maaradji": (list(public_trials(data, "maaradji"))[::4], 50),
        "CDLG": (list(public_trials(data, "cdlg"))[3::10], 0.05),
        "sudden": (list(sudden_trials(_seeds(4), (250,))), 50),
    }
    for name, detector in _DETECTORS.items():
        detector(simulated(0, cases=2000, drifts=1, transition="linear"))  # Imports and compiled code.
        for suite, (trials, tolerance) in by_points.items():
            began = time.process_time()
            found = _found(trials, name)
            seconds = (time.process_time() - began) / len(trials)
            f1 = point_f1(trials, found, tolerance)
            print(f"{name}, {suite}, {len(trials)} logs: F1 {f1:.2f}, {seconds:.3f} s a log", flush=True)


def speed(data: Path) -> None:
    """Against pm4py's public call, with each log already in memory."""
    import pandas as pd
    from pm4py.algo.concept_drift import algorithm

    logs = [trial.log for trial in public_trials(data, "ostovar")][::4]
    dt.detect(logs[0])
    ours = theirs = 0.0
    for log in logs:
        rows = [(str(case), name) for case, trace in enumerate(log.traces()) for name in trace]
        frame = pd.DataFrame(rows, columns=["case:concept:name", "concept:name"])
        frame["time:timestamp"] = pd.to_datetime(frame.index, unit="s", utc=True)
        began = time.process_time()
        algorithm.apply(frame)
        between = time.process_time()
        dt.detect(log)
        theirs, ours = theirs + between - began, ours + time.process_time() - between
    print(f"{1000 * ours / len(logs):.0f} ms a log, {theirs / ours:.0f} times as fast as pm4py")


def main() -> None:
    sections = {section.__name__: section for section in (drifting, stable, public, peers, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public logs")
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    arguments = parser.parse_args()
    for name in arguments.sections:
        sections[name](arguments.data)


if __name__ == "__main__":
    main()

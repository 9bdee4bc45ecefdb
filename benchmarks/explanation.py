"""How often an explanation's first line names a changed activity, and what explaining costs.

python -m benchmarks.explanation [--seeds 5] [--first-seed 0]
"""

import argparse
import time
from collections import Counter
from itertools import product
from typing import get_args

import drift_tasks as dt
from drift_tasks import detection
from drift_tasks.explanation.judging import explain
from drift_tasks.settings import DetectSettings
from drift_tasks.simulation import simulate
from drift_tasks.simulation.parameters import Simple, SimulationSettings


def measure(process: str, noise: float, transition: str, seeds: range) -> Counter[str]:
    """Explain every drift that the default detector finds in a log of each simple pattern."""
    tally: Counter[str] = Counter()
    for pattern, seed in product(get_args(Simple), seeds):
        settings = SimulationSettings.parse(
            cases=3000,
            drifts=3,
            process=process,
            pattern=pattern,
            noise=noise,
            transition=transition,
            seed=seed,
        )
        simulated = simulate(settings)
        log = dt.EventLog.from_traces(simulated.log.traces())
        found = detection.detect(log, DetectSettings())
        began = time.process_time()
        drifts = explain(log, found, DetectSettings(method="c2d2")).drifts
        tally["microseconds"] += round(1e6 * (time.process_time() - began))
        for drift in drifts:
            named = {name for change in drift.changes[:1] for name in (change.a, change.b)}
            tally["drifts"] += 1
            tally["named"] += not named.isdisjoint(simulated.changed_activities)
            tally["structure"] += drift.kind == "structure"
            tally["lines"] += sum(change.subject != "rule" for change in drift.changes)
            tally["rules"] += sum(change.subject == "rule" for change in drift.changes)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    measure("loan", 0, "sudden", range(1))  # Loads the compiled kernels.
    print("| process | drifts | noise | found | first line right | called structure | lines | rules | ms |")
    print("| --- " * 9 + "|")
    kinds = [("sudden", 0), ("sudden", 0.1), ("sudden", 0.25), ("linear", 0.25)]
    for process, (transition, noise) in product(("loan", "random"), kinds):
        tally = measure(process, noise, transition, seeds)
        n = tally["drifts"]
        print(
            f"| {process} | {transition} | {noise:.0%} | {n} | {tally['named'] / n:.1%} "
            f"| {tally['structure'] / n:.1%} | {tally['lines'] / n:.1f} | {tally['rules'] / n:.1f} "
            f"| {tally['microseconds'] / n / 1000:.1f} |"
        )


if __name__ == "__main__":
    main()

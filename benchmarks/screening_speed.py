"""The CPU time of `check` with a baseline, on ten million events in mostly distinct cases.

python -m benchmarks.screening_speed [ANOTHER_PYTHON]

Given the Python of an installation of version 0.1, whose baselines have no scores, it times that too.
"""

import subprocess
import sys
import time

import numpy as np
import pyarrow as pa

import drift_tasks as dt

N_EVENTS, N_LEARNED = 10_000_000, 20_000
SHAPES = [(10, 30, False), (20, 50, False), (20, 50, True), (100, 200, False)]
"""Events a case, activities, and whether there are times."""


def walks(n_cases, length, n_activities, has_times, seed):
    """Random walks in which each activity has six successors."""
    successors = np.random.default_rng(0).integers(n_activities, size=(n_activities, 6))
    choices = np.random.default_rng(seed).integers(6, size=(length, n_cases))
    steps = np.zeros((length, n_cases), np.int32)
    for step in range(1, length):
        steps[step] = successors[steps[step - 1], choices[step]]
    activities = pa.DictionaryArray.from_arrays(steps.T.ravel(), [f"a{code}" for code in range(n_activities)])
    columns = {"case": np.repeat(np.arange(n_cases), length), "activity": activities}
    if has_times:
        seconds = np.arange(n_cases)[:, None] * 5 + (choices.T * 20 + 1).cumsum(axis=1)
        columns["timestamp"] = np.datetime64("2025-01-01", "s") + seconds.ravel()
    return dt.read_log(pa.table(columns))


def seconds_of(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    print(dt.__file__)
    for shape in SHAPES:
        baseline, log = dt.baseline(walks(N_LEARNED, *shape, 1)), walks(N_EVENTS // shape[0], *shape, 2)
        calls = {"check": (dt.check, log), "of a tenth": (dt.check, log.take(np.arange(len(log) // 10)))}
        if hasattr(dt, "score"):
            calls["score"] = dt.score, log
        times = (
            f"{name} {min(seconds_of(*call, baseline) for _ in range(3)):.2f} s"
            for name, call in calls.items()
        )
        print(shape, ", ".join(times), flush=True)
    if sys.argv[1:]:
        subprocess.run([sys.argv[1], "-P", __file__], check=True)

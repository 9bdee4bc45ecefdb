"""The CPU time of `check` with a baseline, on ten million events in mostly distinct cases.

python -m benchmarks.screening_speed

It uses only calls that version 0.1 has too, so that the two can be compared.
"""

import time

import numpy as np
import pyarrow as pa

import drift_tasks as dt

N_EVENTS, N_LEARNED = 10_000_000, 20_000
SHAPES = [(10, 30), (20, 50), (100, 200)]
"""Events a case, and activities."""


def walks(n_cases, length, n_activities, seed):
    """Random walks in which each activity has six successors."""
    successors = np.random.default_rng(0).integers(n_activities, size=(n_activities, 6))
    choices = np.random.default_rng(seed).integers(6, size=(length, n_cases))
    steps = np.zeros((length, n_cases), np.int32)
    for step in range(1, length):
        steps[step] = successors[steps[step - 1], choices[step]]
    activities = pa.DictionaryArray.from_arrays(steps.T.ravel(), [f"a{code}" for code in range(n_activities)])
    return dt.read_log(pa.table({"case": np.repeat(np.arange(n_cases), length), "activity": activities}))


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


if __name__ == "__main__":
    warm = walks(1000, 10, 30, 0)
    dt.check(walks(1000, 11, 30, 1), dt.baseline(warm))
    for length, n_activities in SHAPES:
        learning, baseline = timed(dt.baseline, walks(N_LEARNED, length, n_activities, 1))
        reading, log = timed(walks, N_EVENTS // length, length, n_activities, 2)
        whole, tenth = (
            min(timed(dt.check, part, baseline)[0] for _ in range(3))
            for part in (log, log.take(np.arange(len(log) // 10)))
        )
        print(
            f"{log}: making it {reading:.2f} s, learning {learning:.2f} s, "
            f"check {whole:.2f} s, of a tenth {tenth:.3f} s"
        )

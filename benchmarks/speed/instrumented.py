"""An audit that also prints how much of its time and data is the client's. Takes SOURCE OUT WORKERS."""

import json
import pickle
import sys
import time

import drift_tasks as dt
from drift_tasks.pipeline.runtime.runner import Runner

intervals, sizes = [], []
plain_map = Runner.map


def watched_map(runner, function, items, **options):
    items, started = list(items), time.perf_counter()
    results = plain_map(runner, function, items, **options)
    intervals.append((started, time.perf_counter()))
    sizes.append(len(items) * len(pickle.dumps(function)) + len(pickle.dumps((items, results))))
    return results


Runner.map = watched_map
started = time.perf_counter()
dt.audit(sys.argv[1], sys.argv[2], workers=int(sys.argv[3]), memory_limit="2GB")
seconds = time.perf_counter() - started

on_workers = reached = 0
for start, end in sorted(intervals):
    on_workers += max(end - max(start, reached), 0)
    reached = max(reached, end)
print(json.dumps({"outside": 1 - on_workers / seconds, "bytes": sum(sizes)}))

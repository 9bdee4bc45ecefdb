"""Mining and checking on one core, warm, against pm4py in the same run.

python -m benchmarks.mining_speed FOLDER_OF_TAB_FILES
"""

import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pm4py
import pyarrow as pa
from pm4py.objects.log.obj import Event, EventLog, Trace

import drift_tasks as dt
from benchmarks.speed.measure import DRIFT_TASKS, measure, python

SUPPORT = 0.1


def cpu_seconds(work, repeat=7):
    times = []
    for _ in range(repeat):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def time_mining(path):
    log = dt.read_log(path)
    mining = cpu_seconds(lambda: dt.mine(log, SUPPORT))
    both = cpu_seconds(lambda: dt.mine(dt.read_log(path), SUPPORT), repeat=3)
    library = python(f"import sys, drift_tasks as dt; dt.mine(dt.read_log(sys.argv[1]), {SUPPORT})", path)
    command = measure(DRIFT_TASKS, "mine", path, "--support", SUPPORT)
    print(f"{path.name}: {log!r}, {len(dt.mine(log, SUPPORT)):,} rules")
    print(f"  mining {mining * 1e3:.1f} ms; reading and mining {both * 1e3:.0f} ms")
    print(f"  whole process: Python {library}; command {command}")


def pm4py_logs(log):
    """pm4py takes both: the frame that its readers return, and its older objects, which it checks faster."""
    traces = log.traces()
    events = [(str(case), name) for case, trace in enumerate(traces) for name in trace]
    frame = pd.DataFrame(events, columns=["case:concept:name", "concept:name"])
    frame["time:timestamp"] = pd.to_datetime(frame.index, unit="s", utc=True)
    objects = EventLog(Trace(Event({"concept:name": name}) for name in trace) for trace in traces)
    return {"frame": frame, "objects": objects}


def compare_with_pm4py(path):
    log, model = dt.read_log(path), {}
    theirs = pm4py_logs(log)
    discovery = cpu_seconds(lambda: model.update(pm4py.discover_declare(theirs["objects"])), repeat=1)
    mining = cpu_seconds(lambda: dt.mine(log, SUPPORT))
    print(f"pm4py.discover_declare {discovery:.1f} s: dt.mine is {discovery / mining:,.0f} times as fast")
    rules, n_theirs = dt.mine(log, SUPPORT), sum(map(len, model.values()))
    for form, their_log in theirs.items():
        slow = cpu_seconds(partial(pm4py.conformance_declare, their_log, model), repeat=3)
        fast = cpu_seconds(lambda: dt.check(log, rules))
        print(
            f"pm4py.conformance_declare on its {form} {slow:.2f} s for {n_theirs} rules, "
            f"dt.check {fast * 1e3:.1f} ms for {len(rules)}: "
            f"{slow / n_theirs / (fast / len(rules)):,.0f} times as fast per rule"
        )


if __name__ == "__main__":
    pa.set_cpu_count(1)
    folder = Path(sys.argv[1])
    for name in ("hdfs", "adfa", "api_calls"):
        time_mining(folder / f"{name}.tab.gz")
    compare_with_pm4py(folder / "hdfs.tab.gz")

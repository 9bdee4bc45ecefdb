"""Mining and checking on one core, warm, against pm4py in the same run.

python -m benchmarks.mining_speed FOLDER_OF_TAB_FILES
"""

import sys
import time
from pathlib import Path

import pm4py
import pyarrow as pa
from pm4py.objects.log.obj import Event, EventLog, Trace

import drift_tasks as dt
from benchmarks.speed.measure import DRIFT_TASKS, measure, python

SUPPORT = 0.1
PM4PY_TEMPLATES = {
    "RespExistence": "responded_existence",
    "CoExistence": "coexistence",
    "Response": "response",
    "Precedence": "precedence",
    "Succession": "succession",
    "ChainResponse": "chainresponse",
}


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


def compare_with_pm4py(path):
    log = dt.read_log(path)
    theirs = EventLog(Trace(Event({"concept:name": name}) for name in trace) for trace in log.traces())
    model = {}
    discovery = cpu_seconds(lambda: model.update(pm4py.discover_declare(theirs)), repeat=1)
    mining = cpu_seconds(lambda: dt.mine(log, SUPPORT))
    print(f"pm4py.discover_declare {discovery:.1f} s: dt.mine is {discovery / mining:,.0f} times as fast")

    mined = dt.mine(log, SUPPORT)
    shared = [rule for rule in mined if rule.template in PM4PY_TEMPLATES]
    same = {}
    for rule in shared:
        same.setdefault(PM4PY_TEMPLATES[rule.template], {})[rule.a, rule.b] = {"support": 0, "confidence": 0}
    for title, their_rules, our_rules in (
        ("each its own rules", model, mined),
        ("the same rules", same, shared),
    ):
        n_theirs = sum(map(len, their_rules.values()))
        slow = cpu_seconds(lambda rules=their_rules: pm4py.conformance_declare(theirs, rules), repeat=1)
        fast = cpu_seconds(lambda rules=our_rules: dt.check(log, rules))
        print(
            f"{title}: pm4py.conformance_declare {slow:.2f} s for {n_theirs}, dt.check {fast * 1e3:.1f} ms for "
            f"{len(our_rules)}: {slow / n_theirs / (fast / len(our_rules)):,.0f} times as fast per rule"
        )


if __name__ == "__main__":
    pa.set_cpu_count(1)
    folder = Path(sys.argv[1])
    for name in ("hdfs", "adfa", "api_calls"):
        time_mining(folder / f"{name}.tab.gz")
    compare_with_pm4py(folder / "hdfs.tab.gz")

"""How well a baseline learned on half of a log's normal cases screens the other cases.

python -m benchmarks.mining_screening FOLDER_OF_TAB_FILES
"""

import sys
from pathlib import Path

import numpy as np

import drift_tasks as dt

RANDOM_HALVES = 50


def flagged(log, rules):
    return len(set(dt.check(log, rules)["position"].to_pylist())) / len(log)


def screen(normal, learned, abnormal=None):
    """The shares of the other normal cases, and of the abnormal ones, that are flagged."""
    rules = dt.baseline(normal.take(np.flatnonzero(learned)))
    return flagged(normal.take(np.flatnonzero(~learned)), rules), abnormal and flagged(abnormal, rules)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    hdfs = dt.read_logs(folder / "hdfs.tab.gz", by="label", labels=str(folder / "hdfs.labels.gz"))
    normal, abnormal = hdfs["normal"], hdfs["abnormal"]
    even = np.arange(len(normal)) % 2 == 0
    for title, learned in (("even", even), ("odd", ~even)):
        false_alarms, detected = screen(normal, learned, abnormal)
        print(f"hdfs, {title} positions: {detected:.1%} of abnormal, {false_alarms:.2%} of normal")
    generator = np.random.default_rng(0)
    shares = np.array([screen(normal, generator.permutation(even), abnormal) for _ in range(RANDOM_HALVES)])
    for title, (false_alarms, detected) in zip(
        ("least", "median", "most"), np.percentile(shares, [0, 50, 100], axis=0), strict=True
    ):
        print(f"hdfs, random halves, {title}: {detected:.1%} of abnormal, {false_alarms:.2%} of normal")
    for name in ("sepsis", "adfa"):
        log = dt.read_log(folder / f"{name}.tab.gz")
        print(f"{name}, even positions: {screen(log, np.arange(len(log)) % 2 == 0)[0]:.1%} of normal")

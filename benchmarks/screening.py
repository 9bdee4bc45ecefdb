"""Recall and false alarms of baselines on labelled logs, as means over random splits.

python -m benchmarks.screening DATA_FOLDER [SEED]
"""

import gzip
import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import drift_tasks as dt

HALF = 0.5
TRIALS = [
    # The log, the normal cases learned on, the share of abnormal ones mixed in, the budget, the splits.
    ("mining/hdfs", HALF, 0, 0.01, 30),
    ("mining/hdfs", HALF, 0.001, 0.01, 30),
    ("mining/hdfs", HALF, 0.005, 0.01, 30),
    ("mining/hdfs", HALF, 0.02, 0.01, 10),
    ("mining/hdfs", HALF, 0.02, 0.03, 10),
    ("mining/hdfs", HALF, 0, 0.002, 30),
    ("mining/hdfs", 500, 0, 0.01, 30),
    ("screening/openstack", 50, 0, 0.01, 200),
    ("screening/openstack", 500, 0, 0.01, 30),
    ("screening/adfa", HALF, 0, 0.01, 40),
    ("screening/adfa", 500, 0, 0.01, 20),
    ("screening/bgl", HALF, 0, 0.01, 20),
    ("screening/bgl", HALF, 0, 0.03, 20),
]
BGL_FIRST, BGL_STEP = 215, 24


def labelled(folder, name):
    labels = gzip.decompress((folder / f"{name}.labels.gz").read_bytes()).split()
    return dt.read_log(folder / f"{name}.tab.gz"), np.array(labels) != b"normal"


def trial(log, is_abnormal, size, dirt, budget, generator):
    normal, abnormal = np.flatnonzero(~is_abnormal), np.flatnonzero(is_abnormal)
    size = int(size * len(normal)) if size < 1 else size
    drawn = [
        generator.choice(cases, n, replace=False)
        for cases, n in ((normal, size), (abnormal, round(dirt * size)))
    ]
    learned = np.sort(np.concatenate(drawn))
    others = np.setdiff1d(np.arange(len(log)), learned)
    baseline = dt.baseline(log.take(learned), false_alarms=budget)
    table, bad = dt.score(log.take(others), baseline), is_abnormal[others]
    scores, flagged = table["score"].to_numpy(), table["flagged"].to_numpy()
    auc = mannwhitneyu(scores[bad], scores[~bad]).statistic / bad.sum() / (~bad).sum()
    return size, flagged[bad].mean(), flagged[~bad].mean(), baseline.expected_false_alarms, auc, len(baseline)


def rolling_false_alarms(log, step, memory):
    flagged = [
        dt.score(
            log.take(np.arange(now, min(now + step, len(log)))),
            dt.baseline(log.take(np.arange(now)[-memory:])),
        )
        for now in range(BGL_FIRST, len(log), step)
    ]
    return np.concatenate([table["flagged"].to_numpy() for table in flagged]).mean()


def share_of_budget_used(log, size, generator, n_splits=40):
    """On a log without labels, all of whose cases count as normal and finished."""
    log, rates = replace(log, start_times=None, end_times=None, event_times=None), []
    for _ in range(n_splits):
        order = generator.permutation(len(log))
        baseline = dt.baseline(log.take(np.sort(order[:size])))
        rates.append(dt.score(log.take(order[size:][:20_000]), baseline)["flagged"].to_numpy().mean())
    return np.mean(rates) / 0.01


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    folder, generator = Path(sys.argv[1]), np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 0)
    logs = {name: labelled(folder, name) for name in dict.fromkeys(row[0] for row in TRIALS)}
    print("| log | learned on | abnormal | budget | recall | false alarms | expected | AUC | rules |")
    for name, size, dirt, budget, n_splits in TRIALS:
        results = [trial(*logs[name], size, dirt, budget, generator) for _ in range(n_splits)]
        size, recall, false_alarms, expected, auc, n_rules = np.mean(results, axis=0)
        print(
            f"| {Path(name).name} | {size:,.0f} | {dirt:.1%} | {budget:.1%} | {recall:.1%} "
            f"| {false_alarms:.2%} | {expected:.2%} | {auc:.3f} | {n_rules:,.0f} |"
        )
    log, is_abnormal = logs["screening/bgl"]
    normal = log.take(np.flatnonzero(~is_abnormal))
    for title, step, memory in (
        ("learned once", len(normal), len(normal)),
        (f"learned again every {BGL_STEP} on all so far", BGL_STEP, len(normal)),
        (f"learned again every {BGL_STEP} on the last {BGL_FIRST}", BGL_STEP, BGL_FIRST),
    ):
        print(f"bgl in time order, {title}: {rolling_false_alarms(normal, step, memory):.2%} false alarms")
    for file in sorted(folder.glob("attributes/*.parquet")):
        used = share_of_budget_used(dt.read_log(file), 500, generator)
        print(f"{file.stem}, learned on 500 cases: false alarms are {used:.2f} times the budget")

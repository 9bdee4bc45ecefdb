"""The accuracy and speed of templates, beside Drain3 if it is installed.

    python -m benchmarks.templates FOLDER

FOLDER holds a CSV file for each system, with the columns `message` and `template`, as from Loghub.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from drift_tasks.sources.shapes import shapes_of
from drift_tasks.sources.templates import name_shapes
from drift_tasks.sources.vectors import recoded

N_REPEATS = 5


def ours(messages: pa.Array) -> pa.Array:
    shapes = shapes_of(messages)
    names = name_shapes(distinct := shapes.dictionary.to_pylist()).activities
    return recoded(shapes, [names[shape] for shape in distinct]).indices


def drain(messages: list[str]) -> list[int]:
    from drain3 import TemplateMiner
    from drain3.template_miner_config import TemplateMinerConfig

    miner = TemplateMiner(config=TemplateMinerConfig())
    return [miner.add_log_message(message)["cluster_id"] for message in messages]


def grouping_accuracy(found: Sequence[object], truth: Sequence[object]) -> float:
    """The share of messages whose group is exactly their true one (Zhu et al., ICSE 2019)."""
    n_found, n_true = Counter(found), Counter(truth)
    pairs = Counter(zip(found, truth, strict=True))
    return sum(n for (one, true), n in pairs.items() if n == n_found[one] == n_true[true]) / len(truth)


def cpu_seconds(method: Callable[..., object], messages: object) -> float:
    times = []
    for _ in range(N_REPEATS):
        start = time.process_time()
        method(messages)
        times.append(time.process_time() - start)
    return min(times)


def main(folder: str) -> None:
    rows = []
    print("system      accuracy  Drain3's    lines/s  Drain3's")
    for path in sorted(Path(folder).glob("*.csv*")):
        table = pa.csv.read_csv(path)
        messages, truth = table["message"].combine_chunks(), table["template"].to_pylist()
        row = [
            grouping_accuracy(ours(messages).to_pylist(), truth),
            0.0,
            cpu_seconds(ours, messages),
            float("inf"),
        ]
        if find_spec("drain3"):
            texts = messages.to_pylist()
            row[1::2] = grouping_accuracy(drain(texts), truth), cpu_seconds(drain, texts)
        rows.append([*row, len(truth)])
        show(path.name.partition(".")[0], rows[-1])
    show("mean", [sum(column) / len(rows) for column in zip(*rows, strict=True)])


def show(name: str, row: Sequence[float]) -> None:
    accuracy, theirs, seconds, their_seconds, n_lines = row
    print(f"{name:12}{accuracy:8.3f}{theirs:10.3f}{n_lines / seconds:11,.0f}{n_lines / their_seconds:10,.0f}")


if __name__ == "__main__":
    main(sys.argv[1])

"""The accuracy and speed of templates, beside Drain3 with its default settings.

    .venv/bin/uv pip install --no-deps drain3 jsonpickle
    python -m benchmarks.templates FOLDER

FOLDER holds a CSV file for each system, with the columns `message` and `template`, as from Loghub.
The long log is each file ten times over, so its new shapes are few.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from drift_tasks.sources.shapes import shapes_of
from drift_tasks.sources.templates import name_shapes
from drift_tasks.sources.vectors import recoded

N_COPIES = 10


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
    start = time.process_time()
    method(messages)
    return time.process_time() - start


def compared(messages: pa.Array, n_runs: int) -> list[float]:
    """Our time and Drain3's, taken in turns."""
    texts = messages.to_pylist()
    runs = [(cpu_seconds(ours, messages), cpu_seconds(drain, texts)) for _ in range(n_runs)]
    return [min(times) for times in zip(*runs, strict=True)]


def main(folder: str) -> None:
    rows = []
    print("system      accuracy  Drain3's  times as fast  on a long log")
    for path in sorted(Path(folder).glob("*.csv*")):
        table = pa.csv.read_csv(path)
        messages, truth = table["message"].combine_chunks(), table["template"].to_pylist()
        groups = ours(messages).to_pylist(), drain(messages.to_pylist())
        times = compared(messages, 15) + compared(pa.concat_arrays([messages] * N_COPIES), 3)
        rows.append([*(grouping_accuracy(found, truth) for found in groups), *times])
        show(path.name.partition(".")[0], *rows[-1])
    show("mean", *(sum(column) / len(rows) for column in zip(*rows, strict=True)))


def show(name: str, accuracy: float, theirs: float, *times: float) -> None:
    print(f"{name:12}{accuracy:8.3f}{theirs:10.3f}{times[1] / times[0]:15.1f}{times[3] / times[2]:15.1f}")


if __name__ == "__main__":
    main(sys.argv[1])

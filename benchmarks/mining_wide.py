"""Time and memory of the commands on 50 million events of 2,000 activities.

python -m benchmarks.mining_wide SCRATCH_FOLDER

Cases are 500 independent draws. Under Zipf's law about 570 activities are frequent at support 0.1. Under the
uniform law all are, so two million pairs are counted and each gives a rule: the worst case.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.measure import DRIFT_TASKS, measure

N_ACTIVITIES, N_EVENTS, CASE_LENGTH, BATCH = 2_000, 50_000_000, 500, 1_000_000
LAWS = {"zipf": 1 / np.arange(1, N_ACTIVITIES + 1), "uniform": np.ones(N_ACTIVITIES)}


def write_log(path, weights):
    generator, names = np.random.default_rng(0), pa.array([f"call{i}" for i in range(N_ACTIVITIES)])
    schema = pa.schema(
        {"case_id": pa.int64(), "activity": pa.string(), "timestamp": pa.timestamp("s", "UTC")}
    )
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, N_EVENTS, BATCH):
            events = np.arange(start, start + BATCH)
            activities = names.take(generator.choice(N_ACTIVITIES, BATCH, p=weights / weights.sum()))
            writer.write_table(
                pa.table([events // CASE_LENGTH, activities, events + 1_700_000_000], schema=schema)
            )


if __name__ == "__main__":
    paths = {law: Path(sys.argv[1]) / f"wide-{law}.parquet" for law in LAWS}
    for law, path in paths.items():
        if not path.exists():
            write_log(path, LAWS[law])
        print(f"{law}: mine {measure(DRIFT_TASKS, 'mine', path, '--support', 0.1, '--workers', 2)}")
    log, file = paths["zipf"], Path(sys.argv[1]) / "wide-baseline.json"
    print(f"zipf: baseline {measure(DRIFT_TASKS, 'baseline', log, '--out', file, '--workers', 2)}")
    print(f"zipf: check {measure(DRIFT_TASKS, 'check', log, '--spec', file, '--workers', 2)}")

"""What the sections share: their logs, and a way to time an audit."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.speed.measure import DRIFT_TASKS, Measured, measure
from benchmarks.speed.shapes import log_file

SMALL = 100_000


@dataclass
class Bench:
    folder: Path
    sepsis: Path | None
    other: Path | None
    shrink: int

    @property
    def large(self):
        return 20_000_000 // self.shrink

    def log(self, n_events, shape="few-variants", **options):
        return log_file(self.folder, shape, n_events, **options)

    def fresh_out(self):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.folder / "out"

    def audit(self, source, *options, repeat=1, program=DRIFT_TASKS) -> tuple[Measured, dict]:
        """The fastest whole process, and its run's row."""
        runs = []
        for _ in range(repeat):
            out = self.fresh_out()
            measured = measure(program, "audit", source, "--out", out, *options)
            runs.append((measured, pq.read_table(out / "runs").to_pylist()[0]))
        return min(runs, key=lambda run: run[0].seconds)

    def warm_up(self):
        """Compiles the kernels, of which some run only where there are several buckets."""
        self.audit(self.log(5 * SMALL), "--partitions", 2)


def stages(run):
    return " / ".join(f"{seconds:.1f}" for seconds in list(json.loads(run["timings"]).values())[:3])


def ratio(first, second):
    return f"{first.seconds / second.seconds:.2f}"

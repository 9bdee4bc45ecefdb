"""The benchmark's tables. Each yields its header and then its rows."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.speed import peers
from benchmarks.speed.measure import DRIFT_TASKS, Measured, measure, python
from benchmarks.speed.shapes import SHAPES, copy_to_postgres, log_file, split_by
from tests.services import postgres_server

MILLION = 1_000_000
SMALL, LARGE, HUGE = 100_000, 20 * MILLION, 100 * MILLION
PLAIN = "few-variants"


@dataclass
class Bench:
    folder: Path
    sepsis: Path | None

    def log(self, n_events, shape=PLAIN, **options):
        return log_file(self.folder, shape, n_events, **options)

    def fresh_out(self):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.folder / "out"

    def audit(self, source, *options) -> tuple[Measured, dict]:
        """The whole process, and the run's row."""
        out = self.fresh_out()
        measured = measure(DRIFT_TASKS, "audit", source, "--out", out, *options)
        return measured, pq.read_table(out / "runs").to_pylist()[0]

    def warm_up(self):
        self.audit(self.log(SMALL), "--partitions", 2)


def _stages(run):
    return " / ".join(f"{seconds:.1f}" for seconds in list(json.loads(run["timings"]).values())[:3])


def _ratio(peer, ours):
    return f"{peer.seconds / ours.seconds:.1f}"


def against_peers(bench):
    """A whole audit beside its peers"""
    yield "events", "audit", "peer", "its cost", "times as fast"
    for n_events, name, code in (
        (LARGE, "DuckDB, only grouping the cases", peers.DUCKDB_GROUPING),
        (MILLION, "pandas and pm4py: Bose's detector, Declare", peers.PM4PY_AUDIT),
    ):
        ours, peer = bench.audit(bench.log(n_events))[0], python(code, bench.log(n_events))
        yield f"{n_events:,}", ours, name, peer, _ratio(peer, ours)


def small(bench):
    """Whole commands on a small log"""
    log = bench.sepsis or bench.log(15_000, suffix="xes")
    yield "command", "ours", "pm4py", "times as fast"
    yield "`--help`", measure(DRIFT_TASKS, "--help", repeat=5), "", ""
    for command, code in (("detect", peers.PM4PY_DETECT), ("mine", peers.PM4PY_MINE)):
        ours, peer = measure(DRIFT_TASKS, command, log, repeat=5), python(code, log, repeat=3)
        yield f"`{command}`", ours, peer, _ratio(peer, ours)


def shapes(bench):
    """Audits of each shape of log"""
    yield (
        "shape",
        "rows",
        "100,000 events",
        "20 million events",
        "partition / detect / mine",
        "cost an event",
    )
    first = None
    for shape in SHAPES:
        options = ["--by", split_by(shape)] if split_by(shape) else []
        for shuffled in (True, False):
            little, _ = bench.audit(bench.log(SMALL, shape, shuffled=shuffled), *options)
            large, run = bench.audit(bench.log(LARGE, shape, shuffled=shuffled), *options)
            cost = large.seconds / run["n_events"]
            first = first or cost
            yield (
                shape,
                "shuffled" if shuffled else "sorted",
                little,
                large,
                _stages(run),
                f"{cost / first:.1f}",
            )


def formats(bench):
    """Audits from each kind of source"""
    yield "source", "100,000 events", "5 million events"
    sizes = (SMALL, 5 * MILLION)
    for suffix in ("parquet", "csv", "xes"):
        yield suffix, *(bench.audit(bench.log(n_events, suffix=suffix))[0] for n_events in sizes)
    with postgres_server() as url:
        tables = [copy_to_postgres(bench.log(n_events, suffix="csv"), url) for n_events in sizes]
        yield "PostgreSQL", *(bench.audit(url, "--table", table)[0] for table in tables)


def scale(bench):
    """Growth with the log and with the workers, each limited to 2 GB"""
    yield (
        "events",
        "workers",
        "audit",
        "partition / detect / mine",
        "outside the workers",
        "through the client",
    )
    for n_events, workers in ((HUGE // 10, 2), (LARGE, 2), (HUGE, 2), (HUGE, 1)):
        out = bench.fresh_out()
        measured = measure(
            sys.executable, "-m", "benchmarks.speed.instrumented", bench.log(n_events), out, workers
        )
        client, run = json.loads(measured.output), pq.read_table(out / "runs").to_pylist()[0]
        yield (
            f"{n_events:,}",
            workers,
            measured,
            _stages(run),
            f"{client['outside']:.0%}",
            f"{client['bytes'] / 1e6:.0f} MB",
        )


def interfaces(bench):
    """Each feature through each interface, as whole processes"""
    yield "feature", "events", "Python", "command line", "operators"
    baseline = bench.folder / "baseline.json"
    measure(DRIFT_TASKS, "baseline", bench.log(SMALL), "--out", baseline)
    features = {
        "audit": ("dt.audit(source, out)", ["audit", "--out", bench.folder / "out"]),
        **{
            f"detect {method}": (
                f"dt.detect(dt.read_log(source), {method!r})",
                ["detect", "--method", method],
            )
            for method in ("multiscale", "c2d2", "crier", "r-crier")
        },
        "mine": ("dt.mine(dt.read_log(source))", ["mine"]),
        "baseline": ("dt.baseline(dt.read_log(source))", ["baseline"]),
        "check": (
            "dt.check(dt.read_log(source), dt.Specification.load(rules))",
            ["check", "--spec", baseline],
        ),
    }
    for feature, (call, (command, *options)) in features.items():
        for n_events in (SMALL, 5 * MILLION):
            log = bench.log(n_events)
            code = f"import sys, drift_tasks as dt\nsource, out, rules = sys.argv[1:]\n{call}"
            through_python = python(code, log, bench.fresh_out(), baseline)
            bench.fresh_out()
            through_cli = measure(DRIFT_TASKS, command, log, *options)
            through_airflow = measure(
                *(
                    sys.executable,
                    "-m",
                    "benchmarks.speed.operators",
                    feature,
                    log,
                    bench.fresh_out(),
                    baseline,
                ),
                env={"AIRFLOW_HOME": str(bench.folder / "airflow")},
            )
            yield feature, f"{n_events:,}", through_python, through_cli, through_airflow


ALL = {section.__name__: section for section in (against_peers, small, shapes, formats, scale, interfaces)}

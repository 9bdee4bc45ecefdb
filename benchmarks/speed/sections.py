"""The benchmark's tables. Each yields its header and then its rows."""

import sys
from functools import partial

from benchmarks.speed import peers
from benchmarks.speed.bench import SMALL, ratio, stages
from benchmarks.speed.measure import DRIFT_TASKS, in_turns, measure, python
from benchmarks.speed.shapes import SHAPES, copy_to_postgres, split_by, streams_file
from tests.services import postgres_server


def against_peers(bench):
    """A whole audit beside its peers"""
    yield "events", "job", "cost", "its time over the audit's"
    log = bench.log(bench.large)
    jobs = {
        "The audit": lambda: bench.audit(log)[0],
        "Polars, only grouping the cases": partial(python, peers.POLARS_GROUPING, log),
        "DuckDB, only counting the directly-follows pairs": partial(python, peers.DUCKDB_PAIRS, log),
        "Arrow, only reading the file": partial(python, peers.ARROW_READING, log),
    }
    ours, *others = in_turns(*jobs.values(), rounds=5)
    yield f"{bench.large:,}", "The audit", ours, ""
    for name, peer in zip(list(jobs)[1:], others, strict=True):
        yield "", name, peer, ratio(peer, ours)
    log = bench.log(n_events := bench.large // 20)
    ours, peer = bench.audit(log, repeat=3)[0], python(peers.PM4PY_AUDIT, log)
    yield f"{n_events:,}", "The audit", ours, ""
    yield "", "pandas and pm4py: Bose's detector, Declare", peer, ratio(peer, ours)


def small(bench):
    """Whole commands on a small log"""
    log = bench.sepsis or bench.log(15_000, suffix="xes")
    yield "command", "ours", "peer", "its cost", "its time over ours"
    yield "`--help`", measure(DRIFT_TASKS, "--help", repeat=5), "", "", ""
    for command, code in (
        ("detect", peers.PM4PY_DETECT),
        ("mine", peers.PM4PY_MINE),
        ("audit", peers.PM4PY_AUDIT),
    ):
        ours = (
            bench.audit(log, repeat=5)[0]
            if command == "audit"
            else measure(DRIFT_TASKS, command, log, repeat=5)
        )
        peer = python(code, log, repeat=3)
        yield f"`{command}`", ours, "pm4py", peer, ratio(peer, ours)
    if bench.other:
        other, _ = bench.audit(log, repeat=5, program=bench.other)
        yield "`audit`", ours, "the other version", other, ratio(other, ours)


def growth(bench):
    """Growth with the log"""
    yield "events", "workers", "audit", "partition / detect / mine", "time over the first row's"
    first = None
    for n_events, workers in (
        (bench.large, None),
        (5 * bench.large, None),
        (5 * bench.large, 2),
        (5 * bench.large, 1),
    ):
        options = ["--workers", workers, "--memory-limit", "2GB"] if workers else []
        measured, run = bench.audit(bench.log(n_events), *options, repeat=1 if workers else 3)
        first = first or measured
        yield f"{n_events:,}", workers or "threads", measured, stages(run), ratio(measured, first)


def streams(bench):
    """Many small streams"""
    yield "streams", "cases a stream", "audit", "partition / detect / mine", "the other version"
    for n_streams, n_cases in ((10_000, 1), (10_000, 20), (100_000, 20), (1000, 180)):
        log = streams_file(bench.folder, n_streams // bench.shrink, n_cases)
        measured, run = bench.audit(log, "--by", "tenant", repeat=1 if n_streams == 100_000 else 2)
        other = (
            bench.other
            and n_streams < 100_000
            and bench.audit(log, "--by", "tenant", repeat=2, program=bench.other)[0]
        )
        yield f"{run['n_streams']:,}", n_cases, measured, stages(run), other or ""


def shapes(bench):
    """Audits of each shape of log"""
    yield "shape", "rows", f"{bench.large:,} events", "partition / detect / mine", "cost an event"
    first = None
    for shape in SHAPES:
        options = ["--by", split_by(shape)] if split_by(shape) else []
        for shuffled in (True, False) if first is None else (True,):
            large, run = bench.audit(bench.log(bench.large, shape, shuffled=shuffled), *options)
            cost = large.seconds / run["n_events"]
            first = first or cost
            yield (shape, "shuffled" if shuffled else "sorted", large, stages(run), f"{cost / first:.1f}")


def formats(bench):
    """Audits from each kind of source"""
    sizes = (SMALL, bench.large // 4)
    yield "source", *(f"{n_events:,} events" for n_events in sizes)
    for suffix in ("parquet", "csv", "xes"):
        yield suffix, *(bench.audit(bench.log(n_events, suffix=suffix))[0] for n_events in sizes)
    with postgres_server() as url:
        tables = [copy_to_postgres(bench.log(n_events, suffix="csv"), url) for n_events in sizes]
        yield "PostgreSQL", *(bench.audit(url, "--table", table)[0] for table in tables)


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
        for n_events in (SMALL, bench.large // 4):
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

"""How fast logs are read: XES against pm4py, each format against its bare parser, and the gate's share.

Run as `python -m benchmarks.reading DATA`, with the folder of the public logs. Times are CPU seconds.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pm4py
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import drift_tasks as dt
from benchmarks.mining_speed import cpu_seconds
from benchmarks.speed.measure import python
from drift_tasks.settings import ReadSettings
from drift_tasks.simulation import SimulationSettings, simulate, write
from drift_tasks.sources import Profile, gate, open_source

SETTINGS = ReadSettings()
STREAM = """
import sys
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Profile, open_source
(piece,) = open_source(sys.argv[1], ReadSettings()).pieces
print(sum(map(len, piece.read(Profile()))))
"""


def validate(path):
    source, profile = open_source(path, SETTINGS), Profile()
    for piece in source.pieces:
        for _ in piece.read(profile):
            pass
    return profile, source


def xes_against_pm4py(data):
    warnings.simplefilter("ignore")
    for name in ("SEPSIS", "Helpdesk", "BPI_Challenge_2012"):
        path = str(data / "real" / f"{name}.xes.gz")
        ours = cpu_seconds(lambda path=path: dt.read_log(path))
        theirs = cpu_seconds(lambda path=path: pm4py.read_xes(path, show_progress_bar=False), repeat=2)
        print(f"{name}: read_log {ours:.2f} s, pm4py {theirs:.2f} s, {theirs / ours:.1f} times as fast")


def xes_memory(folder):
    path = folder / "large.xes"
    write(path, SimulationSettings(cases=1000))
    write(path, SimulationSettings(cases=1000 * 10**9 // path.stat().st_size))
    streamed = python(STREAM, path)
    held = python("import sys, drift_tasks as dt; dt.read_log(sys.argv[1])", path)
    print(f"XES of {path.stat().st_size / 1e9:.2f} GB and {int(streamed.output):,} events")
    print(f"  the reader peaks at {streamed.client_mb} MB, and read_log at {held.client_mb} MB")
    path.unlink()


def gate_share(folder, n_events):
    table = simulate(SimulationSettings(cases=int(n_events / 10.7))).to_arrow()
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    parquet, csv = folder / "log.parquet", folder / "log.csv"
    pq.write_table(table, parquet)
    pa.csv.write_csv(table, csv)
    print(f"{len(table):,} shuffled events")
    del table

    def read_bare():
        for _ in pq.ParquetFile(parquet, read_dictionary=["activity"]).iter_batches(
            1 << 20, use_threads=False
        ):
            pass

    def parse_bare():
        for _ in pa.csv.open_csv(csv, pa.csv.ReadOptions(use_threads=False)):
            pass

    print(
        f"CSV: {cpu_seconds(lambda: validate(csv), 1):.2f} s, Arrow alone {cpu_seconds(parse_bare, 1):.2f} s"
    )
    bare, validated = cpu_seconds(read_bare), cpu_seconds(lambda: validate(parquet))
    print(f"Parquet: {validated:.2f} s, Arrow alone {bare:.2f} s")
    gate.preload()
    profile, source = validate(parquet)
    judged = cpu_seconds(lambda: gate.judge(profile, source, SETTINGS, 0, 0), repeat=1)
    before = sum(os.times()[:4])
    dt.audit(parquet, folder / "out", workers=1)
    audit = sum(os.times()[:4]) - before
    added = validated - bare + judged
    print(f"The gate: {added:.2f} s of an audit's {audit:.1f} s, or {added / (audit - added):.1%} more")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--only", choices=["xes", "memory", "gate"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "xes"):
            xes_against_pm4py(options.data)
        if options.only in (None, "memory"):
            xes_memory(Path(folder))
        if options.only in (None, "gate"):
            gate_share(Path(folder), options.events)


if __name__ == "__main__":
    main()

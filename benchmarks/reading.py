"""How fast logs are read: XES against pm4py, each format against its bare parser, and text on all cores.

Run as `python -m benchmarks.reading DATA`, with the folder of the public logs. Times are CPU seconds.
"""

import argparse
import os
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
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
from drift_tasks.sources import Profile, open_source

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


def against_arrow(folder, n_events):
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


def text_lines(n_lines):
    """By format: its options, and lines with as many distinct values as real ones have."""
    clocks = [f"{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}" for n in range(86_400)]
    rows = [(n, clocks[n * len(clocks) // n_lines], f"10.{n % 251}.{n % 241}.7") for n in range(n_lines)]
    yield "csv", ("case,activity,time\n", *(f"{ip},step {n % 20},2024-03-05 {at}\n" for n, at, ip in rows))
    yield (
        "jsonl",
        (
            f'{{"case": "{ip}", "activity": "step {n % 20}", "time": "2024-03-05 {at}"}}\n'
            for n, at, ip in rows
        ),
    )
    yield (
        "syslog",
        (
            f"Mar  5 {at} web sshd[{n}]: Failed password for u{n % 99} from {ip} port {n % 9999} ssh2\n"
            for n, at, ip in rows
        ),
    )
    yield (
        "access",
        (
            f'{ip} - - [05/Mar/2024:{at} +0000] "GET /cart/{n}?a=1 HTTP/1.1" 200 512 "-" "Mozilla/5.0"\n'
            for n, at, ip in rows
        ),
    )


def text_files(folder, n_lines):
    """On the clock: one thread against one for each core."""

    def read(path, settings, n_threads):
        started, source = time.perf_counter(), open_source(path, settings)
        with ThreadPoolExecutor(n_threads) as threads:
            list(threads.map(lambda piece: sum(map(len, piece.read(Profile()))), source.pieces))
        return time.perf_counter() - started

    for name, lines in text_lines(n_lines):
        path, settings = folder / "log", ReadSettings.parse(format=name)
        with path.open("w") as file:
            file.writelines(lines)
        shared, alone = (min(read(path, settings, n) for _ in range(2)) for n in (os.cpu_count(), 1))
        n_pieces = len(open_source(path, settings).pieces)
        print(
            f"{name}: {n_lines / alone:,.0f} lines/s on one thread; {n_pieces} pieces, {alone / shared:.1f} "
            "times as fast on all"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--only", choices=["xes", "memory", "arrow", "text"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "xes"):
            xes_against_pm4py(options.data)
        if options.only in (None, "memory"):
            xes_memory(Path(folder))
        if options.only in (None, "arrow"):
            against_arrow(Path(folder), options.events)
        if options.only in (None, "text"):
            text_files(Path(folder), options.events // 5)


if __name__ == "__main__":
    main()

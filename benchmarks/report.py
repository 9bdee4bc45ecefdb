"""What a report costs to draw, how large it is, and how soon Chromium shows its first chart.

python -m benchmarks.report [OUT ...]

Each OUT is a folder of results. Without any, logs of 1 and of 1,000 streams are simulated and audited.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from playwright.sync_api import Browser, sync_playwright

import drift_tasks as dt
from drift_tasks.simulation import SimulationSettings, simulate

_SIZES = [(1, 6000, 3), (1000, 800_000, 3)]
"""Streams, cases and drifts."""
_REPEATS = 3
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
]
_TIMES = """() => {
  const [paint] = performance.getEntriesByName("first-contentful-paint");
  return paint && [paint.startTime, performance.getEntriesByType("navigation")[0].loadEventStart];
}"""
_DRAW = """
import pathlib, sys, time
from drift_tasks.store import open_run
tables = open_run(sys.argv[1]).tables()
began = time.process_time()
from drift_tasks.report import render
page = render(tables)
print(time.process_time() - began)
pathlib.Path(sys.argv[2]).write_text(page, "utf-8")
"""


def simulated_run(n_streams: int, n_cases: int, n_drifts: int, out: Path) -> Path:
    """One noisy loan log, dealt out to the streams so that each has all its drifts."""
    events = simulate(SimulationSettings(cases=n_cases, drifts=n_drifts, noise=0.1)).to_arrow()
    branches = np.asarray(events["case_id"].cast(pa.int64())) % n_streams
    dt.audit(events.append_column("branch", pa.array(branches)), out, by="branch" if n_streams > 1 else None)
    return out


def seconds_to_draw(out: Path, page: Path) -> float:
    """CPU time in a fresh process, imports included."""
    return float(subprocess.check_output([sys.executable, "-c", _DRAW, out, page]))


def seconds_to_open(browser: Browser, page: Path) -> tuple[float, float]:
    """Until the text is painted, and until the page has loaded, by which time its first chart is drawn."""
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto(page.as_uri())
        assert tab.locator(".chart .trace").count()
        painted, loaded = tab.wait_for_function(_TIMES).json_value()
        return painted / 1000, loaded / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="*", type=Path)
    given = parser.parse_args().out
    with TemporaryDirectory() as scratch:
        folders = given or [simulated_run(*size, Path(scratch, str(size[0]))) for size in _SIZES]
        page = Path(scratch, "report.html")
        print("| streams | events | drifts | CPU to draw | size | text shown | chart shown |")
        print("| --- " * 7 + "|")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
            for out in folders:
                run = dt.open_run(out)
                drawing = median(seconds_to_draw(out, page) for _ in range(_REPEATS))
                text, chart = np.median([seconds_to_open(browser, page) for _ in range(_REPEATS)], axis=0)
                print(
                    f"| {len(run.table('streams')):,} | {run.n_events:,} | {run.n_drifts:,} "
                    f"| {drawing:.2f} s | {page.stat().st_size / 1e6:.1f} MB | {text:.1f} s | {chart:.1f} s |"
                )


if __name__ == "__main__":
    main()

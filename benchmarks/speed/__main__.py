"""Times every feature through Python, the command line and the operators, beside its peer.

python -m benchmarks.speed FOLDER [--only SECTION ...] [--sepsis FILE]
"""

import argparse
from pathlib import Path

from benchmarks.speed import sections

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("folder", type=Path, help="where the generated logs are kept between runs; about 6 GB")
parser.add_argument("--only", nargs="+", choices=sections.ALL, default=sections.ALL)
parser.add_argument("--sepsis", type=Path, help="the Sepsis log as XES, for `small`; else a simulated log")
arguments = parser.parse_args()
arguments.folder.mkdir(parents=True, exist_ok=True)

bench = sections.Bench(arguments.folder.resolve(), arguments.sepsis)
bench.warm_up()
for name in arguments.only:
    section = sections.ALL[name]
    print(f"\n## {section.__doc__}\n")
    for index, row in enumerate(section(bench)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if index == 0:
            print("| --- " * len(row) + "|")

"""Times every feature through Python, the command line and the operators, beside its peer.

python -m benchmarks.speed FOLDER [--only SECTION ...] [--sepsis FILE] [--other PROGRAM] [--shrink N]
"""

import argparse
from pathlib import Path

from benchmarks.speed import nights, sections, staging
from benchmarks.speed.bench import Bench

SECTIONS = {
    section.__name__: section
    for section in (
        *(sections.against_peers, sections.small, sections.growth, nights.nights, sections.streams),
        *(sections.shapes, sections.formats, staging.object_store, sections.interfaces),
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("folder", type=Path, help="where the generated logs are kept between runs; about 6 GB")
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
parser.add_argument("--sepsis", type=Path, help="the Sepsis log as XES, for `small`; else a simulated log")
parser.add_argument("--other", type=Path, help="another version's drift-tasks, for `small` and `streams`")
parser.add_argument("--shrink", type=int, default=1, help="divide the large logs' sizes by this, for a trial")
arguments = parser.parse_args()
arguments.folder.mkdir(parents=True, exist_ok=True)

bench = Bench(arguments.folder.resolve(), arguments.sepsis, arguments.other, arguments.shrink)
bench.warm_up()
for name in arguments.only:
    section = SECTIONS[name]
    print(f"\n## {section.__doc__}\n")
    for index, row in enumerate(section(bench)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if index == 0:
            print("| --- " * len(row) + "|")

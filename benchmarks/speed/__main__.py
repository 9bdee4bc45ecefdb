"""Times every feature through Python, the command line and the operators, beside its peer.

python -m benchmarks.speed FOLDER [--only SECTION ...] [--sepsis FILE] [--other PROGRAM]
    [--shrink N] [--update PAGE]
"""

import argparse
import re
from pathlib import Path

from benchmarks.speed import nights, perspectives, sections, staging
from benchmarks.speed.bench import Bench

SECTIONS = {
    section.__name__: section
    for section in (
        *(sections.against_peers, sections.small, sections.growth, nights.nights, nights.replay),
        perspectives.perspectives,
        *(sections.streams, sections.shapes, sections.formats, staging.object_store, sections.interfaces),
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("folder", type=Path, help="where the generated logs are kept between runs; about 6 GB")
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
parser.add_argument("--sepsis", type=Path, help="the Sepsis log as XES, for `small`; else a simulated log")
parser.add_argument("--other", type=Path, help="another version's drift-tasks, for `small` and `streams`")
parser.add_argument("--shrink", type=int, default=1, help="divide the large logs' sizes by this, for a trial")
parser.add_argument("--update", type=Path, help="a page whose tables, under the same headings, to replace")
arguments = parser.parse_args()
arguments.folder.mkdir(parents=True, exist_ok=True)

bench = Bench(arguments.folder.resolve(), arguments.sepsis, arguments.other, arguments.shrink)
bench.warm_up()
for name in arguments.only:
    section = SECTIONS[name]
    print(f"\n## {section.__doc__}\n")
    lines = []
    for row in section(bench):
        added = [f"| {' | '.join(map(str, row))} |"] + ([] if lines else ["| --- " * len(row) + "|"])
        print(*added, sep="\n", flush=True)
        lines += added
    if page := arguments.update:
        before, heading, after = page.read_text().partition(f"## {section.__doc__}\n\n")
        assert heading, f"{page} has no heading {section.__doc__!r}."
        page.write_text(before + heading + "\n".join(lines) + "\n\n" + re.sub(r"\A(\|.*\n)+\n", "", after))

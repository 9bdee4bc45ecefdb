"""One large text file in several pieces gives what it gives in one."""

import csv
import io
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.settings import ReadSettings
from drift_tasks.sources import delimited, jsonlines, open_source, stretches
from tests.sources.helpers import read_events, write


def table(seed, notes):
    choose, text = random.Random(seed), io.StringIO()
    rows = [[choose.choice(notes), number // 3, choose.choice("abc")] for number in range(600)]
    csv.writer(text).writerows([["Title"], ["note", "case", "activity"], *rows, ["broken"]])
    return text.getvalue()


def syslog():
    days = ["Dec 30", "Dec 31", "Jan  1", "Jan  2"]
    return (
        "".join(f"{days[n // 100]} 10:00:{n % 60:02} web job[{n}]: step {n}\n" for n in range(400))
        + "broken\n"
    )


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("plain.csv", table(0, ["x"]), {}),
        *((f"{seed}.csv", table(seed, ["x", "a\nb,1,c\nd", '"\n', ",1,a\n"]), {}) for seed in range(5)),
        ("log.jsonl", "".join(f'{{"case": {n // 3}, "activity": "a"}}\n' for n in range(400)) + "{\n", {}),
        ("syslog", syslog(), {"format": "syslog"}),
        ("conn.log", "#fields\tcase\tactivity\n" + "1\ta\n2\tb\n" * 600 + "3\n", {"format": "zeek"}),
    ],
    ids=lambda value: str(value)[:9],
)
def test_stretches_give_the_same_events_and_places(tmp_path, monkeypatch, name, text, options):
    path = write(tmp_path, name, text)
    whole = read_events(path, tolerance=0.1, **options)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 997)
    monkeypatch.setattr(delimited, "_PROOF_BYTES", 200)
    assert len(open_source(path, ReadSettings.parse(**options)).pieces) > 3
    assert read_events(path, tolerance=0.1, **options) == whole
    assert whole[1].n_rejected == 1


VALUES = st.sampled_from(["a", " b ", "2024-01-01", 7, 2**70, 1.50, True, None, [1], {"x": "c"}, "é"])
OBJECTS = st.fixed_dictionaries(
    {"case": st.just(1), "activity": st.just("a")}, optional={"k": VALUES, "l": VALUES}
)
LINES = st.one_of(OBJECTS.map(json.dumps), st.sampled_from(["", "{}{}", "{", "7"]))


@given(st.lists(st.tuples(LINES, st.integers(1, 9)), max_size=8))
def test_arrow_reads_json_as_the_standard_library_does(tmp_path_factory, runs):
    first = '{"case": 1, "activity": "a", "k": "z"}\n' * 80
    path = write(
        tmp_path_factory.getbasetemp(), "runs.jsonl", first + "".join(f"{line}\n" * n for line, n in runs)
    )
    options = {"activity": "activity,k", "timestamp": "none", "tolerance": 0.9}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonlines, "_BLOCK_BYTES", 120)
        fast = read_events(path, **options)
        patch.setattr(jsonlines._Layout, "parse", lambda *_: None)
        slow = read_events(path, **options)
    assert fast[0] == slow[0]
    assert (fast[1].n_rows, fast[1].examples) == (slow[1].n_rows, slow[1].examples)

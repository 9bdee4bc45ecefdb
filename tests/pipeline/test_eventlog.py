from collections import Counter
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.log.arrays import reader_of
from drift_tasks.log.eventlog import Span
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of

traces = st.lists(st.lists(st.sampled_from("abcd"), max_size=6).map(tuple), max_size=20)


@given(traces, st.data())
def test_a_slice_holds_its_cases_and_knows_its_place(cases, data):
    start = data.draw(st.integers(0, len(cases)))
    end = data.draw(st.integers(start, len(cases)))
    part = dt.EventLog.from_traces(cases).slice(Span(start, end))
    assert part.traces() == cases[start:end]
    assert part.narrowed(part.used_activities()).traces() == cases[start:end]
    assert part.case_ids.to_pylist() == [str(position) for position in range(start, end)]
    assert (part.first_position, part.n_events) == (start, sum(map(len, cases[start:end])))
    assert len(part.variants) == len(set(cases[start:end]))


def assert_relations_match(cases):
    log = dt.EventLog.from_traces(cases)
    expected = Counter()
    for case in cases:
        codes = [log.activities.index(name) for name in case]
        expected.update({*pairwise([EDGE, *codes, EDGE]), *((code, PRESENT) for code in codes)})
    relations = relations_of(log)
    pairs = zip(*(side.tolist() for side in endpoints(relations.keys)), strict=True)
    assert dict(zip(pairs, relations.count(log.variant_counts).tolist(), strict=True)) == expected
    chosen = relations.keys % 3 == 0
    rows = relations.of_variants
    assert relations.variants_with(chosen).tolist() == [chosen[rows[v]].any() for v in range(len(rows))]


@given(traces)
def test_relations_match_a_plain_count(cases):
    assert_relations_match(cases)


def test_relations_survive_the_growth_of_their_hash_table():
    assert_relations_match([[str(a), str(b), str(a)] for a in range(70) for b in range(70)])


def test_activities_must_be_text():
    with pytest.raises(dt.InputError, match="text"):
        dt.EventLog.from_traces([[1, 2]])


def test_arrows_readers_hold_no_python_memory():
    data = bytes(range(100))
    held = reader_of(data).read_buffer()
    assert held.to_pybytes() == data
    assert held.address != pa.py_buffer(data).address

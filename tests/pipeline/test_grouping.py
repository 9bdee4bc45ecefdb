"""Grouping and ordering against a plain reading of the rules."""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import groupby

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.location import Location
from drift_tasks.log import hashing
from drift_tasks.log.eventlog import Attribute, Ragged, View
from drift_tasks.log.hashing import factorize_texts, hash_texts
from drift_tasks.pipeline.shuffle.case_table import stream_spans
from drift_tasks.pipeline.shuffle.dealing import deal
from drift_tasks.pipeline.shuffle.grouping import Grouping
from drift_tasks.pipeline.shuffle.parcels import Parcel
from drift_tasks.pipeline.shuffle.stream_logs import to_logs
from drift_tasks.settings import ReadSettings

SECOND = 1_000_000

event = st.fixed_dictionaries(
    {
        "case": st.sampled_from(["1", "01", "é", ""]),
        "stream": st.integers(0, 1),
        "activity": st.integers(0, 2),
        "time": st.integers(-3, 9).map(lambda seconds: seconds * SECOND),
        "sequence": st.integers(0, 2),
    }
)
events = st.lists(event, min_size=1, max_size=40)


def as_table(rows, without=()):
    types = {"case": pa.string(), "stream": pa.int32(), "activity": pa.int32()}
    columns = {name: pa.array([row[name] for row in rows], types.get(name, pa.int64())) for name in rows[0]}
    return pa.table(columns | {"row": range(len(rows))}).drop_columns(list(without))


def naive_cases(rows, order, sequenced, gap=None):
    by_case = defaultdict(list)
    for index, row in enumerate(rows):
        by_case[row["stream"], row["case"]].append(row | {"row": index})
    cases = []
    for case in by_case.values():
        case.sort(key=lambda row: (row["time"], row["sequence"] if sequenced else 0))
        cases.append([case[0]])
        for row in case[1:]:
            if gap and row["time"] - cases[-1][-1]["time"] > gap:
                cases.append([])
            cases[-1].append(row)

    def place(case):
        time = {"start": case[0]["time"], "end": case[-1]["time"], "file": 0}[order]
        return case[0]["stream"], time, min(row["row"] for row in (case if order == "file" else case[:1]))

    return sorted(cases, key=place)


def column(cases, name):
    return [[row[name] for row in case] for case in cases]


@given(events, st.sampled_from(["start", "end", "file"]), st.booleans(), st.sampled_from([None, 2]))
def test_cases_their_order_and_their_repeats(rows, order, sequenced, gap):
    settings = ReadSettings(order=order, session_gap=gap and timedelta(seconds=gap))
    grouping = Grouping(settings, source_is_ordered=True, active_since=-SECOND)
    cases, repeats = grouping.cases_of(as_table(rows, () if sequenced else ["sequence"]))

    expected = naive_cases(rows, order, sequenced, gap and gap * SECOND)
    expected = [case for case in expected if case[-1]["time"] >= -SECOND]
    assert cases["trace"].to_pylist() == column(expected, "activity")
    assert cases["event_times"].to_pylist() == column(expected, "time")
    assert [name.partition("@")[0] for name in cases["case_id"].to_pylist()] == [
        c[0]["case"] for c in expected
    ]

    moments = [
        Counter(row["activity"] for row in moment)
        for case in expected
        for _, moment in groupby(case, lambda row: (row["time"], row["sequence"] if sequenced else 0))
    ]
    assert repeats.duplicates.n_events == sum(moment.total() - len(moment) for moment in moments)
    assert repeats.ties.n_events == sum(len(moment) - 1 for moment in moments)


@given(events, st.randoms(use_true_random=False), st.booleans())
def test_row_order_means_nothing_in_an_unordered_source(rows, random, sequenced):
    grouping = Grouping(ReadSettings(), source_is_ordered=False)
    without = () if sequenced else ["sequence"]
    shuffled = random.sample(rows, len(rows))
    assert grouping.cases_of(as_table(rows, without)) == grouping.cases_of(as_table(shuffled, without))


def test_long_cases_are_sorted_like_short_ones():
    random = np.random.default_rng(0)
    rows = [
        {"case": str(case), "stream": 0, "activity": activity, "time": time, "sequence": sequence}
        for case, activity, time, sequence in random.integers(0, [3, 9, 50, 3], (1800, 4)).tolist()
    ]
    cases, _ = Grouping(ReadSettings(), source_is_ordered=True).cases_of(as_table(rows))
    assert cases["trace"].to_pylist() == column(naive_cases(rows, "start", sequenced=True), "activity")


@given(events, st.booleans())
def test_a_newest_first_export_reads_as_the_same_rows_oldest_first(rows, sequenced):
    without = () if sequenced else ["sequence"]
    forward = Grouping(ReadSettings(), True).cases_of(as_table(rows, without))
    backward = Grouping(ReadSettings(), True, is_newest_first=True).cases_of(as_table(rows[::-1], without))
    assert forward[0].drop_columns("tie") == backward[0].drop_columns("tie")
    assert forward[1] == backward[1]


ids = st.lists(st.text("ab", max_size=2) | st.text("ab", min_size=7, max_size=18), min_size=1, max_size=40)


@given(ids, st.integers(2, 4), st.integers(1, 9))
def test_dealing_keeps_each_bucket_in_order(texts, n_buckets, batch_rows):
    rows = np.arange(len(texts))
    table = pa.table({"case": texts, "code": rows.astype(np.int32), "amount": rows / 2})
    chosen = (hash_texts(table["case"]) >> 31) * n_buckets >> 32
    dealt = deal(pa.Table.from_batches(table.to_batches(batch_rows)), n_buckets)
    assert list(map(pa.table, dealt)) == [table.filter(chosen == bucket) for bucket in range(n_buckets)]


def test_empty_buckets_add_little_to_a_parcel(tmp_path):
    events = pa.table({"case": ["one"] * 100_000, "row": np.arange(100_000)})
    parcel = Parcel.write(Location.of(tmp_path / "parcel"), deal(events, 50))
    assert parcel.read() == events
    assert (tmp_path / "parcel").stat().st_size < 1.02 * events.nbytes


@pytest.mark.parametrize("collide", [False, True])
@given(ids)
def test_factorizing_texts_is_exact_whatever_their_hashes(collide, texts):
    with pytest.MonkeyPatch.context() as patch:
        if collide:
            patch.setattr(hashing, "_hash", lambda octets, words, offsets: np.diff(offsets) // 8)
        distinct, codes = factorize_texts(pa.array(texts))
    assert distinct.to_pylist() == list(dict.fromkeys(texts))
    assert distinct.take(codes).to_pylist() == texts


@given(events)
def test_streams_become_the_same_logs_together_as_alone(rows):
    table = as_table(rows)
    table = table.append_column("attribute:a", table["sequence"]).append_column(
        "attribute:b", pa.array(np.arange(len(rows)) / 2)
    )
    cases, _ = Grouping(ReadSettings(order="end"), True, keeps_ranks=True).cases_of(table)

    def facts(cases, sizes):
        for log in to_logs(
            cases, sizes, ("a", "b", "c"), View(), lambda _, name, hashes: Attribute(hashes, (name,))
        ):
            lists = (
                log.variants,
                log.event_times,
                log.event_ranks,
                *(a.values for a in log.attributes.values()),
            )
            arrays = (
                log.case_ids,
                log.case_variants,
                log.start_times,
                log.end_times,
                *(x.to_arrow() for x in lists),
            )
            yield log.activities, log.attribute_names, [(pa.array(x).type, x.tolist()) for x in arrays]

    spans = stream_spans(cases).values()
    alone = [next(facts(cases.slice(span.start, span.size), [span.size])) for span in spans]
    assert list(facts(cases, [span.size for span in spans])) == alone


def test_a_session_is_named_by_its_key_and_first_time():
    rows = [
        {"case": "ann", "stream": 0, "activity": 0, "time": time} for time in (0, SECOND, 99 * SECOND + 5)
    ]
    cases, _ = Grouping(ReadSettings(session_gap="10s"), source_is_ordered=True).cases_of(as_table(rows))
    assert cases["case_id"].to_pylist() == ["ann@1970-01-01T00:00:00Z", "ann@1970-01-01T00:01:39.000005Z"]


@given(st.lists(st.text(max_size=20), max_size=12), st.integers(0, 3))
def test_hashes_match_their_plain_definition(texts, skip):
    def naive(text):
        data = text.encode()
        state = (len(data) + 1) * 0x9E3779B97F4A7C15 % 2**64
        for at in range(0, len(data), 8):
            word = data[min(at, len(data) - 8) :][:8] if len(data) >= 8 else data[::-1]
            state ^= int.from_bytes(word, "little")
            state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
            state ^= state >> 31
        return state >> 1

    assert hash_texts(pa.array(texts, pa.string())[skip:]).tolist() == [naive(text) for text in texts[skip:]]


@given(st.lists(st.lists(st.integers(0, 2), max_size=3), max_size=12))
def test_factorizing_rows_keeps_their_first_appearance(rows):
    distinct, indices = Ragged.from_arrow(pa.array(rows, pa.large_list(pa.int32()))).factorize()
    assert distinct.to_arrow().to_pylist() == [list(row) for row in dict.fromkeys(map(tuple, rows))]
    assert distinct.take(indices).to_arrow().to_pylist() == rows

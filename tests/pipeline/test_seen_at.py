"""Attributes through the shuffle, the window of a lookback, and `seen_at` against real reads."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.log import lexicon
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.attributes import BLANK, RARE
from drift_tasks.log.eventlog import Span
from drift_tasks.pipeline import jobs
from drift_tasks.pipeline.shuffle import buckets
from drift_tasks.pipeline.staged_cases import StagedCases
from drift_tasks.pipeline.staging import Staging
from drift_tasks.settings import StagingSettings

DAY = 86_400_000_000
ORIGIN = 20_000 * DAY
WATCHED = {"attributes": "customer,amount", "resource": "clerk", "start_timestamp": "began"}


def random_events(seed, n=300, n_customers=40):
    """In no order, and with many equal times."""
    random = np.random.default_rng(seed)
    cases = random.integers(0, n // 4, n)
    times = ORIGIN + (cases % 20 + random.integers(0, 8, n)) * DAY

    def with_blanks(values, kind=None):
        return pa.array(values, kind, mask=random.random(n) < 0.1)

    customers = np.where(random.random(n) < 0.3, random.integers(0, 3, n), random.integers(0, n_customers, n))
    return pa.table(
        {
            "case": cases.astype(str),
            "activity": (times // DAY % 30 // 3 + random.integers(0, 2, n)).astype(str),
            "timestamp": pa.array(times, pa.timestamp("us", "UTC")),
            "began": with_blanks(times - random.integers(0, DAY, n), pa.timestamp("us", "UTC")),
            "clerk": with_blanks(np.char.add("é", (times // DAY % 30 // 4).astype(str))),
            "customer": with_blanks(np.char.add("c", customers.astype(str))),
            "amount": with_blanks(random.normal(size=n)),
            "tenant": (cases % 3 > 0).astype(str),
        }
    )


def content(log):
    def rows(values):
        return values and [np.nan_to_num(values[row], nan=-99).tolist() for row in range(len(values))]

    return {
        "names": (log.activities, log.attribute_names, log.resource, log.view),
        "variants": (rows(log.variants), log.case_variants.tolist(), log.case_ids.to_pylist()),
        "times": (log.start_times.tolist(), log.end_times.tolist(), rows(log.event_times)),
        "begins": rows(log.event_begins),
        "values": {name: rows(attribute.values) for name, attribute in log.attributes.items()},
    }


@pytest.fixture
def few_names(monkeypatch):
    monkeypatch.setattr(lexicon, "MAX_NAMES", 12)
    monkeypatch.setattr(lexicon, "RAREST_NAMED", 64)


@pytest.mark.parametrize("timestamp", ["timestamp", "none"])
def test_each_event_keeps_its_values(timestamp):
    events = random_events(0)
    options = WATCHED if timestamp != "none" else WATCHED | {"start_timestamp": None}
    log = dt.read_log(events, timestamp=timestamp, **options)
    clerks, amounts = log.attributes["clerk"], log.attributes["amount"]
    assert (log.resource, amounts.names, clerks.names) == ("clerk", None, tuple(sorted(clerks.names)))
    for position, case in enumerate(log.case_ids.to_pylist()):
        rows = [row for row in events.to_pylist() if row["case"] == case]
        if log.has_times:
            rows.sort(key=lambda row: row["timestamp"])
            begins = [row["began"] or row["timestamp"] for row in rows]
            assert list(map(to_datetime, log.event_begins[position])) == begins
        assert [None if code == BLANK else clerks.names[code] for code in clerks.values[position]] == [
            row["clerk"] for row in rows
        ]
        assert [None if np.isnan(x) else x for x in amounts.values[position]] == [r["amount"] for r in rows]


def test_only_the_commonest_values_keep_their_names(few_names):
    events = random_events(0, 2000, 5000)
    customers = dt.read_log(events, attributes="customer").attributes["customer"]
    counts = Counter(events["customer"].to_pylist())
    assert customers.names == ("c0", "c1", "c2")
    named = {code: counts[name] for code, name in enumerate(customers.names)} | {BLANK: counts[None]}
    assert Counter(customers.values.values.tolist()) == named | {RARE: len(events) - sum(named.values())}


@pytest.mark.parametrize("n_customers", [8, 25, 5000])
@pytest.mark.parametrize("partitions", [1, 5])
def test_staged_streams_equal_those_in_memory(few_names, monkeypatch, partitions, n_customers):
    monkeypatch.setattr(buckets, "_BUCKET_EVENTS", 1000)
    events, options = random_events(1, 4000, n_customers), WATCHED | {"lookback": "15d"}
    logs = dt.read_logs(events, "tenant", **options)
    with jobs.staged(events, StagingSettings(by="tenant", partitions=partitions, **options)) as (folder, _):
        staged = Staging(folder)
        for name, log in logs.items():
            cases = StagedCases(staged.partitions, staged.streams[name])
            assert (cases.attribute_names, cases.resource) == (log.attribute_names, "clerk")
            for span in (Span(0, len(log)), Span(7, 90)):
                assert content(cases.slice(span)) == content(log.slice(span))


def test_the_manifest_names_the_columns_left_unread():
    with jobs.staged(random_events(0), StagingSettings(attributes="clerk")) as (folder, _):
        assert Staging(folder).manifest.unread_columns == ("customer", "amount", "tenant")


def test_a_lookback_takes_in_whole_cases_that_were_active():
    days = {"over": [0, 4], "active": [0, 5, 11], "dormant": [1, 12], "new": [9], "unborn": [11]}
    rows = [
        {"case": case, "activity": "a", "timestamp": to_datetime(ORIGIN + day * DAY)}
        for case in days
        for day in days[case]
    ]
    log = dt.read_log(pa.Table.from_pylist(rows), as_of=to_datetime(ORIGIN + 10 * DAY), lookback="5d")
    assert (log.case_ids.to_pylist(), log.traces()) == (["active", "new"], [("a", "a"), ("a",)])
    assert log.view.since == ORIGIN + 5 * DAY


@pytest.mark.parametrize("options", [{}, {"order": "end"}, {"order": "file"}, {"session_gap": "2d"}], ids=str)
@pytest.mark.parametrize("n_customers", [10, 200])
def test_seen_at_equals_a_read(few_names, options, n_customers):
    events = random_events(2, n_customers=n_customers)
    whole = dt.read_log(events, **WATCHED, **options)
    for day, lookback in ((2, None), (9, 1), (14.5, 6), (22, 10), (40, None)):
        as_of = ORIGIN + int(day * DAY)
        since = lookback and as_of - lookback * DAY
        window = {"as_of": to_datetime(as_of), "lookback": lookback and timedelta(lookback)}
        expected = content(dt.read_log(events, **WATCHED, **options, **window))
        assert content(whole.seen_at(as_of, since)) == expected
        assert content(whole.seen_at(as_of + 3 * DAY).seen_at(as_of, since)) == expected
    assert not len(whole.seen_at(ORIGIN - 1))


@settings(max_examples=50)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "é", "", None]), max_size=8), max_size=4), st.booleans())
def test_every_hash_finds_its_text(columns, as_dictionary):
    hasher = lexicon.TextHasher(np.full(2, BLANK))
    arrays = [pa.array(column, pa.string()) for column in columns]
    hashes = [hasher(array.dictionary_encode() if as_dictionary else array) for array in arrays]
    texts = lexicon.Wordings(hasher.collected()).of(lexicon.hashes_of_names(["a", "b", "é", ""]))
    assert [[texts.get(value) for value in column.tolist()] for column in hashes] == columns


@settings(max_examples=50)
@given(st.lists(st.integers(-1, 200)), st.lists(st.integers(0, 200), unique=True))
def test_codes_match_a_plain_search(hashes, known):
    expected = [BLANK if x == BLANK else known.index(x) if x in known else RARE for x in hashes]
    assert lexicon.codes_among(np.array(hashes, np.int64), np.array(known, np.int64)).tolist() == expected

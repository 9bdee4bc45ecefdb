"""A stream gets the same results in a batch as alone."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.detection.pending import pending_since_each
from drift_tasks.detection.silence import silent_after_each
from drift_tasks.explanation.maps import common_relations, relations_of_members
from drift_tasks.log.arrays import DAY, HOUR, offsets_of
from drift_tasks.log.batch import StreamBatch
from drift_tasks.log.eventlog import EventLog, Ragged, Span
from drift_tasks.mining import bolt2, mine
from drift_tasks.mining.cohort import Cohort
from drift_tasks.pipeline import streams
from tests.mining import naive
from tests.pipeline import naive_feed
from tests.pipeline.logs import results
from tests.pipeline.test_feeds import orders

members = st.lists(naive.logs, min_size=1, max_size=5)
seeds = st.integers(0, 1000)


def together(members, seed):
    """The batch, each member as a log of its own, and the time from which its cases are pending."""
    rng, log = np.random.default_rng(seed), EventLog.from_traces(t for traces in members for t in traces)
    offsets = offsets_of(log.variants.lengths[log.case_variants])
    times = Ragged(np.cumsum(rng.integers(HOUR, size=offsets[-1])), offsets)
    log = replace(log, start_times=rng.integers(4, size=len(log)), event_times=times)
    batch = StreamBatch.of(log, list(map(len, members)))
    alone = [log.slice(Span(*batch.bounds[i : i + 2])) for i in range(len(batch))]
    return batch, alone, rng.integers(5, size=len(batch)).tolist()


@pytest.mark.parametrize("pairs_at_once", [20, 2**17])
@given(members, seeds, st.sampled_from(["0.01", "0.5", "1"]), st.sampled_from([None, 2]))
def test_each_member_gets_its_own_rules(pairs_at_once, members, seed, support, most_paired):
    batch, alone, since = together(members, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bolt2, "_PAIRS_AT_ONCE", pairs_at_once)
        rules, owners = bolt2.mine_members(Cohort.of_batch(batch, since), float(support), most_paired)
    assert (np.diff(owners) >= 0).all()
    for member, log in enumerate(alone):
        own = rules[owners == member]
        assert own == mine(log, float(support), None, since[member], most_paired)
        finished = [
            t for t, start in zip(members[member], log.start_times, strict=True) if start < since[member]
        ]
        if most_paired is None:
            assert set(map(naive.bare, own)) == naive.bolt2(finished, Fraction(support))


@given(members, seeds)
def test_each_member_gets_its_own_relations(members, seed):
    batch, alone, since = together(members, seed)
    rows, owners = relations_of_members(batch, since)
    assert (np.diff(owners) >= 0).all()
    for member, log in enumerate(alone):
        expected = common_relations(log, Span(0, len(log)), since[member])
        assert rows.filter(owners == member).to_pydict() == expected


def random_times(rng):
    """Of a stream of any size and pace, perhaps before 1970, perhaps cut off while cases were running."""
    n_cases, days = rng.choice([1, 6, 49, 50, 300]), rng.choice([0.01, 3, 30, 500])
    starts = (rng.uniform(0, days, n_cases) + rng.choice([-200, 20_000])) * DAY
    ends = starts + rng.lognormal(0, rng.choice([0, 2]), n_cases) * days * DAY * rng.choice([0, 0.01, 0.2])
    ends = np.minimum(ends, starts.max() + rng.choice([0, 50 * DAY]))
    return np.array([starts, ends], np.int64)


@given(seeds)
def test_each_member_gets_its_own_timing(seed):
    rng = np.random.default_rng(seed)
    times = [random_times(rng) for _ in range(rng.integers(1, 6))]
    starts, ends = np.hstack(times)
    log = replace(EventLog.from_traces(["A"] * len(starts)), start_times=starts, end_times=ends)
    batch, since = StreamBatch.of(log, [own.shape[1] for own in times]), int(rng.choice([-500, 20_002]) * DAY)
    plain = [own.tolist() for own in times]
    assert pending_since_each(batch, None, None).tolist() == [naive_feed.pending_since(*own) for own in plain]
    assert silent_after_each(batch, since) == [naive_feed.silent_after(*own, since) for own in plain]


def test_an_audit_does_not_depend_on_its_batches(tmp_path, monkeypatch):
    few, changed = orders(90), orders(300, seed=1, steps=("create", "close"))
    tenants = {
        "a plain": few,
        "b doubled": pd.concat([few, few]),
        "c single": orders(1),
        "d reused": few.assign(case=few.case % 30),
        "e drifted": pd.concat(
            [
                orders(300),
                changed.assign(case=-1 - changed.case, timestamp=changed.timestamp + pd.Timedelta(days=40)),
            ]
        ),
        "f other": orders(20, steps=("create", "x", "y")),
        "g slow": orders(60, wait_hours=200),
    }
    events = pd.concat(
        own.assign(tenant=name, case=name + own.case.astype(str)) for name, own in tenants.items()
    )
    batched = results(dt.audit(events, tmp_path / "batched", by="tenant"))
    monkeypatch.setattr(streams, "MOST_BATCHED", 1)
    assert results(dt.audit(events, tmp_path / "alone", by="tenant")) == batched
    assert [(row["stream"], row["fault"]) for row in batched["faults"]] == [
        ("b doubled", "duplicates"),
        ("d reused", "reused_ids"),
    ]
    assert {row["stream"] for row in batched["rules"] if row["regime"]} == {"e drifted"}

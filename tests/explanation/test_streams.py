"""Which cases an explanation compares."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from benchmarks.multiscale_logs import of_choices, timed
from drift_tasks.explanation.maps import MAX_MAP_ROWS, common_relations
from drift_tasks.log.eventlog import EventLog, Span, View
from tests.explanation.logs import HOUR, draw, explained, hourly, lines, stepwise


@pytest.mark.parametrize("method", ["multiscale", "c2d2", "crier", "r-crier"])
def test_every_method_explains_its_drifts(method):
    log = EventLog.from_traces(draw(["ABD", "ACD"], 400) + draw(["ABXD", "ACXD"], 400))
    (drift,) = dt.detect(log, method, **({} if method == "multiscale" else {"window": 50}))
    assert lines(drift) == [("appeared", "X", None)]


def test_each_drift_is_judged_by_the_regimes_next_to_it():
    log = hourly(["AB"] * 100 + draw(["AB", "AXB"], 50) + ["AXB"] * 100 + ["AXBY"] * 100)
    gradual, sudden = explained(log, (100, 150), 250)
    assert [(c.a, c.share_before, c.share_after) for c in (gradual.changes[0], sudden.changes[0])] == [
        ("X", 0, 1),
        ("Y", 0, 1),
    ]
    assert (gradual.shape, sudden.shape, gradual.start_case_id) == ("gradual", "sudden", "100")
    assert gradual.start_time == datetime(1970, 1, 5, 4, tzinfo=UTC)
    assert gradual.end_time == datetime(1970, 1, 7, 6, tzinfo=UTC)
    assert explained(replace(log, view=View("end")), 250)[0].start_time == datetime(
        1970, 1, 11, 10, 3, tzinfo=UTC
    )


@pytest.mark.parametrize("drifts", [[(100, 200)], [(100, 150), (150, 180)], [(0, 100)]])
def test_a_gradual_drift_stands_in_for_a_regime_without_cases(drifts):
    found = explained(hourly(["AB"] * 100 + ["AXB"] * 100), *drifts)
    assert lines(found[0]) == [("appeared", "X", None)]


def test_an_episode_is_compared_with_its_regime_and_kept_out_of_the_drift():
    log = EventLog.from_traces(["AB"] * 100 + ["AEB"] * 40 + ["AB"] * 100 + ["AXB"] * 200)
    found = explained(log, 240, episodes=[(100, 140)])
    assert lines(found[0]) == [("appeared", "X", None)]
    (episode,) = found.episodes
    assert (
        episode.summary == "For 40 cases only: “E” appeared between “A” and “B” (from 0% to 100% of cases)."
    )
    assert (episode.start_case_id, episode.changes[0].example_case_ids) == ("100", ("100", "101", "102"))


@pytest.mark.parametrize("new", ["ABCD", "AXBCD"])
def test_running_cases_show_what_is_new_and_never_what_they_have_yet_to_do(new):
    log = stepwise(["ABCD"] * 900 + [new] * 300, gap=80 * HOUR).seen_at(1200 * HOUR, None)
    (drift,) = explained(log, 900)
    assert drift.summary.startswith("“X” appeared" if "X" in new else "No activity")


@pytest.mark.parametrize("one_in", [200, 5000])
def test_a_rare_path_in_huge_regimes_is_named(one_in):
    small = EventLog.from_traces(["ABD", "ACD", "AXD"])
    variants = [0, 1] * 150_000 + ([2, 1] + [0, 1] * (one_in // 2 - 1)) * (300_000 // one_in)
    log = small.take(np.array(variants))
    (drift,) = explained(log, 300_000)
    assert lines(drift) == [("appeared", "X", None)]
    assert drift.affected_share == pytest.approx(1 / one_in, rel=0.02)


def test_a_drift_on_a_saturday_is_not_blamed_on_the_weekend():
    rng, days = np.random.default_rng(0), np.arange(140_000) / 4000
    leans = rng.random(len(days)) < np.where(days % 7 >= 5, 0.7, 0.3)
    choices = leans + 2 * ((days >= 19) & (rng.random(len(days)) < 0.05))
    log = timed(of_choices(["abde", "acde", "abdxe", "acdxe"], choices), 24 * HOUR // 4000, 10**6)
    (drift,) = dt.detect(log)
    assert lines(drift) == [("appeared", "x", None)]


class _InPieces(EventLog):
    def split(self, span):
        return [Span(*piece) for piece in pairwise([*range(span.start, span.end, 3), span.end])]


@given(st.lists(st.text("ABC", max_size=5), min_size=1, max_size=20), st.integers(0, 20))
def test_common_relations_agree_with_counting_by_hand(traces, n_finished):
    log, finished = hourly(traces), traces[1:n_finished]
    counts = Counter(("activity", a, None) for trace in finished for a in set(trace))
    counts.update(("relation", *step) for trace in finished for step in set(pairwise([None, *trace, None])))
    for cases in (log, _InPieces(**vars(replace(log)))):
        found = common_relations(cases, Span(1, len(log)), n_finished * HOUR)
        shares = {row[:3]: row[3] for row in zip(*found.values(), strict=True)}
        assert shares == {key: n / len(finished) for key, n in counts.items()}


def test_common_relations_are_bounded_and_keep_the_most_common():
    log = EventLog.from_traces([[f"a{i}" for i in range(500)], ["z"], ["z"]])
    found = common_relations(log, Span(0, 3))
    assert Counter(found["subject"]) == MAX_MAP_ROWS
    assert found["a"][0] == "z"


@pytest.mark.parametrize("n", [10, 90_000])
def test_a_relation_has_its_median_wait_and_a_case_edge_has_none(n):
    log = stepwise(["abc", "abb"] * (n // 2), HOUR // 4)
    log.event_times.values[2::6] += HOUR
    found = common_relations(log, Span(0, n))
    waits = {
        (a, b): wait for a, b, wait in zip(found["a"], found["b"], found["wait_seconds"], strict=True) if wait
    }
    assert waits == {("a", "b"): 900, ("b", "b"): 900, ("b", "c"): 4500}

"""Which lines an explanation has, and in what order."""

from itertools import pairwise, permutations, product
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.mining import Rule
from drift_tasks.simulation import simulate
from drift_tasks.simulation.parameters import Simple, SimulationSettings
from tests.explanation.logs import between, draw, explained, lines, rules

PLAIN = ["ABCDEFGH"]


@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["ABCXDEFGH"], [("appeared", "X", None)]),
        (["ABCXDEFGH", "ABCDEFGH"], [("appeared", "X", None)]),
        (["ABDEFGH"], [("vanished", "C", None)]),
        (["ABXDEFGH"], [("vanished", "C", None), ("appeared", "X", None)]),
        (["ABCDEFGH", "ABDEFGH"], [("fell", "C", None), ("appeared", "B", "D")]),
        (["ABCDEFGH", "ABCDCDEFGH"], [("appeared", "D", "C")]),
        (["ABDCEFGH"], [("appeared", "D", "C"), ("vanished", "C", "D")]),
        (["ABXCDEFYGH"], [("appeared", "X", None), ("appeared", "Y", None)]),
    ],
)
def test_a_change_gets_its_own_lines_and_no_others(new, expected, noise):
    drift = between(PLAIN, new, noise=noise)
    assert set(lines(drift)) == set(expected)
    assert drift.kind == "structure"
    assert [change.rank for change in drift.changes] == list(range(1, len(drift.changes) + 1))


@pytest.mark.parametrize("new", ["ACDEFBGH", "ABCDEFBGH"])
def test_a_moved_or_copied_activity_is_blamed_and_not_its_neighbours(new):
    for drift in (between(PLAIN, [new]), between([new], PLAIN)):
        assert all("B" in line for line in lines(drift))


def test_a_skipped_activity_comes_before_its_bypass():
    assert lines(between(["ABCD", "AEF"], ["ABCD", "ABD", "AEF", "AEF"]))[0] == ("fell", "C", None)


def test_a_shifted_branch_is_one_line_and_a_change_of_frequency():
    drift = between(["ABCDZ", "AEFZ"], ["ABCDZ"] * 4 + ["AEFZ"], n=3000)
    assert set(lines(drift)) == {("rose", "B", None), ("fell", "E", None)}
    assert (drift.kind, rules(drift)) == ("frequency", [])
    assert drift.affected_share == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("noise", [0, 0.15])
def test_skipping_a_parallel_activity_is_a_change_of_structure(noise):
    drift = between(["AFBCDE", "AFCBDE"], ["AFBCDE", "AFCBDE", "AFCDE", "AFCDE"], noise=noise)
    assert (lines(drift), drift.kind) == ([("fell", "B", None)], "structure")


def test_noise_on_a_branch_that_grew_breaks_no_rule():
    drift = between(["ABCDZ"] * 9 + ["AEFZ"], ["ABCDZ", "AEFZ"], n=3000, noise=0.25)
    assert (drift.kind, rules(drift)) == ("frequency", [])


def test_a_rare_step_that_becomes_common_in_a_clean_log_did_not_appear():
    drift = between(["ABD"] * 29 + ["ACD"], ["ABD", "ACD"], n=3000)
    assert drift.kind == "frequency"


def test_independent_changes_add_up_in_the_affected_share():
    new = ["".join(parts) for parts in product("A", ["", "", "", "X"], "B", ["", "", "", "Y"], "C")]
    assert between(["ABC"], new, n=3000).affected_share == pytest.approx(1 - 0.75**2, abs=0.03)


@pytest.mark.parametrize("noise", [0, 0.25])
def test_rules_that_stopped_and_started_are_the_specific_ones(noise):
    assert rules(between(PLAIN, ["ABCXDEFGH"], noise=noise)) == [
        ("stopped", "ChainSuccession", "C", "D"),
        ("started", "ChainSuccession", "C", "X"),
    ]


def test_a_rule_leads_where_only_a_count_changed():
    drift = between(["ABBC"], ["ABBBC"])
    assert (drift.changes[0].change, drift.changes[0].template, drift.changes[0].n) == (
        "stopped",
        "Absence",
        3,
    )
    assert (drift.kind, drift.affected_share) == ("structure", 1)
    assert drift.summary.startswith("A rule no longer holds: “B” occurs at most twice")


def test_a_rule_leads_where_parallel_blocks_trade_places():
    first, second = (["".join(order) for order in permutations(block)] for block in ("BCD", "EFG"))
    drift = between(
        *([f"A{x}{y}Z" for x, y in product(*pair)] for pair in ((first, second), (second, first)))
    )
    assert (drift.changes[0].subject, drift.changes[0].share_before, drift.changes[0].share_after) == (
        "rule",
        1,
        0,
    )


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("ABC", "ABXC", "“X” appeared between “B” and “C” (from 0% to 100% of cases)."),
        ("ABC", "XABC", "“X” appeared before “A” (from 0% to 100% of cases)."),
        ("ABC", "AC", "“B” vanished (from 100% to 0% of cases)."),
        ("ABC", "ABBC", "“B” now directly follows itself (from 0% to 100% of cases)."),
        ("ABC", "ABC", "No activity or order changed by more than chance could explain."),
    ],
)
def test_summary(old, new, summary):
    assert between([old], [new]).summary == summary


def test_a_false_alarm_says_so_and_shows_the_largest_difference():
    drift = between(["ABD", "ACD"], ["ABD", "ACD"])
    assert drift.summary.startswith(
        "No activity or order changed by more than chance could explain; the largest"
    )
    assert len(drift.changes) == 1


def _shows(trace, change):
    if change.subject == "rule":
        rule = Rule(change.template, change.a, change.b, change.n)
        return not len(dt.check(dt.EventLog.from_traces([trace]), [rule]))
    if change.subject == "activity":
        return change.a in trace
    return (change.a, change.b) in pairwise([None, *trace, None])


_TRACES = st.lists(st.text("ABCD", max_size=6), min_size=1, max_size=3)


@given(_TRACES, _TRACES, st.integers(1, 40), st.integers(1, 40))
def test_shares_and_examples_agree_with_counting_by_hand(old, new, n_old, n_new):
    traces = draw(old, n_old) + draw(new, n_new)
    (drift,) = explained(dt.EventLog.from_traces(traces), n_old)
    assert 0 <= drift.affected_share <= 1
    for change in drift.changes:
        known = {trace: _shows(trace, change) for trace in set(map(tuple, traces))}
        shown = [known[tuple(trace)] for trace in traces]
        assert change.share_before == pytest.approx(sum(shown[:n_old]) / n_old)
        assert change.share_after == pytest.approx(sum(shown[n_old:]) / n_new)
        assert (change.share_after > change.share_before) == (
            change.change in ("appeared", "rose", "started")
        )
        assert change.example_case_ids
        for position in map(int, change.example_case_ids):
            assert position >= n_old
            assert shown[position] == (change.change in ("appeared", "rose", "started"))


@pytest.mark.parametrize("process", ["loan", "random"])
@pytest.mark.parametrize("noise", [0, 0.25])
def test_the_first_line_names_a_changed_activity(process, noise):
    named = []
    for pattern, seed in product(get_args(Simple), range(3)):
        settings = SimulationSettings(
            cases=1200, drifts=2, process=process, pattern=pattern, noise=noise, seed=seed
        )
        simulated = simulate(settings)
        firsts = [drift.changes[0] for drift in explained(simulated.log, *simulated.drifts)]
        named += [bool({first.a, first.b} & set(simulated.changed_activities)) for first in firsts]
    assert sum(named) >= 0.95 * len(named)

import pytest

import drift_tasks as dt
from tests.screening.logs import cases_in, cases_with, day, orders, table, unpaid_from

PAID = [dt.Rule("Response", "approve", "pay")]


def flagged(rows, rules, as_of, **options):
    return cases_in(dt.check(dt.read_log(table(rows), as_of=day(as_of)), rules, **options))


def reopened(cases):
    return [(f"c{case}", "note", 40) for case in cases]


@pytest.mark.parametrize(
    "oddity", [[], reopened([5]), reopened(range(60)), [("c5", "note", -3000)], [("c5", "pay", 45)]]
)
@pytest.mark.parametrize(
    "rule", [*PAID, dt.Rule("Exists", "pay", n=1), dt.Rule("Choice", "pay", "reject")], ids=str
)
def test_slow_cases_and_stray_times_do_not_blind_a_check(rule, oddity):
    rows = orders(60, edit=unpaid_from(30))
    unpaid = cases_with(rows, "approve", 59) - cases_with(rows, "pay")
    assert len(unpaid) > 20
    assert unpaid <= flagged(rows + oddity, [rule], 60)


def test_running_cases_are_left_alone():
    rows = orders(30, 100)
    rules = [*PAID, dt.Rule("End", "close"), dt.Rule("Exists", "check", n=1)]
    assert not any(flagged(rows, rules, as_of) for as_of in range(10, 30))


def test_a_heavy_tail_delays_a_verdict_by_days_and_misjudges_few():
    rows = orders(60, 100, unpaid_from(30), spread=1.5)
    found, paid = flagged(rows, PAID, 60), cases_with(rows, "pay")
    assert cases_with(rows, "approve", 55) - paid <= found
    assert len(found & paid) <= 5


def test_a_slow_step_does_not_hold_up_a_quick_one():
    rows = [
        (f"c{i}", activity, i / 10 + delay)
        for i in range(600)
        for activity, delay in (("approve", 0), ("pay", 0.01), ("archive", 20))
        if (i, activity) != (590, "pay")
    ]
    assert flagged(rows, [*PAID, dt.Rule("Response", "approve", "archive")], 60) == {"c590"}


def test_a_stated_duration_overrules_the_waits():
    rows = orders(60, edit=unpaid_from(30))
    expected = cases_with(rows, "create", 50) & cases_with(rows, "approve") - cases_with(rows, "pay")
    assert flagged(rows, PAID, 60, max_case_duration="10d") == expected


def test_a_baseline_neither_learns_nor_flags_what_a_running_case_lacks():
    baseline = dt.baseline(dt.read_log(table(orders(20, 100)), as_of=day(19)))
    assert {"End(close)", "Exists(check, 1)"} <= set(map(str, baseline))
    rows = [*orders(20, 100, seed=1), ("stuck", "create", 5), ("fresh", "create", 18.999)]
    found = flagged(rows, baseline, 19)
    assert "stuck" in found and "fresh" not in found and len(found) <= 19

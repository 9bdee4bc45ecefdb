import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining import Rule, contrast
from tests.mining import naive

UNSOUGHT = ("OnlyKnown", "MaxExcess", "NotInit", "AltResponse", "AltPrecedence", "NotSuccession")
RULES = {str(r): r for r in naive.all_rules("ABC") if r.template not in (*UNSOUGHT, "NotChainSuccession")}
RULES |= {f"{t}({a}, 4)": Rule(t, a, n=4) for t in ("Exists", "Absence") for a in "ABC"}


def logs_of(groups):
    return {name: EventLog.from_traces(traces) for name, traces in groups.items()}


@settings(max_examples=40)
@given(st.lists(st.lists(st.text("ABC", max_size=4), min_size=1, max_size=5), min_size=2, max_size=3))
def test_the_first_rule_separates_best_and_all_supports_are_true(logs):
    groups = dict(zip("xyz", logs, strict=False))
    rows = contrast(logs_of(groups), top=4).to_pylist()
    supports = {text: {g: naive.support(rule, groups[g]) for g in groups} for text, rule in RULES.items()}
    for group in groups:
        gaps = {text: s[group] - (sum(s.values()) - s[group]) / (len(s) - 1) for text, s in supports.items()}
        own = [row for row in rows if row["group"] == group]
        assert (own[0]["gap"] if own else 0) == pytest.approx(max(gaps.values()))
        assert [row["gap"] for row in own] == sorted((row["gap"] for row in own), reverse=True)
        for row in own:
            assert row["gap"] == pytest.approx(gaps[row["rule"]])
            assert row["gap"] == pytest.approx(row["support"] - row["support_elsewhere"])
            assert all(row[f"support_in_{g}"] == float(supports[row["rule"]][g]) for g in groups)


def test_a_difference_in_one_activity_is_said_once():
    table = contrast(logs_of({"calm": ["SLLE"], "attack": ["S" + "L" * 30 + "E"]}))
    assert table["rule"].to_pylist() == ["Absence(L, 3)", "Exists(L, 3)"]


def test_partitioning_changes_nothing():
    traces = naive.all_traces("ABC", 3)
    groups = logs_of({"short": traces[:13], "long": traces[13:]})
    assert contrast({name: naive.Partitioned(log, 4) for name, log in groups.items()}) == contrast(groups)


@pytest.mark.parametrize(
    ("groups", "top", "cause"),
    [
        ({"x": ["A"]}, 1, "two groups"),
        ({"x": ["A"], "y": []}, 1, "no cases"),
        ({"x": "A", "y": "B"}, 0, "top"),
    ],
)
def test_what_cannot_be_contrasted_is_refused(groups, top, cause):
    with pytest.raises(InputError, match=cause):
        contrast(logs_of(groups), top)

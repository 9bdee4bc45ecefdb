import pytest

import drift_tasks as dt
from tests.mining import naive

LOG = dt.EventLog.from_traces([["Order", "Pay bill"], ["Order"]])


def model(tmp_path, text, **options):
    (tmp_path / "m.decl").write_text(text)
    return dt.Specification.load(tmp_path / "m.decl", **options)


@pytest.mark.parametrize("name", ["order", "ORDER ", "Order-complete", "Order+COMPLETE"])
def test_a_name_that_narrowly_misses_is_refused(name):
    with pytest.raises(dt.InputError, match="for 'Order'") as refusal:
        dt.check(LOG, [dt.Rule("Response", name, "Pay bill")])
    assert repr(name) in str(refusal.value)


def test_a_prohibition_and_a_baseline_are_never_refused():
    assert len(dt.check(LOG, [dt.Rule("Absence", "Refund", n=1)])) == 0
    respelled = dt.baseline(dt.EventLog.from_traces([["order"]] * 100))
    assert "“Order” is not a known activity." in dt.check(LOG, respelled)["description"].to_pylist()


def test_no_rules_are_refused(tmp_path):
    for rules in ([], model(tmp_path, "activity Order\n")):
        with pytest.raises(dt.InputError, match="no rules"):
            dt.check(LOG, rules)


@pytest.mark.parametrize("line", ["Response: a, b", "Response a, b", "Response[a, ]", "Respons[a, b]"])
def test_a_mistyped_line_is_refused(tmp_path, line):
    with pytest.raises(dt.InputError, match="Line 2"):
        model(tmp_path, f"Init[a]\n{line}\n")


def test_a_count_in_brackets_is_shown_its_spelling(tmp_path):
    with pytest.raises(dt.InputError, match=r"Existence2\[ring\]"):
        model(tmp_path, "Existence[ring, 2]")


def test_conditions_are_listed_and_the_rest_can_be_checked(tmp_path):
    text = "Response[a, b] |A.x > 2 | |\nInit[a] | |\nPrecedence[a, b] | | |0,5,s\n"
    with pytest.raises(dt.InputError, match=r"Lines 1, 3: .*--skip-conditions"):
        model(tmp_path, text)
    assert model(tmp_path, text, skip_conditions=True) == [dt.Rule("Init", "a")]


@pytest.mark.parametrize(
    ("template", "breaks"),
    [
        ("Not Chain Succession", lambda t: "AA" in t),
        ("Not Succession", lambda t: t.count("A") > 1),
        ("Not Co-Existence", lambda t: "A" in t),
        ("Chain Response", lambda t: "A" in t),
        ("Alternate Response", lambda t: "A" in t),
        ("Choice", lambda t: "A" not in t),
        ("Exclusive Choice", lambda t: True),
        ("Response", lambda t: False),
        ("Precedence", lambda t: False),
        ("Responded Existence", lambda t: False),
    ],
)
def test_a_constraint_may_name_one_activity_twice(tmp_path, template, breaks):
    traces = naive.all_traces("AB", 4)
    found = dt.check(dt.EventLog.from_traces(traces), model(tmp_path, f"{template}[A, A] | | |"))
    assert set(found["position"].to_pylist()) == {i for i, trace in enumerate(traces) if breaks(trace)}

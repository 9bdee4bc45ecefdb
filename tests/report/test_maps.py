from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.explanation.maps import common_relations
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.report.box_labels import box_labels
from drift_tasks.report.excerpt import excerpt_of, of_all_cases
from drift_tasks.report.layout import NODE_HEIGHT, Arc, lay_out
from drift_tasks.report.process_map import process_map
from tests.explanation.logs import draw, explained


def _excerpt(old, new):
    log, n = EventLog.from_traces(old + new), len(old)
    columns = [common_relations(log, span) for span in (Span(0, n), Span(n, len(log)))]
    before, after = (
        [dict(zip(c, row, strict=True)) for row in zip(*c.values(), strict=True)] for c in columns
    )
    return excerpt_of(before, after, [vars(change) for change in explained(log, n)[0].changes])


def test_a_map_marks_what_came_and_went_and_hides_noise():
    found = _excerpt(draw(["ABCDEFGH"], 1000, noise=0.2), draw(["ABCXDEFGH"], 1000, noise=0.2))
    assert {name: s.change for name, s in found.activities.items() if s.change} == {"X": "appeared"}
    marked = {step: shares.change for step, shares in found.steps.items() if shares.change}
    assert marked == {("C", "X"): "appeared", ("X", "D"): "appeared"}
    assert all(shares.before == 0 for step, shares in found.steps.items() if "X" in step)
    assert set(found.steps) - set(marked) == set(pairwise([None, *"ABCDEFGH", None]))


def test_a_map_marks_nothing_that_the_explanation_does_not_name():
    before, after = ([{"subject": "activity", "a": a, "b": None, "share": 1.0}] for a in "AB")
    steps = [{"subject": "relation", "a": None, "b": b, "share": 1.0} for b in "AB"]
    found = excerpt_of(before + steps[:1], after + steps[1:], [])
    assert [shares.change for shares in (*found.activities.values(), *found.steps.values())] == [""] * 4


def test_what_vanished_in_one_segment_stays_on_the_map_of_all_cases():
    step = {"subject": "relation", "a": "A", "b": "B"}
    vanished = step | {"change": "vanished", "share_before": 1, "share_after": 0}
    (row,) = of_all_cases([vanished], [step | {"share": 0.9}], [step | {"share": 0.6}])
    assert (row["change"], row["share_before"], row["share_after"]) == ("fell", 0.9, 0.6)
    assert of_all_cases([vanished], [step | {"share": 0.3}], [])[0]["change"] == "vanished"


def test_a_long_process_is_shown_around_the_change():
    steps = [f"t{index:02}" for index in range(60)]
    found = _excerpt([steps] * 100, [[*steps[:40], "new", *steps[40:]]] * 100)
    assert {"t38", "t39", "new", "t40", "t41"} <= set(found.activities) and "t10" not in found.activities
    assert len(found.left_out) + len(found.activities) == 61
    first, *_, last = sorted(set(found.activities) - {"new"})
    assert {step for step, shares in found.steps.items() if shares.indirect} == {(None, first), (last, None)}


def test_what_a_full_table_lacks_is_not_called_vanished():
    steps = [f"t{index:03}" for index in range(500)]
    found = _excerpt([steps] * 100, [["a", *steps]] * 100)
    assert {name for name, shares in found.activities.items() if shares.change} == {"a"}
    assert all(shares.change != "vanished" or step == (None, "t000") for step, shares in found.steps.items())


@pytest.mark.parametrize(
    "pattern",
    [
        "Send the yearly statement of account by {} to the customer's registered address",
        "/api/v2/organisations/members/{}/permissions/effective/list",
        "AuthoriseSecurityGroup{}IngressRuleForAllPrivateSubnets",
        "{} confirmation of the receipt of the application by the municipality",
    ],
)
def test_long_names_keep_the_words_that_tell_them_apart(pattern):
    words = ["Post", "Courier", "Fax"]
    labels = box_labels([*map(pattern.format, words), "Close"])
    assert all(word in "".join(label) for word, label in zip([*words, "Close"], labels, strict=True))


@given(st.lists(st.text("ab /_Z9審\n", max_size=90), unique=True, max_size=5))
def test_no_two_names_get_one_label(names):
    labels = box_labels(names)
    assert len(set(map(tuple, labels))) == len(names)
    assert all(1 <= len(label) <= 2 for label in labels)


_TRACES = st.lists(st.text("ABCDE", max_size=7), min_size=1, max_size=4)


@given(_TRACES, _TRACES)
def test_any_two_regimes_give_a_map_with_every_named_change(old, new):
    found = _excerpt(draw(old, 60), draw(new, 60))
    drawing = process_map(found)
    assert len(drawing.lines) == len(found.steps)
    assert all(line.tag for line in drawing.lines if line.shares.named)
    assert {box.name for box in drawing.boxes if box.shares} == set(found.activities)


@given(
    st.lists(st.integers(40, 160), min_size=8, max_size=8),
    st.dictionaries(st.tuples(st.integers(0, 6), st.integers(1, 7)), st.floats(0, 1), max_size=20),
)
def test_nodes_never_overlap_and_arcs_run_around_them(widths, weights):
    arcs = [Arc(a, b, weight, 0) for (a, b), weight in weights.items() if a != b]
    layout = lay_out(widths, [0] * 8, arcs)
    boxes = [(x, y, width) for (x, y), width in zip(layout.centres, widths, strict=True)]

    def touches(point, box):
        return abs(point[0] - box[0]) <= box[2] / 2 and abs(point[1] - box[1]) <= NODE_HEIGHT / 2

    assert all(w / 2 <= x <= layout.width - w / 2 and y < layout.height for x, y, w in boxes)
    assert all(a[1] != b[1] or abs(a[0] - b[0]) > (a[2] + b[2]) / 2 for a, b in combinations(boxes, 2))
    for arc, route in zip(arcs, layout.routes, strict=True):
        assert touches(route[0], boxes[arc.source]) and touches(route[-1], boxes[arc.target])
        assert not any(touches(point, box) for point in route[1:-1] for box in boxes)


def test_the_main_path_runs_straight_down_and_a_loop_runs_back():
    arcs = [Arc(0, 1, 1, 0), Arc(1, 2, 0.5, 0), Arc(2, 1, 0.9, 0), Arc(2, 3, 1, 0)]
    xs, ys = zip(*lay_out([60] * 4, [0] * 4, arcs).centres, strict=True)
    assert list(ys) == sorted(set(ys)) and max(xs) - min(xs) < 1

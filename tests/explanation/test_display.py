import pickle
from xml.etree import ElementTree

import pytest

import drift_tasks as dt
from drift_tasks.measures.formats import percent, visible

NAME = "<b>&amp; $x$</b>"


@pytest.fixture(scope="module")
def drifts():
    return dt.detect(dt.EventLog.from_traces([["a", "b"]] * 400 + [["a", NAME, "b"]] * 400))


def test_drifts_are_a_sequence(drifts):
    assert drifts == [drifts[0]] == drifts[:1] == pickle.loads(pickle.dumps(drifts))
    assert dt.detect(dt.EventLog.from_traces(["ab"] * 400)) == []


def test_a_notebook_shows_names_as_text(drifts):
    text = "".join(ElementTree.fromstring(drifts._repr_html_()).itertext())
    assert text.startswith("1 drift in 800 cases")
    assert drifts[0].summary in text and NAME in text


def test_a_notebook_does_not_call_a_tiny_log_stable():
    assert "Too few cases to judge" in dt.detect(dt.EventLog.from_traces(["ab"] * 3))._repr_html_()


def test_frames_have_their_columns_with_or_without_rows(drifts):
    assert drifts.to_pandas()[["start", "kind"]].values.tolist() == [[400, "structure"]]
    assert drifts.to_pandas("changes").loc[0, ["drift", "a", "change"]].tolist() == [0, NAME, "appeared"]
    assert drifts.to_pandas("episodes").shape == (0, 8)


def test_the_plot_holds_the_series_and_the_drift(drifts):
    traces = {trace.name: trace for trace in drifts.plot().data}
    assert traces["Drift"].x == (400,)
    assert traces["Fitness"].y == pytest.approx(drifts.conformance.fitness, abs=1e-4)


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1e-5, "under 0.01%"),
        (0.005, "0.5%"),
        (0.01, "1%"),
        (0.484, "48%"),
        (0.996, "99.6%"),
        (0.9995, "99.95%"),
        (0.99999, "over 99.99%"),
        (1, "100%"),
    ],
)
def test_a_share_is_never_rounded_to_all_or_nothing(share, text):
    assert percent(share) == text


def test_text_that_would_steer_the_display_is_spelled_out():
    assert visible("a\x1b[31m\n\u202eשלם", 50) == r"a\x1b[31m\n\u202eשלם"
    assert visible("0123456789", 6) == "012…89"

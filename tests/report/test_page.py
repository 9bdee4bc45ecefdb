"""What the report says."""

import json
import subprocess
import sys

import pytest

import drift_tasks as dt
from drift_tasks.report import render
from tests.report.runs import SECRET, events, multiplied, text_of, with_values, without


def _figures(html):
    return json.loads(html.partition('id="figures">')[2].partition("</script>")[0])


def test_the_verdict_and_the_sentences_come_before_the_details_and_the_quality(loans):
    text = text_of(render(loans))
    summary = loans["drifts"]["summary"][0].as_py()
    parts = ["2 new drifts", summary, "Before regime", "Rules lost and gained", "Timeline", "Data quality"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "It brings back regime 0" in text
    assert "with the new behaviour" in text


def test_known_drifts_raise_no_alarm(loans):
    assert "No new drift Known from earlier runs: 2 drifts." in text_of(
        render(with_values(loans, "drifts", is_new=False))
    )


@pytest.mark.parametrize(
    ("n_cases", "options", "headline"),
    [
        (400, {}, "No drift: the process is stable"),
        (1, {}, "Too few cases to judge"),
        (400, {"as_of": "2025-06-01"}, "The log fell silent"),
        (400, {"as_of": "2025-06-01", "lookback": "1d"}, "0 cases · 0 events !The log fell silent"),
    ],
)
def test_a_run_without_drift_says_what_it_knows(audited, n_cases, options, headline):
    assert headline in text_of(render(audited(events({"all": ["ab"] * n_cases}), **options)))


def test_an_episode_alone_is_no_lasting_change(hostile):
    text = text_of(render(with_values(without(hostile, "drifts", "shifts"), "streams", verdict="stable")))
    assert "No lasting change 1 new episode" in text


def test_a_log_without_times_is_drawn_by_position(audited):
    html = render(audited(events({"all": ["ab"] * 300 + ["axb"] * 300}).drop_columns("timestamp")))
    assert "Position 300" in text_of(html)
    (figure,) = _figures(html)
    assert next(trace["x"] for trace in figure["data"] if trace["name"] == "Drift") == [300]


def test_a_drift_without_finished_cases_has_its_lines_and_no_map(loans):
    text = text_of(render(without(loans, "relations")))
    assert "Cases that show it" in text and "There is no process map" in text


def test_unusable_rows_and_episodes_are_shown(hostile):
    text = text_of(render(hostile))
    assert "1 new drift in 1 of 2 streams" in text
    assert "1 unusable row set aside" in text and "For 40 cases only" in text


@pytest.mark.parametrize("run", ["hostile", "screening"])
def test_masking_leaves_no_case_id_anywhere_in_the_file(request, run):
    tables = request.getfixturevalue(run)
    assert SECRET in text_of(render(tables))
    html = render(tables, mask_case_ids=True)
    assert SECRET not in html[: html.index("<script>")]
    assert "Case ids are masked" in text_of(html)


def test_a_masked_run_stays_masked_when_it_is_drawn_again(audited):
    text = text_of(render(audited(events({"all": ["ab"] * 300 + ["axb"] * 300}), mask_case_ids=True)))
    assert "“x” appeared" in text and SECRET not in text


def test_masking_hides_streams_that_are_named_after_the_actors(audited):
    table = events({f"{SECRET}ann": ["ab"] * 5, f"{SECRET}bob": ["ab"] * 5}).drop_columns("case_id")
    tables = audited(table, session_keys="tenant", session_gap="30m", by="tenant")
    assert f"{SECRET}ann" in text_of(render(tables))
    text = text_of(render(tables, mask_case_ids=True))
    assert SECRET not in text and "Stream 2" in text


def test_a_screening_counts_cases_once_and_puts_the_worst_first(screening):
    text = text_of(render(screening))
    assert "2 rules, 4 violations" in text
    assert text.index(f"{SECRET}<i>50") < text.index(f"{SECRET}<i>52")
    assert "No new violation" in text_of(render(with_values(screening, "violations", is_new=False)))
    clean = screening | {"violations": screening["violations"][:0]}
    assert "No case broke a rule" in text_of(render(clean))


@pytest.mark.parametrize("prefix", ["Stream ", "'" * 1000], ids=["short names", "long names"])
def test_a_thousand_streams_fit_and_the_page_says_what_it_left_out(loans, prefix):
    html = render(multiplied(loans, 1000, prefix))
    assert len(html.encode()) < 10_000_000
    text = text_of(html)
    assert "2,000 new drifts in 1,000 of 1,000 streams" in text
    n_shown = html.count('<details class="stream"')
    assert f"the timelines and details of {1000 - n_shown} more streams" in text


def test_the_report_of_stored_tables_loads_nothing_heavy(tmp_path):
    dt.audit(events({"all": ["ab"] * 300 + ["axb"] * 300}), tmp_path)
    script = (
        "import sys; from drift_tasks.store import open_run; from drift_tasks.report import render;"
        "tables = open_run(sys.argv[1]).tables(); before = set(sys.modules); render(tables);"
        "print(sorted((set(sys.modules) - before) & {'numba', 'pandas', 'plotly', 'scipy'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"

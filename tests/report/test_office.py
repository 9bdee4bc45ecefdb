"""The display of what is really found in the simulated office."""

import re
from datetime import UTC, datetime

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.errors import InputError
from drift_tasks.report import render, terminal
from drift_tasks.simulation import Strike, office
from tests.report.runs import NAMES, text_of

STEP = NAMES[0]


@pytest.fixture(scope="module")
def events():
    """From 10 February a new step in the north, and from 24 February a slower delivery."""
    strikes = [Strike("new_step", 35.4, STEP, 1, {"region": "north"}), Strike("wait", 49.4, "Deliver", 3)]
    return office(70, strikes)


@pytest.fixture(scope="module")
def found(events):
    return dt.detect(dt.read_log(events, attributes="region"))


def test_a_report_charts_each_finding_and_shows_waits(events, audited):
    tables = audited(events, attributes="region")
    text = text_of(html := render(tables))
    assert "1 new drift and 1 new shift" in text and "region “north”" in text
    assert html.count('<figure class="measure">') >= 2 and html.count('<text class="wait"') >= 10
    assert "with the new behaviour" in text and "The whole case" in text
    assert "channel" in text[text.index("Not watched") :]
    assert "north" not in text_of(render(tables, mask_case_ids=True))


def test_detect_lists_drifts_and_shifts_by_date(found, capsys):
    terminal.print_drifts({"all": found})
    headline, _, titles, _, drift, shift, *_ = capsys.readouterr().out.splitlines()
    assert headline.startswith("1 drift and 1 shift in") and titles.startswith("When")
    assert drift.startswith("10 Feb 2025") and "region “north”" in drift and found.shifts[0].summary in shift
    assert found.shifts[0].summary in text_of(found._repr_html_())
    assert found.to_pandas("shifts")["activity"][0] == "Deliver"


def test_a_findings_measure_plots_with_its_name_as_text(found):
    figure = found.plot(found[0])
    assert "<img" not in figure.layout.title.text and "&lt;img" in figure.layout.title.text
    _, before, after = found.plot(found.shifts[0]).data
    assert after.y[0] / before.y[0] == pytest.approx(found.shifts[0].after / found.shifts[0].before)
    untimed = dt.detect(dt.EventLog.from_traces(["ab"] * 300 + ["axb"] * 300))
    with pytest.raises(InputError, match="with times"):
        untimed.plot(untimed[0])


def test_a_comparison_shows_the_same_in_a_page_a_notebook_and_a_terminal(capsys):
    strikes = [Strike("new_step", 0, STEP), Strike("wait", 0, "Deliver", 3)]
    comparison = dt.compare(dt.read_log(office(35)), dt.read_log(office(35, strikes, seed=1)))
    terminal.print_comparison(comparison)
    page = comparison.to_html()
    for text in (text_of(page), text_of(comparison._repr_html_()), capsys.readouterr().out):
        assert f"“{STEP}” appeared" in text and "The wait for “Deliver” rose" in text
    assert page.count("<svg") == 2 and STEP not in page and len(page) < 200_000


def test_two_segments_are_not_called_before_and_after(events, tmp_path, capsys):
    pq.write_table(events, tmp_path / "log.parquet")
    options = ["--by", "region", "--values", "south, north", "--out", str(tmp_path / "page.html")]
    assert main(["compare", str(tmp_path / "log.parquet"), *options]) == 0
    page = text_of((tmp_path / "page.html").read_text())
    for text in (page, capsys.readouterr().out):
        assert re.search(r"from region “south” \([\d,]+ cases\) to “north”", text)
    assert not re.search(r"\b(before|after) \d", page.replace("usually after", ""), re.IGNORECASE)


def test_a_replay_says_when_each_change_happened_and_when_it_was_told(events, capsys):
    early = events.filter(pc.field("timestamp") < datetime(2025, 2, 16, tzinfo=UTC))
    alerts = dt.replay(early, start="2025-02-14")
    terminal.print_replay(alerts)
    headline, *_, row = capsys.readouterr().out.splitlines()
    assert headline == "1 alert would have been sent"
    assert row.startswith("10 Feb 2025") and "14 Feb 2025, 00:00" in row and STEP in row
    terminal.print_replay(alerts[:0])
    assert capsys.readouterr().out == "No alert would have been sent\n"

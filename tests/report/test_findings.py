"""How each kind of finding is told, on the page and in a terminal or a notebook."""

import pyarrow as pa
import pytest

from drift_tasks.report import render, terminal
from drift_tasks.report.digest import run_html
from drift_tasks.report.finding import Finding
from drift_tasks.report.series_chart import series_chart
from tests.report.runs import events, multiplied, on, text_of, with_rows, with_values, without


@pytest.fixture(params=["page", "notebook", "terminal"])
def told(request, capsys):
    def tell(tables):
        if request.param == "terminal":
            terminal.print_run(tables)
            return " ".join(capsys.readouterr().out.split())
        html = (render if request.param == "page" else run_html)(tables)
        return text_of(html.replace("<td", " <td"))

    return tell


@pytest.fixture(scope="module")
def stable(shifted):
    return with_values(without(shifted, "shifts", "series"), "streams", verdict="stable")


def _in_order(text, *parts):
    place = 0
    for part in parts:
        assert part in text[place:]
        place = text.index(part, place)


def test_a_shift_leads_with_its_date_size_and_segment_and_its_effects_follow(shifted, told):
    _in_order(
        told(shifted),
        "The process changed: 2 new shifts",
        *("20 Jan 2025", "volume shift", "900", "region “north”", "Arrivals rose"),
        *("As a result", "The wait for “Approve” rose"),
        *("5 Jan to 9 Jan 2025", "resource shift", "40", "everywhere", "“bot-7”"),
    )


def test_a_drift_is_dated_by_when_behaviour_changed(loans, told):
    tables = with_values(
        loans, "drifts", changed_at=on(400), segment='{"amount": [100, 2500.5], "tier": ["gold", "tin"]}'
    )
    _in_order(told(tables), "4 Feb 2026", "amount from 100 to 2,500.5 and tier “gold” or “tin”")


def test_known_shifts_are_not_called_stable(shifted, told):
    assert "No new drift or shift" in told(with_values(shifted, "shifts", is_new=False))


def test_shifts_that_are_each_others_cause_are_both_told(shifted, told):
    rows = [
        row | {"cause_id": "surge" if row["cause_id"] else "queue"} for row in shifted["shifts"].to_pylist()
    ]
    text = told(with_rows(shifted, "shifts", *rows))
    assert all(row["summary"] in text for row in rows)


def test_a_fault_of_the_feed_comes_first_and_is_no_change_in_the_process(shifted, stable, told):
    fault = {"stream": None, "fault_id": "f", "changed_at": on(30), "n_cases": 3, "is_new": True}
    fault["summary"] = "Events arrive twice."
    _in_order(told(with_rows(shifted, "faults", fault)), "feed fault", "Events arrive twice", "Arrivals rose")
    text = told(with_rows(stable, "faults", fault))
    assert "The feed has 1 new fault" in text and "process changed" not in text and "is stable" not in text


def test_stable_says_what_could_have_been_seen(stable, told):
    text = told(with_values(stable, "streams", detectable_share=0.118))
    _in_order(text, "the process is stable", "A share that moved by 12 points or more would have been seen")


def test_an_audit_that_cannot_judge_says_why(stable, told):
    reason = "It has 12 cases. Set `lookback` to 200d or more."
    _in_order(told(with_values(stable, "streams", verdict="too_few_cases", reason=reason)), "Too few", reason)


def test_a_run_that_leaves_most_cases_unjudged_is_not_called_stable(stable, told):
    blind = {
        "kind": "unjudged",
        "finding_id": "u",
        "status": "open",
        "changed_at": on(38),
        "summary": "Too thin.",
    }
    _in_order(told(with_rows(stable, "findings", blind)), "Too few cases to judge", "Too thin.")


def test_a_silence_that_is_over_is_told_as_ended(stable, told):
    over = {
        "kind": "silence",
        "finding_id": "s",
        "status": "ended",
        "changed_at": on(38),
        "summary": "No events.",
    }
    _in_order(told(with_rows(stable, "findings", over)), "is stable", "Ended: 1 silent stream")


def test_a_failed_check_gives_its_first_places(audited):
    table = events({"all": ["ab"] * 50})
    text = text_of(render(audited(pa.concat_tables([table, table[14:15]]))))
    assert "<i>7" in text[text.index("Expected: No event is a duplicate") :].partition("passed")[0]


def test_an_empty_window_names_its_dates(audited, told):
    text = told(audited(events({"all": ["ab"] * 50}), as_of="2025-06-01", lookback="1d"))
    _in_order(text, "fell silent", "3 Jan 2025")


def test_unread_columns_are_named(stable, told):
    _in_order(
        told(with_values(stable, "runs", unread_columns=["region", "tier"])), "Not watched", "region", "tier"
    )


def test_a_muted_finding_raises_no_alarm_and_a_withdrawn_one_is_told(shifted, told):
    muted = [{"kind": "shift", "finding_id": name, "status": "muted"} for name in ("surge", "queue", "robot")]
    gone = {
        "kind": "drift",
        "finding_id": "d",
        "status": "withdrawn",
        "changed_at": on(3),
        "summary": "Never mind.",
    }
    text = told(with_rows(shifted, "findings", *muted, gone))
    _in_order(text, "No new drift", "Muted: 2 shifts. Withdrawn: 1 drift", "Arrivals rose", "Never mind.")


def test_a_silent_stream_still_counts_as_drifted(loans):
    tables = multiplied(loans, 8)
    streams = [
        row | {"verdict": "silent"} if n % 2 else row for n, row in enumerate(tables["streams"].to_pylist())
    ]
    text = text_of(render(with_rows(tables, "streams", *streams)))
    _in_order(text, "in 8 of 8 streams", "drifted 8 silent 4", "Stream 1silent drifted")


def test_each_chart_says_its_levels_and_comes_before_fitness(shifted):
    _in_order(
        text_of(render(shifted)),
        "New cases in region “north”, in cases a day before 20 after 32",
        "The wait for “Approve” before 4 hours after 2 days",
        "done by “bot-7” before 0% after 40% since it ended 0%",
        "Fitness",
    )


def test_a_wild_or_missing_value_does_not_flatten_a_chart():
    values = [7200, None, float("nan"), 9e6, 14_400]
    rows = [
        {
            "time": on(day),
            "value": value,
            "level": 7200 * (1 + (day > 3)),
            "trials": 1,
            "label": "",
            "unit": "seconds",
        }
        for day, value in enumerate(values, 1)
    ]
    figure = series_chart(rows, Finding("shift", {"changed_at": on(4)})).figure
    dots, before, after = figure["data"]
    assert figure["layout"]["yaxis"]["ticksuffix"] == " h"
    assert dots["y"] == [2, None, None, 20, 4] and dots["text"][3].startswith("104 days")
    assert (set(before["y"]), set(after["y"])) == ({2}, {4})


def test_a_level_below_zero_is_within_its_chart():
    rows = [
        {"time": on(day), "value": level, "level": level, "trials": 1, "label": "Balance", "unit": ""}
        for day, level in enumerate([-40, -40, -90], 1)
    ]
    figure = series_chart(rows, Finding("shift", {"changed_at": on(3)})).figure
    low, high = figure["layout"]["yaxis"]["range"]
    assert figure["data"][0]["y"] == [-40, -40, -90] and low < -90 and 0 < high < 10


def test_each_regimes_waits_stand_side_by_side(crowded):
    text = text_of(render(crowded))
    _in_order(text, "The wait for “Step 8” 8 hours (8 days) 16 hours (8 days) 24 hours (8 days)", "“Step 1”")


def test_a_maps_legend_states_no_count_of_activities_that_its_table_cannot_know(audited):
    rare = [["a", f"rare {n}", "b"] for n in range(5)]
    text = text_of(render(audited(events({"all": [*rare, *["ab"] * 3000, *["ayb"] * 30, *["axb"] * 900]}))))
    legend = text[text.index("Left out are") :].partition(".")[0]
    assert "rare steps and activities" in legend and not any(map(str.isdigit, legend))


def test_masking_covers_resources_and_segments_in_sentences_and_charts(shifted):
    html = render(shifted, mask_case_ids=True)
    own = html[: html.index("<script>")]
    assert "bot-7" not in own and "north" not in own and "“Approve”" in own

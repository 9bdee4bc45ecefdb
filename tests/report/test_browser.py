"""The report in headless Chromium."""

import re
from io import BytesIO
from random import Random

import pytest
from pypdf import PdfReader

import drift_tasks as dt
from drift_tasks.report import render
from tests.report.runs import NAMES, SECRET, events, multiplied, with_values

_MARGIN = 20
_OVERFLOWING_LABELS = """() => [...document.querySelectorAll(".box, .share")].filter(group => {
  const room = group.querySelector("rect").getBBox().width;
  return [...group.querySelectorAll(":scope > text")].some(text => text.getBBox().width > room);
}).map(group => group.textContent)"""
_COVERING_LABELS = """() => [...document.querySelectorAll(".maps svg")].flatMap(map => {
  const parts = [...map.querySelectorAll(".box > text, .share rect, .wait")];
  const boxes = [...map.querySelectorAll(".box > rect")];
  const meet = (one, other) => {
    const a = one.getBoundingClientRect(), b = other.getBoundingClientRect();
    return a.left + 1 < b.right && b.left + 1 < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  };
  return parts.filter(part => [...parts, ...boxes].some(other => other !== part && meet(part, other)
    && !(other.matches(".box > rect") && other.parentNode.contains(part))));
}).map(part => part.parentNode.textContent)"""
_OUT_OF_SIGHT = """() => [...document.querySelectorAll("main :is(td, b, code, span, svg)")]
  .filter(part => part.getBoundingClientRect().right > innerWidth).map(part => part.textContent)"""
_UNFOLD = "() => document.querySelectorAll('details').forEach(part => part.open = true)"


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's report from a file. Any console message, dialog or other request fails the test."""
    path, trouble = tmp_path / "report.html", []
    page = browser.new_page()
    page.set_default_timeout(60_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: trouble.append(str(happening)))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url))

    def open_report(tables, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        path.write_text(render(tables), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector(".chart .trace", state="attached")
        return page

    yield open_report
    page.close()
    assert trouble == []


def _printed(page):
    """The texts of an A4 PDF, each with the distance of its start from the left edge in millimetres."""
    margins = dict.fromkeys(("top", "right", "bottom", "left"), f"{_MARGIN}mm")
    texts = []

    def note(text, outer, inner, *_):
        texts.append((text.strip(), (inner[4] * outer[0] + inner[5] * outer[2] + outer[4]) * 25.4 / 72))

    for sheet in PdfReader(BytesIO(page.pdf(format="A4", margin=margins))).pages:
        sheet.extract_text(visitor_text=note)
    return texts


def test_an_audit_draws_its_measures_timeline_and_maps(show, crowded):
    page = show(crowded)
    page.evaluate(_UNFOLD)
    surge = page.locator(".card", has_text="Arrivals rose").locator(".measure").first
    surge.scroll_into_view_if_needed()
    surge.locator(".point").first.wait_for(state="attached")
    assert (surge.locator(".point").count(), surge.locator(".js-line").count()) == (40, 2)
    page.locator(".stream > .chart").scroll_into_view_if_needed()
    page.wait_for_selector(".legendtext")
    assert page.locator(".legendtext").all_text_contents()[:3] == ["Fitness", "Precision", "Gradual drift"]
    before, after = page.locator(".maps", has=page.locator(".box.appeared")).locator("figure").all()
    assert "Added activity" in before.locator(".box.absent").text_content()
    assert "Added activity" in after.locator(".box.appeared").text_content()
    # Colour is not the only cue.
    assert after.locator(".share.appeared").first.text_content().strip().startswith("new ")
    assert before.locator(".wait").all_text_contents().count("45 minutes") >= 8
    assert page.evaluate(_OVERFLOWING_LABELS) == []


def test_no_label_of_a_tangled_map_covers_a_box_or_another(show, audited):
    """Long names side by side, of which several come and go."""
    old, new = (
        [f"W_{verb} {noun}" for verb in verbs for noun in ("offertes", "incomplete dossiers")]
        for verbs in (("Nabellen", "Beoordelen"), ("Nabellen", "Completeren", "Wijzigen"))
    )
    random = Random(0)
    traces = [
        ["A_SUBMITTED", *random.choices(names, k=3), "O_SENT"] for names in (old, new) for _ in range(500)
    ]
    page = show(with_values(audited(events({"all": traces})), "relations", wait_seconds=2700.0))
    assert page.locator(".share").count() >= 4
    assert page.evaluate(_COVERING_LABELS) == page.evaluate(_OVERFLOWING_LABELS) == []


@pytest.mark.parametrize("name", ["BPI_Challenge_2012", "Helpdesk"])
def test_a_real_logs_report_is_legible_on_a_desk_a_phone_and_paper(show, public_data, tmp_path, name):
    tables = dt.audit(public_data / "real" / f"{name}.xes.gz", tmp_path / "out").tables()
    for width in (390, 1200):
        page = show(tables, width)
        page.evaluate(_UNFOLD)
        assert page.locator(".maps svg").count() >= 2
        assert page.evaluate(_COVERING_LABELS) == page.evaluate(_OVERFLOWING_LABELS) == []
        assert page.evaluate(_OUT_OF_SIGHT) == []
    last_regime = f"Regime {len(tables['regimes']) - 1}"
    places = [x for text, x in _printed(page) if text.startswith(last_regime)]
    assert places and max(places) < 210 - _MARGIN


def test_on_paper_the_timeline_is_whole_and_nothing_stays_folded(show, crowded):
    page = show(crowded)
    page.locator(".stream > .chart").scroll_into_view_if_needed()
    page.wait_for_selector(".legendtext")
    n_folded, texts = page.locator("details:not([open])").count(), _printed(page)
    # The last regime's name stands at the timeline's right end.
    place = next(x for text, x in texts if text.startswith("Regime 2, like 0"))
    assert 120 < place < 210 - _MARGIN - 20
    assert "Step 1" in " ".join(text for text, _ in texts)
    assert page.locator("details:not([open])").count() == n_folded > 0
    page.wait_for_function("() => document.querySelector('.stream > .chart svg').clientWidth > 1000")


def test_on_paper_a_screening_has_all_its_sessions(show, tmp_path):
    table = events({"all": ["ab", "b"] * 200})
    page = show(dt.screen(table, [dt.Rule("Precedence", "a", "b")], tmp_path / "out").tables())
    text = "".join(text for text, _ in _printed(page))
    assert set(re.findall(r"<i>(\d+)New", text)) == set(map(str, range(1, 400, 2)))


@pytest.mark.parametrize("run", ["crowded", "hostile", "screening"])
def test_on_a_phone_dates_stay_whole_and_nothing_lies_off_the_screen(show, request, run):
    page = show(request.getfixturevalue(run), width=390)
    page.evaluate(_UNFOLD)
    assert page.evaluate(_OUT_OF_SIGHT) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(date.bounding_box()["height"] < 50 for date in page.locator(".date, .when b").all())


def test_back_returns_from_a_finding_and_from_a_stream(show, loans):
    page = show(multiplied(loans, 12))
    for link in (".findings .details >> nth=4", ".streams a >> nth=6"):
        page.locator(link).scroll_into_view_if_needed()
        place = page.evaluate("scrollY")
        page.click(link)
        page.wait_for_function(f"() => scrollY > {place + 500}")
        assert page.locator(":target").get_attribute("open") == ""
        page.go_back()
        page.wait_for_function(f"() => Math.abs(scrollY - {place}) < 2")
    page.click(".streams a >> nth=7")
    page.wait_for_selector("#s7 .js-line", state="attached")
    assert page.locator("#s11 .trace").count() == 0


def test_a_number_on_the_timeline_opens_its_finding_and_back_returns(show, crowded):
    page = show(crowded)
    page.locator(".stream > .chart").scroll_into_view_if_needed()
    number = page.locator(".stream > .chart .textpoint text", has_text="1").bounding_box()
    place = page.evaluate("scrollY")
    page.mouse.click(number["x"] + number["width"] / 2, number["y"] + number["height"] / 2)
    assert "bot-7" in page.inner_text(".card[open]:target")
    page.go_back()
    page.wait_for_function(f"() => Math.abs(scrollY - {place}) < 2")


def test_names_with_markup_appear_as_that_text(show, hostile):
    page = show(hostile)
    page.evaluate(_UNFOLD)
    text = page.inner_text("main")
    assert all(name in text for name in (*NAMES, f"{SECRET}<i>640"))
    assert page.title().startswith(NAMES[1])
    assert page.locator("main img, main script, code i").count() == 0
    page.locator(".stream > .chart").first.scroll_into_view_if_needed()
    page.wait_for_selector(".legendtext")
    assert "Episode" in page.locator(".legendtext").all_text_contents()


def test_a_screening_draws_when_rules_were_broken(show, screening):
    page = show(screening)
    assert page.inner_text("h1").endswith("3 of 100 cases broke a rule")
    assert page.locator(".trace.bars .point").count() >= 3
    assert f"“{NAMES[1]}” never occurs." in page.inner_text(".broken")

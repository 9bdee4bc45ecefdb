"""The report in headless Chromium."""

import pytest

from drift_tasks.report import render
from tests.report.runs import NAMES, SECRET, multiplied

_OVERFLOWING_LABELS = """() => [...document.querySelectorAll(".box, .share")].filter(group => {
  const room = group.querySelector("rect").getBBox().width;
  return [...group.querySelectorAll("text")].some(text => text.getBBox().width > room);
}).map(group => group.textContent)"""


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's report from a file. Any console message, dialog or other request fails the test."""
    path, trouble = tmp_path / "report.html", []
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.set_default_timeout(120_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: trouble.append(str(happening)))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(tables):
        path.write_text(render(tables), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector(".chart .trace", state="attached")
        return page

    yield open_report
    page.close()
    assert trouble == []


def test_an_audit_draws_its_timeline_and_maps(show, loans):
    page = show(loans)
    assert page.inner_text("h1").endswith("The process changed: 2 new drifts")
    legend = page.locator(".legendtext").all_text_contents()
    assert legend == ["Fitness", "Precision", "Gradual drift", "Still running (pending)"]
    assert page.locator(".js-line").count() >= 3
    before, after = page.locator(".card[open] figure").all()
    assert "Added activity" in before.locator(".box.vanished").text_content()
    assert "Added activity" in after.locator(".box.absent").text_content()
    # Colour is not the only cue.
    assert before.locator(".box.vanished rect").evaluate("e => getComputedStyle(e).strokeDasharray") != "none"
    assert before.locator(".share.vanished").first.text_content().strip().startswith("was ")
    assert page.evaluate(_OVERFLOWING_LABELS) == []

    page.click("text=Details >> nth=1")
    assert page.locator("#s0d1 .box.appeared").is_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")


def test_names_with_markup_appear_as_that_text(show, hostile):
    page = show(hostile)
    text = page.inner_text("main")
    assert all(name in text for name in (*NAMES, f"{SECRET}<i>640"))
    assert page.title().startswith(NAMES[1])
    assert page.locator("main img, main script, code i").count() == 0
    assert "Episode" in page.locator(".legendtext").all_text_contents()


def test_a_screening_draws_when_rules_were_broken(show, screening):
    page = show(screening)
    assert page.inner_text("h1").endswith("3 of 100 cases broke a rule")
    assert page.locator(".trace.bars .point").count() >= 3
    assert f"“{NAMES[1]}” never occurs." in page.inner_text(".broken")


def test_a_folded_stream_is_drawn_when_a_link_opens_it(show, loans):
    page = show(multiplied(loans, 1000))
    assert page.locator("#s6 .trace").count() == 0
    page.click(".streams a >> nth=6")
    page.wait_for_selector("#s6 .js-line", state="attached")

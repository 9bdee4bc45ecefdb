"""Free text as activities."""

import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.sources import memory, source
from drift_tasks.sources.renaming import with_templates
from drift_tasks.sources.shapes import MARK, PUNCTUATION, without_numbers
from drift_tasks.sources.templates import name_shapes

NAMES = ["ann", "bob", "eve", "joe", "kim"]
SHAPES = st.lists(
    st.lists(st.sampled_from([*NAMES, "<*>", "failed", "x=y"]), min_size=3, max_size=3).map(" ".join),
    max_size=60,
)


def night(messages, day=1):
    times = [f"2024-01-{day:02} 10:{minute % 60:02}" for minute in range(len(messages))]
    return pa.table(
        {"case": [f"{day}-{n:03}" for n in range(len(messages))], "text": messages, "time": times}
    )


def activities(*messages):
    return dt.read_log(night(messages), message="text").activities


@given(st.lists(st.text("aé1/ \t=(", max_size=12), max_size=6), st.integers(0, 2))
def test_the_kernel_agrees_with_a_regular_expression(messages, first):
    def naive(text):
        words = re.sub(
            rf"[^\s{re.escape(PUNCTUATION)}]+", lambda w: MARK if re.search("[1/]", w[0]) else w[0], text
        )
        return " ".join(words.split()).encode()

    assert without_numbers(pa.array(messages, pa.string())[first:]).to_pylist() == list(
        map(naive, messages[first:])
    )


@pytest.mark.parametrize(
    ("messages", "template"),
    [
        (
            ["Sent 403 bytes to 10.0.0.7:22", "Sent 1190 bytes (1.16 KB) to db.example.org:443"],
            "Sent <*> to <*>",
        ),
        (["Deleting b1 b2 b3", "Deleting  b7"], "Deleting <*>"),
        (["up since Sun Jul 17 04:06:32 2005", "up since Mon Aug  1 10:00:00 2005"], "up since <*>"),
        (
            ["lease for FF:0A:DC (tty= uid=0)", "lease for 00:1B:22 (tty=tty1 uid=7)"],
            "lease for <*> (tty=<*> uid=<*>)",
        ),
        ([f"mail for {name} queued" for name in NAMES], "mail for <*> queued"),
        ([f"call from={name} to={name[::-1]}" for name in NAMES], "call from=<*> to=<*>"),
        (["mail for ann queued", "mail for u17 queued"], "mail for <*> queued"),
    ],
)
def test_values_are_masked(messages, template):
    assert activities(*messages) == (template,)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("{} password for u1", "Accepted Failed Postponed Partial Expired"),
        ("the session {} for u1", "opened closed refused denied failed"),
        ("job j1 ends with status={}", "good bad late lame odd"),
        ("task t1 moves to {}", "NEW IDLE BUSY DEAD LOST"),
        ("the door is {}", "ajar shut wide"),
    ],
)
def test_words_that_say_what_happened_stay(form, words):
    assert len(activities(*map(form.format, words.split()))) == len(words.split())


@given(SHAPES, SHAPES)
def test_a_shape_keeps_its_name_whatever_comes_later(first, second):
    names, templates = name_shapes(first)
    assert name_shapes(first[::-1]) == name_shapes(first, templates) == (names, templates)
    later = name_shapes(second, templates).templates
    assert name_shapes(first, later) == (names, later)


@given(SHAPES, SHAPES)
def test_the_first_template_that_fits_names_a_shape(first, second):
    def fits(template, shape):
        pairs = zip(*(text.replace("=", " = ").split() for text in (template, shape)), strict=False)
        is_open = all(one == word or (one == "<*>" and word not in ("failed", "=")) for one, word in pairs)
        same_frame = re.sub(r"[^ =]", "", template) == re.sub(r"[^ =]", "", shape)
        return template == shape or (is_open and same_frame and re.search("[a-z]", template))

    names, templates = name_shapes(second, name_shapes(first).templates)
    for shape in second:
        template = next(template for template in templates if fits(template, shape))
        assert re.findall("[a-z]+", names[shape]) == re.findall("[a-z]+", template)


def test_templates_do_not_depend_on_the_pieces(monkeypatch):
    monkeypatch.setattr(memory, "PIECE_ROWS", 2)
    monkeypatch.setattr(source, "PIECE_ROWS", 2)
    assert activities(*(f"mail for {name} queued" for name in NAMES)) == ("mail for <*> queued",)


def test_a_log_can_be_named_by_the_templates_of_another_night():
    few, many = (
        dt.read_log(night([f"mail for {name} queued" for name in names]), message="text")
        for names in (NAMES[:1], NAMES)
    )
    assert with_templates(few, many.templates).activities == ("mail for <*> queued",)
    assert (
        with_templates(many, few.templates).traces()
        == [("mail for ann queued",)] + [("mail for <*> queued",)] * 4
    )


def mails(names, day):
    return night([f"mail for {name} queued" for name in names], day)


def test_a_baseline_keeps_its_templates(tmp_path):
    dt.baseline(dt.read_log(mails(NAMES * 60, 1), message="text")).save(tmp_path / "baseline.json")
    baseline, tonight = dt.Specification.load(tmp_path / "baseline.json"), mails(["zoe", "zoe", "refused"], 2)
    assert set(dt.check(dt.read_log(tonight, message="text"), baseline)["case_id"].to_pylist()) == {"2-002"}
    run = dt.screen(tonight, baseline, tmp_path / "out", message="text")
    assert run.table("scores")["case_id"].to_pylist() == ["2-002"]


def test_an_audit_keeps_its_templates(tmp_path):
    for day, names in enumerate([NAMES * 9, ["zoe"] * 9], 1):
        run = dt.audit(mails(names, day), tmp_path, name="mail", message="text", max_case_duration="1s")
        assert set(run.table("rules")["a"].to_pylist()) == {"mail for <*> queued"}

import gzip
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source, xes
from tests.sources.helpers import cases, read_events, refusal, write

NAMES = st.text("ab<>&\"'/=\té😀 ", min_size=1, max_size=5).filter(str.strip)
ASIDES = st.sampled_from(
    [
        "",
        "\n text > ",
        "<!-- <event> it's - -> -->",
        "<![CDATA[</trace>]>]]>",
        "<?note <event/> > ?>",
        '<list key="l"><values><string key="concept:name" value="nested"/></values></list>',
        "<string value='a/>' x:key=\"concept:name\" key = 'other' ></string >",
    ]
)


def named(name):
    return f'<string key="concept:name" value={quoteattr(name)}/>'


def event(name, day=None):
    time = f'<date key="time:timestamp" value="2024-01-{day:02}T00:00:00+01:00"/>' if day else ""
    return f"<event>{named(name)}{time}</event>"


def trace(name, *events):
    return f"<trace>{named(name) if name else ''}{''.join(events)}</trace>"


def log(*traces):
    return f'<log xmlns="http://www.xes-standard.org/" xmlns:x="urn:x">{"".join(traces)}</log>'


def naive_traces(text):
    def name_of(element):
        return next(child.get("value") for child in element if child.get("key") == "concept:name")

    traces = ElementTree.fromstring(text).iterfind("{*}trace")
    return [tuple(map(name_of, trace.iterfind("{*}event"))) for trace in traces]


@given(
    st.lists(st.tuples(ASIDES, st.lists(st.tuples(NAMES, ASIDES), max_size=5)), max_size=5),
    st.integers(1, 600),
)
def test_the_scanner_agrees_with_elementtree_wherever_blocks_end(tmp_path_factory, traces, block_bytes):
    written = [
        aside + trace("same", *(f"<event>{inner}{named(name)}</event>{aside}" for name, inner in events))
        for aside, events in [*traces, ("", [("a", "")])]
    ]
    text = log(*written)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xes, "_BLOCK_BYTES", block_bytes)
        found = dt.read_log(write(tmp_path_factory.getbasetemp(), "random.xes", text)).traces()
    assert found == naive_traces(text)


def test_prefixes_globals_and_late_names(tmp_path):
    text = (
        f'<!DOCTYPE log><x:log xmlns:x="urn:x"><x:global scope="event">{named("UNKNOWN")}</x:global>'
        f"{named('log')}"
        f"<x:trace><x:event>{named('a')}</x:event>{named('NA')}</x:trace></x:log>"
    )
    assert cases(write(tmp_path, "log.xes", text)) == {"NA": ("a",)}


def test_a_global_placeholder_fills_no_gap(tmp_path):
    text = log(f'<global scope="event">{named("UNKNOWN")}</global>', trace("1", event("a"), "<event/>"))
    assert "no activity, first at trace 1, event 2" in refusal(write(tmp_path, "log.xes", text))


def test_every_trace_is_a_case_in_its_place(tmp_path):
    traces = [
        trace("e"),
        trace("t", event("a", 1), event("b", 9)),
        trace(None),
        trace("t", event("c", 2)),
        trace("z"),
    ]
    found = cases(write(tmp_path, "log.xes", log(*traces)))
    assert list(found.items()) == [
        ("e", ()),
        ("t", ("a", "b")),
        ("(trace 3)", ()),
        ("t (trace 4)", ("c",)),
        ("z", ()),
    ]


def test_the_traces_of_two_files_stay_apart(tmp_path):
    for name in "ab":
        write(tmp_path, f"{name}.xes", log(trace("1", event(name))))
    assert cases(tmp_path) == {"a.xes/1": ("a",), "b.xes/1": ("b",)}


def test_an_event_attribute_may_be_the_case(tmp_path):
    path = write(tmp_path, "log.xes", log(trace("1", event("a"), event("b")), trace("2", event("a"))))
    assert cases(path, case="concept:name") == {"a": ("a", "a"), "b": ("b",)}
    assert not open_source(path, ReadSettings(case="concept:name")).has_contiguous_cases
    assert open_source(path, ReadSettings()).has_contiguous_cases


def test_a_traces_attribute_splits_streams(tmp_path):
    text = log(trace("1", '<string key="site" value="north"/>', event("a")))
    events, _ = read_events(write(tmp_path, "log.xes", text), by="site")
    assert events == [{"case": "1", "activity": "a", "stream": "north"}]


def test_places_hold_within_a_long_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(xes, "_BLOCK_BYTES", 200)
    text = log(trace("1", event("a")), trace("2", event("a") * 40, "<event/>"))
    assert "trace 2, event 41" in refusal(write(tmp_path, "log.xes", text))


def test_attributes_that_first_appear_late_still_count(tmp_path):
    plain = [trace(str(number), event("a")) for number in range(2000)]
    started = f'<event>{named("a")}<string key="lifecycle:transition" value="start"/></event>'
    assert cases(write(tmp_path, "a.xes", log(*plain, trace("last", started))))["last"] == ("a+start",)
    assert "first events" in refusal(write(tmp_path, "b.xes", log(*plain, trace("last", event("a", 1)))))


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16", "GB18030"])
def test_the_declared_encoding_is_followed(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + log(trace("1", event("é")))
    assert cases(write(tmp_path, "log.xes", text, encoding)) == {"1": ("é",)}


def test_a_file_cut_anywhere_is_an_error(tmp_path):
    text = log(trace("1", event("a")), trace("2", event("b"))).encode()
    for end in range(len(text)):
        assert "truncated" in refusal(write(tmp_path, "log.xes", text[:end]))
    assert "Truncated" in refusal(write(tmp_path, "log.xes.gz", gzip.compress(text)[:-20]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE log [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>' + log(trace("1", "&b;")), "entity"),
        (log(trace("1", "<list>" * 200 + "</list>" * 200)), "deeper than 100"),
        (log(trace("1", event("a" * 10_000_000))), "longer than"),
        (log(event("a")), "outside any trace"),
        ("<html/>", "not XES"),
        (log(), "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_their_cause(tmp_path, text, cause):
    assert cause in refusal(write(tmp_path, "log.xes", text))

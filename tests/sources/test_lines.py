"""The formats that hold an event or a case on each line."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.sources import traces
from tests.sources.helpers import cases, read_events, refusal, write

LINES = st.lists(st.lists(st.sampled_from(["a", "007", "é b", "NA", ""]), max_size=6), max_size=6)


@given(LINES, st.sampled_from(["\n", "\r\n", "\r"]), st.integers(0, 3), st.integers(1, 40))
def test_tab_files_agree_with_splitting_lines(
    tmp_path_factory, lines, newline, n_final_newlines, block_bytes
):
    lines = [*lines, ["last"]]
    text = "\ufeff" + newline.join(map("\t".join, lines)) + newline * n_final_newlines
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(traces, "_BLOCK_BYTES", block_bytes)
        found = cases(write(tmp_path_factory.getbasetemp(), "random.tab", text))
    assert found == {str(number): tuple(filter(None, line)) for number, line in enumerate(lines)}


def test_labels_become_a_column(tmp_path):
    path = write(tmp_path, "log.tab.gz", gzip.compress(b"a\tb\t\n\nc\t"))
    labels = write(tmp_path, "log.labels", "good\r\nbad\r\ngood\r\n")
    logs = dt.read_logs(path, by="label", labels=str(labels))
    assert {label: log.traces() for label, log in logs.items()} == {"bad": [()], "good": [("a", "b"), ("c",)]}


def test_a_label_keeps_a_final_empty_case(tmp_path):
    labels = write(tmp_path, "log.labels", "x\ny\n")
    assert cases(write(tmp_path, "log.tab", "a\n\n"), labels=str(labels)) == {"0": ("a",), "1": ()}


@pytest.mark.parametrize("n_labels", [1, 3])
def test_labels_must_match_the_lines(tmp_path, n_labels):
    labels = write(tmp_path, "log.labels", "x\n" * n_labels)
    assert f"has {n_labels} labels" in refusal(write(tmp_path, "log.tab", "a\nb\n"), labels=str(labels))


def test_a_tab_file_in_another_encoding(tmp_path):
    path = write(tmp_path, "log.tab", "é\tb\n", "utf-16")
    assert "encoding" in refusal(path)
    assert cases(path, encoding="utf-16") == {"0": ("é", "b")}


def test_a_table_with_a_header_is_not_taken_for_traces(tmp_path):
    assert ".tsv" in refusal(write(tmp_path, "log.tab", "case\tactivity\n1\ta\n"))


def test_json_values_keep_their_text(tmp_path):
    text = (
        '\ufeff{"case": 12345678901234567890123, "event": {"action": "a"}, "@timestamp": 1704067200}\r\n\n'
        '{"@timestamp": "2024-01-02", "event.action": 7, "case": "007", "tags": [1]}'
    )
    found = cases(write(tmp_path, "log.jsonl", text), activity="event.action")
    assert found == {"12345678901234567890123": ("a",), "007": ("7",)}


def test_broken_json_lines_are_accounted_for(tmp_path):
    good = '{"case": 1, "activity": "a"}\n' * 5
    path = write(
        tmp_path,
        "log.jsonl",
        good + '[1]\n{"case": null, "activity": "a"}\n' + "[" * 9999 + '\n{"case": 1, "act',
    )
    events, profile = read_events(path)
    assert (len(events), profile.counts) == (5, {"malformed": 3, "missing_case": 1})
    assert "line 6 (not a JSON object" in refusal(path)


def test_a_json_array_is_read(tmp_path):
    assert cases(write(tmp_path, "log.json", '[\n {"case": 1,\n "activity": "a"}]')) == {"1": ("a",)}
    assert "not whole JSON" in refusal(write(tmp_path, "log.json", '[{"case": 1, "activity": "a"},'))

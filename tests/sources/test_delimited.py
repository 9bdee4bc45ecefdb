import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.sources import delimited
from drift_tasks.sources.limits import MAX_LINE_BYTES
from tests.sources.helpers import cases, read_events, refusal, write

CLEAN = 'case,activity,time\n1,"Pay, late",2024-01-02\n1,Café,2024-01-01\n2,Café,2024-01-03\n'
CASES = {"1": ("Café", "Pay, late"), "2": ("Café",)}
HEADER, _, BODY = CLEAN.partition("\n")
CELLS = st.text("ab7 ,;\t\"'\né", min_size=1, max_size=6).filter(lambda cell: cell == cell.strip())


def with_delimiter(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"{delimiter} ", ", ")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *map(with_delimiter, ";\t|"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",C", ",  C").replace(',"', ', "'),
        CLEAN.replace("é", "é\0"),
        "Activity\n\n" + CLEAN,
        'Export of 5" disks, 2024;;\n;;\n' + with_delimiter(";"),
        "sep=;\n" + with_delimiter(";"),
        CLEAN.replace("\n2", f"\n{HEADER}\n2"),
    ],
)
def test_ways_of_saving_give_the_clean_result(tmp_path, text):
    assert cases(write(tmp_path, "log.csv", text)) == CASES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_or_given(tmp_path, encoding):
    path = write(tmp_path, "log.csv", CLEAN, encoding)
    assert "not text in the encoding utf-8" in refusal(path)
    assert cases(path, encoding=encoding) == CASES


@pytest.mark.parametrize("row", [b"1,caf\xe9\n", b"1,caf\xe9,extra\n"])
def test_a_bad_byte_far_down_is_named(tmp_path, row):
    assert "encoding" in refusal(write(tmp_path, "log.csv", b"case,activity\n" + b"1,a\n" * 200_000 + row))


@pytest.mark.parametrize("later", ["", '1,c,"other"\n'])
def test_a_stray_quote_swallows_no_rows(tmp_path, later):
    path = write(tmp_path, "log.csv", f'case,activity,note\n1,a,"open\n1,b,x\n{later}')
    assert "line 2 opens a quote" in refusal(path, tolerance=0.9)


def test_a_line_break_within_quotes_counts_as_a_line(tmp_path):
    assert "line 4" in refusal(write(tmp_path, "log.csv", 'case,activity,note\n1,a,"two\nlines"\n1,,x\n'))


def test_places_count_titles_blank_and_broken_lines(tmp_path):
    good = "1,a,some text to fill more than one block\n" * 120_000
    path = write(tmp_path, "log.csv", f"Title\ncase,activity,note\n\n1,a\n,,x\n{good}1,a,b,c\n1,,x\n1\n")
    events, profile = read_events(path, tolerance=0.1)
    rejected = {int(row["place"].split()[-1]): row["cause"] for row in profile.rejected_table().to_pylist()}
    assert rejected == {
        4: "2 cells where the header has 3",
        5: "no case id",
        120_006: "4 cells where the header has 3",
        120_007: "no activity",
        120_008: "1 cells where the header has 3",
    }
    assert profile.n_rows == len(events) + 5 == 120_005


@pytest.mark.parametrize("text", ["", "\n\n", "case,activity", "case,activity,time\n"])
def test_an_empty_file_is_refused(tmp_path, text):
    assert "is empty" in refusal(write(tmp_path, "log.csv", text))


@pytest.mark.parametrize("n_before", [0, 200_000])
def test_an_endless_line_is_refused(tmp_path, n_before):
    text = "case,activity\n" + "1,a\n" * n_before + "1," + "x" * 3 * MAX_LINE_BYTES
    assert "longer than 4 MiB" in refusal(write(tmp_path, "log.csv", text))


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(1, 60),
)
def test_whatever_the_standard_library_writes_is_read_back(
    tmp_path_factory, rows, delimiter, quoting, block_bytes
):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("case", "activity"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
        events, _ = read_events(write(tmp_path_factory.getbasetemp(), "written.csv", text.getvalue()))
    assert [(event["case"], event["activity"]) for event in events] == rows

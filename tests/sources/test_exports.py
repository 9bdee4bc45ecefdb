"""Files as people and their tools save them."""

import io
import os
import zipfile
from datetime import date, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.log.arrays import to_micros
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Profile, open_source
from tests.sources.helpers import cases, read_events, refusal, starts, utc, write

CSV = "case,activity,time\n1,mix,2024-05-17 09:05\n1,bake,2024-05-17 14:30\n"


def saved(folder, *lines):
    return write(folder, "log.csv", "\n".join(lines) + "\n")


def workbook(folder, **sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(folder / "log.xlsx", "w") as archive:
        names = "".join(f'<sheet name="{name}" sheetId="1" r:id="{name}"/>' for name in sheets)
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{relations}"><sheets>{names}</sheets></workbook>'
        )
        links = "".join(
            f'<Relationship Id="{name}" Type="{relations}/worksheet" Target="worksheets/{name}.xml"/>'
            for name in sheets
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        root = f'<Relationship Id="r" Type="{relations}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            archive.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return folder / "log.xlsx"


@pytest.mark.parametrize(
    ("names", "day", "late", "early", "options"),
    [
        ("Date,Time", "2024-05-17", "14:30:00", "09:05:00", {}),
        ("Date,Time", "17.05.2024", "2:30 PM", "9:05 AM", {}),
        ("Date,Time", "20240517", "143000", "90500", {}),
        ("Date,Time", "2024-05-17 00:00:00", "1899-12-30 14:30:00", "1899-12-30 09:05:00", {}),
        ("Event Date,Time", "2024-05-17", "14:30", "09:05", {}),
        ("event_date,event_time", "2024-05-17", "14:30", "09:05", {}),
        ("Date,Time", "240517", "143000", "090500", {"time_format": "%y%m%d %H%M%S"}),
        ("UDATE,UTIME", "20240517", "143000", "090500", {"timestamp": "UDATE"}),
        ("Tag,Uhr", "17.05.2024", "14:30", "09:05", {"timestamp": ["Uhr", "Tag"]}),
    ],
)
def test_a_date_and_a_time_of_day_are_joined(tmp_path, names, day, late, early, options):
    path = saved(tmp_path, f"case,activity,{names}", f"1,bake,{day},{late}", f"1,mix,{day},{early}")
    assert cases(path, **options) == {"1": ("mix", "bake")}
    assert starts(path, **options) == [utc(2024, 5, 17, 9, 5)]


def test_a_placeholder_date_spoils_only_its_own_row(tmp_path):
    rows = [f"{n},mix,2024-05-17 10:00,2024-05-17 00:00:00,09:05:00" for n in range(20)]
    never = "20,mix,2024-05-17 10:00,1900-01-01 00:00:00,00:00:00"
    path = saved(tmp_path, "case,activity,timestamp,StartDate,StartTime", *rows, never)
    begun = utc(2024, 5, 17, 9, 5)
    assert starts(path, timestamp="StartDate,StartTime", tolerance=0.1) == [begun] * 20
    events, _ = read_events(path, start_timestamp="StartDate,StartTime")
    assert [event["begin"] for event in events] == [to_micros(begun)] * 20 + [None]


def test_typed_dates_and_times_are_joined():
    log = pa.table({"case": [1], "activity": ["mix"], "date": [date(2024, 5, 17)], "time": [time(9, 5)]})
    assert starts(log) == [utc(2024, 5, 17, 9, 5)]


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        ("Date,Time", "240517,090500", "time_format"),
        ("time", "09:05:00", "without a date"),
        ("time", "202405", "time_format"),
        ("time", "17052024", "time_format"),
        ("time", "240517090500", "time_format"),
        ("date,clock", "2024-05-17,09:05", "'date,clock'"),
        ("created_at,updated_at", "2024-05-17 09:05,2024-05-18 10:00", "updated_at"),
    ],
)
def test_doubtful_times_are_asked_about(tmp_path, names, values, cause):
    assert cause in refusal(saved(tmp_path, f"case,activity,{names}", f"1,mix,{values}"))


@pytest.mark.parametrize("column", ["lifecycle_id", "registration_type", "status", "event_type"])
@pytest.mark.parametrize("done", ["complete", "Completed"])
def test_transitions_are_found_under_other_names(tmp_path, column, done):
    path = saved(tmp_path, f"case,activity,{column}", "1,mix,start", f"1,mix,{done}")
    assert cases(path) == {"1": ("mix+start", "mix")}
    assert cases(path, lifecycle="complete") == {"1": ("mix",)}
    assert cases(path, lifecycle_column="none") == {"1": ("mix", "mix")}


def test_other_statuses_are_no_transitions(tmp_path):
    path = saved(tmp_path, "case,activity,status", "1,mix,open", "1,bake,completed")
    assert cases(path) == {"1": ("mix", "bake")}
    assert "lifecycle_column" in refusal(path, lifecycle="complete")
    assert cases(path, lifecycle="complete", lifecycle_column="status") == {"1": ("bake",)}
    assert "never `complete`" in refusal(path, lifecycle="complete", lifecycle_column="case")


def test_an_event_id_that_repeats_once_is_no_case(tmp_path):
    rows = [f"{number},{number // 2},{'ab'[number % 2]}" for number in (*range(8), 7)]
    assert "'loaf'" in refusal(saved(tmp_path, "id,loaf,activity", *rows))


def test_a_rival_counts_although_it_shows_only_in_an_unended_last_line(tmp_path):
    path = write(tmp_path, "log.csv", "session,order_id,activity\n1,7,a\n1,7,b\n1,8,a")
    assert "'session', 'order_id'" in refusal(path)


def test_ties_follow_a_sorting_column(tmp_path):
    path = saved(
        tmp_path, "_CASE_KEY,ACTIVITY_EN,EVENTTIME,_SORTING", "1,bake,2024-05-17,20", "1,mix,2024-05-17,3"
    )
    assert cases(path) == {"1": ("mix", "bake")}


@pytest.mark.parametrize("space", ["\xa0", "\u202f", " \u200b"])
def test_no_break_spaces_split_no_name(tmp_path, space):
    path = saved(tmp_path, "case,activity", "A 1,mix dough", f"A{space}1,mix{space}dough")
    assert cases(path) == {"A 1": ("mix dough", "mix dough")}


@pytest.mark.parametrize("rounded", ["4.50012E+12", "4,50012E+12", "4.5e+15", "4.5E+08"])
def test_rounded_ids_are_refused(tmp_path, rounded):
    path = saved(tmp_path, "case;activity", "1e+05;mix", f"{rounded};mix")
    assert f"line 3 has the case id '{rounded}'" in refusal(path, tolerance=0.9)


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "\\N"])
def test_error_values_are_no_ids(tmp_path, cell):
    assert "no case id, first at line 3" in refusal(saved(tmp_path, "case,activity", "#1,mix", f"{cell},mix"))


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf", "about 5"])
def test_one_odd_cell_leaves_a_column_of_numbers(tmp_path, cell):
    path = saved(tmp_path, "case,activity,weight", *(f"1,mix,{value}" for value in [cell, *range(20)]))
    assert open_source(path, ReadSettings.parse(attributes="weight")).attributes == {"weight": True}


@pytest.mark.parametrize("step", [1, -1])
def test_ties_follow_the_direction_of_an_export(tmp_path, step):
    rows = ["1,mix,2024-05-17", "1,bake,2024-05-17", "1,sell,2024-05-18"]
    assert cases(saved(tmp_path, "case,activity,time", *rows[::step])) == {"1": ("mix", "bake", "sell")}


def test_a_workbook_gives_the_sheet_with_the_events(tmp_path):
    events = [["Bakery"], ["case", "activity", "time"], [4500123456789, "mix", "2024-05-17"]]
    assert cases(workbook(tmp_path, notes=[["Made on Friday"]], events=events)) == {"4500123456789": ("mix",)}


def test_rival_sheets_are_named(tmp_path):
    path = workbook(
        tmp_path, may=[["case", "activity"], [1, "mix"]], june=[["case", "activity"], [1, "bake"]]
    )
    assert "'may', 'june'" in refusal(path)
    assert cases(path, table="june") == {"1": ("bake",)}
    assert cases(path, table="may,june") == {"1": ("mix", "bake")}


def test_a_zip_is_read_by_the_name_of_its_member(tmp_path):
    with zipfile.ZipFile(tmp_path / "May 2024.v2.zip", "w") as archive:
        archive.writestr("export/log.csv", CSV)
        archive.writestr("__MACOSX/export/._log.csv", "?")
        archive.writestr("README.txt", "?")
    assert cases(tmp_path / "May 2024.v2.zip") == {"1": ("mix", "bake")}


def test_format_overrules_the_name(tmp_path):
    assert cases(write(tmp_path, "log.xes", CSV), format="csv") == {"1": ("mix", "bake")}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xes", "parquet", "xlsx", "zip", "csv.gz", "log"])
@pytest.mark.parametrize("line", ["<!DOCTYPE html>", "version https://git-lfs.github.com/spec/v1"])
def test_a_failed_download_is_quoted(tmp_path, suffix, line):
    assert repr(line) in refusal(write(tmp_path, f"log.{suffix}", f"{line}\n<p>a, b, c\n"))


@pytest.mark.parametrize("suffix", ["parquet", "csv.gz", "csv.bz2", "csv.zst", "zip", "xlsx"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    path, text = tmp_path / f"log.{suffix}", CSV + "".join(f"{n},mix,2024-05-18\n" for n in range(300))
    if suffix == "parquet":
        pq.write_table(pa.csv.read_csv(io.BytesIO(text.encode())), path)
    elif suffix == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("log.csv", text)
    elif suffix == "xlsx":
        workbook(tmp_path, events=[line.split(",") for line in text.splitlines()])
    else:
        with pa.output_stream(path) as stream:
            stream.write(text.encode())
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:4] + b"\xff" * (len(whole) - 12) + whole[-8:]):
        path.write_bytes(damaged)
        assert str(path) in refusal(path)


@pytest.mark.parametrize("word", [b"first", b"last", b"activity"])
def test_damaged_text_in_parquet_is_named(tmp_path, word):
    path = tmp_path / "log.parquet"
    log = pa.table({"case": ["1"] * 3000 + ["last"], "activity": ["first"] * 3001})
    pq.write_table(log, path, compression="none", store_schema=False)
    path.write_bytes(path.read_bytes().replace(word, b"\xff" + word[1:]))
    assert str(path) in refusal(path)


def test_binary_ids_are_text_or_hexadecimal():
    assert list(cases(pa.table({"case": [b"\xff\x01", b"a"], "activity": ["mix"] * 2}))) == ["ff01", "a"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_is_replaced_before_it_is_read_is_refused(tmp_path, suffix):
    def save(path, n_rows):
        table = pa.table({"case": [n_rows] * n_rows, "activity": ["mix"] * n_rows})
        (pq.write_table if suffix == "parquet" else pa.csv.write_csv)(table, path)
        return path

    source = open_source(path := save(tmp_path / f"log.{suffix}", 2), ReadSettings())
    save(tmp_path / "new", 5).replace(path)
    with pytest.raises(dt.InputError, match="replaced or changed"):
        list(source.pieces[0].read(Profile()))


def test_a_log_may_grow_while_it_is_read(tmp_path):
    source = open_source(path := write(tmp_path, "log.csv", CSV), ReadSettings())
    path.write_text(CSV + "1,sell,2024-05-18\n")
    os.utime(path, (2e9, 2e9))
    assert sum(map(len, source.pieces[0].read(Profile()))) == 3

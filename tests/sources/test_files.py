import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drift_tasks.settings import ReadSettings
from drift_tasks.sources import memory, open_source, parquet, source
from tests.sources.helpers import cases, read_events, refusal, write

CSV = b"case,activity\n1,a\n1,b\n"
TABLE = pa.table({"case": [1, 1, 2], "activity": ["a", "b", "c"], "day": ["x", "x", "y/z"]})
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_files_are_read_whole_or_not_at_all(tmp_path, suffix):
    data = CODECS[suffix](CSV)
    path = write(tmp_path, f"my.log.CSV.{suffix}", data)
    assert cases(path) == {"1": ("a", "b")}
    assert open_source(path, ReadSettings()).name == "my.log"
    assert "Cannot read" in refusal(write(tmp_path, f"cut.csv.{suffix}", data[:-6]))


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.csv.zip", "w") as archive:
        archive.writestr("log.csv", CSV)
    assert cases(tmp_path / "log.csv.zip") == {"1": ("a", "b")}


def test_parquet_is_known_by_its_content(tmp_path):
    pq.write_table(TABLE, tmp_path / "000_0")
    data = (tmp_path / "000_0").read_bytes()
    others = [write(tmp_path, "a.parquet.gzip", data), write(tmp_path, "b.parquet.gz", gzip.compress(data))]
    for path in [tmp_path / "000_0", *others]:
        assert cases(path) == {"1": ("a", "b"), "2": ("c",)}
    assert "Cannot read" in refusal(write(tmp_path, "cut.parquet", data[:-9]))


def test_hive_folders_are_columns(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, partition_cols=["day"])
    pq.write_table(TABLE.slice(0, 0), tmp_path / "a-empty.parquet")
    write(tmp_path, "_SUCCESS", "")
    events, _ = read_events(tmp_path, by="day")
    assert [event["stream"] for event in events] == ["x", "x", "y/z"]
    assert cases(f"{tmp_path}/day=x*") == {"1": ("a", "b")}
    assert cases(f"{tmp_path}/**/*.parquet") == cases(TABLE)


def test_files_follow_their_numbers_and_may_differ_in_layout(tmp_path):
    write(tmp_path, "part-10.csv", "Activity;lifecycle;CASE\nb;start;1\n")
    write(tmp_path, "part-2.csv", "case,activity\n1,a\n")
    assert cases(tmp_path) == {"1": ("a", "b+start")}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.csv", "case,what\n1,a\n", "b.csv has no column 'activity'"),
        ("b.csv", "case,activity,time\n1,a,2024-01-01\n", "b.csv has times"),
        ("b.docx", "?", "Cannot tell the format"),
        (".hoodie/0.commit", "{}", "Hudi"),
    ],
)
def test_no_file_of_a_folder_is_passed_over(tmp_path, name, text, cause):
    write(tmp_path, "a.csv", CSV)
    write(tmp_path, name, text)
    assert cause in refusal(tmp_path)


def test_what_is_no_source_is_refused(tmp_path):
    assert "no file" in refusal(tmp_path / "absent.csv")
    assert "no file" in refusal(f"{tmp_path}/*.csv")
    assert "Cannot read this list" in refusal([["a"]])
    assert "no encoding" in refusal(write(tmp_path, "a.csv", CSV), encoding="klingon")


def test_pieces_keep_the_order_and_the_row_numbers(tmp_path, monkeypatch):
    for module in (parquet, memory, source):
        monkeypatch.setattr(module, "PIECE_ROWS", 4)
    table = pa.table({"case": [*range(9), None], "activity": list("abcdefghij")})
    pq.write_table(table, tmp_path / "log.parquet", row_group_size=2)
    for place in (table, tmp_path / "log.parquet"):
        events, profile = read_events(place)
        assert len(open_source(place, ReadSettings()).pieces) == 3
        assert "".join(event["activity"] for event in events) == "abcdefghi"
        assert profile.examples["missing_case"][0].endswith("row 10")


def test_reading_files_imports_no_heavy_library(tmp_path):
    write(tmp_path, "a.csv", "case,activity,lifecycle,time\n1,a,start,13/01/2024 10:00\n")
    write(tmp_path, "b.tab", "a\n\nb\n")
    write(
        tmp_path,
        "c.xes",
        '<log><trace/><trace><event><string key="concept:name" value="a"/></event></trace></log>',
    )
    pq.write_table(TABLE, tmp_path / "d.parquet")
    script = (
        "import sys, drift_tasks as dt; [dt.read_log(path) for path in sys.argv[1:]];"
        "print({'pandas', 'sqlalchemy', 'great_expectations'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()], text=True) == "set()\n"
    )

"""Delta and Iceberg tables, written by their own libraries."""

import sys
from datetime import timedelta
from uuid import UUID

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import drift_tasks as dt
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source
from tests.sources.helpers import cases, refusal, utc

START = utc(2024, 1, 1)
WINDOW = {"as_of": "2024-03-20", "lookback": "10d"}


def events(ids=int):
    """A case a day, whose steps are up to ten days apart."""
    days = np.arange(100).repeat(3) + np.random.default_rng(0).uniform(0, 10, (100, 3)).cumsum(1).ravel()
    times = [START + timedelta(days=day) for day in days]
    table = {"case": [ids(n // 3) for n in range(300)], "activity": list("abc") * 100, "time": times}
    return pa.table(table).sort_by("time")


class Delta:
    def __init__(self, folder):
        self.path = folder / "events"

    def append(self, rows):
        deltalake.write_deltalake(self.path, rows, mode="append")

    def table(self):
        return deltalake.DeltaTable(self.path)


class Iceberg:
    def __init__(self, folder):
        self.path = folder / "shop" / "events"
        self.catalog = SqlCatalog("tests", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        self.catalog.create_namespace("shop")

    def append(self, rows):
        self.catalog.create_table_if_not_exists("shop.events", rows.schema).append(rows)

    def table(self):
        return self.catalog.load_table("shop.events")


@pytest.fixture(params=[Delta, Iceberg])
def lake(request, tmp_path):
    return request.param(tmp_path)


def fill(lake, rows):
    for batch in rows.to_batches(50):
        lake.append(pa.table(batch))


def test_the_current_snapshot_is_read(lake):
    fill(lake, events())
    lake.table().delete("activity = 'b'")
    expected = cases(events().filter(pc.field("activity") != "b"))
    assert cases(lake.path) == cases(lake.table()) == expected
    assert "no order" in refusal(lake.path, order="file")


@pytest.mark.parametrize("ids", [int, lambda n: str(UUID(int=n * 7919 % 101))], ids=["growing", "random"])
def test_a_night_reads_its_active_cases_whole_and_no_others(lake, ids):
    rows = events(ids)
    fill(lake, rows)
    assert cases(lake.path, **WINDOW) == cases(rows, **WINDOW) != {}
    seen = rows.filter(pc.field("time") <= utc(2024, 3, 20))
    active = seen.filter(pc.field("time") >= utc(2024, 3, 10))["case"]
    (reader,) = open_source(lake.path, ReadSettings.parse(**WINDOW)).readers
    read = pa.concat_tables(pa.table(batch.columns) for batch in reader.read(dict.fromkeys))
    assert read.sort_by("time").to_pylist() == seen.filter(pc.field("case").isin(active.unique())).to_pylist()


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.date32()])
def test_sessions_and_wall_clock_times_equal_a_full_read(lake, kind):
    rows = events(lambda n: n % 7)
    rows = rows.set_column(2, "time", rows["time"].cast(pa.timestamp("us")).cast(kind))
    rows = rows.append_column("n", pa.array(range(len(rows))))
    fill(lake, rows)
    options = {"session_keys": "case", "session_gap": "3d", "sequence": "n", "timezone": "Asia/Tokyo"}
    assert cases(lake.path, **options, **WINDOW) == cases(rows, **options, **WINDOW)


def test_files_outside_the_period_are_not_opened(lake):
    fill(lake, events())
    (reader,) = open_source(lake.path, ReadSettings.parse(**WINDOW)).readers
    files = sorted(lake.path.rglob("*.parquet"), key=lambda file: file.stat().st_mtime_ns)
    for file in (files[0], files[-1]):
        file.unlink()
    assert sum(map(len, reader.read(dict.fromkeys))) > 30


def test_an_audit_on_worker_processes(lake, tmp_path):
    lake.append(events())
    run = dt.audit(lake.path, tmp_path / "out", workers=1)
    assert (run.audit, run.n_events) == ("events", 300)


def test_a_damaged_table_is_named(lake):
    lake.append(events())
    next(lake.path.rglob("*.parquet")).unlink()
    assert f"Cannot read {lake.path}" in refusal(lake.path)


def test_a_delta_table_on_s3_takes_the_credentials_of_its_address(s3, tmp_path):
    delta = Delta(tmp_path)
    delta.append(events())
    for file in filter(lambda path: path.is_file(), delta.path.rglob("*")):
        s3.location(f"delta/{file.relative_to(delta.path)}").write_bytes(file.read_bytes())
    assert cases(s3.uri("delta"), **WINDOW) == cases(events(), **WINDOW)


def test_a_missing_library_names_its_extra(lake, monkeypatch):
    lake.append(events())
    extra = type(lake).__name__.lower()
    monkeypatch.delitem(sys.modules, f"drift_tasks.sources.{extra}", raising=False)
    for module in ("deltalake", "pyiceberg.expressions"):
        monkeypatch.setitem(sys.modules, module, None)
    assert f"Install this package with the extra `{extra}`" in refusal(lake.path)

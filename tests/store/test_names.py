from datetime import UTC, datetime, timedelta, timezone

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks import store
from drift_tasks.errors import InputError
from drift_tasks.store.names import audit_key, is_run_id, key_of, run_id_of, safe_name
from tests.store.staged import column, day, drift, publish, stream

HOSTILE = [
    "../x",
    "a/b",
    "o'brien",
    "_hidden",
    ".",
    "A",
    "a",
    "a b",
    "a-b",
    "k=v",
    "*",
    "注文",
    "x" * 300,
    "a\n",
]


def test_a_plain_name_stays_readable():
    assert run_id_of(audit_key("orders", False), day(3), None) == "orders_20240104T000000Z"


@given(st.text() | st.text("aA.-_/"), st.none() | st.datetimes(timezones=st.just(UTC)), st.booleans())
def test_any_name_gives_one_visible_file_name(name, as_of, for_check):
    key = audit_key(name, for_check)
    run_id = run_id_of(key, as_of, "content")
    assert is_run_id(run_id)
    assert key_of(run_id) == key
    assert run_id[0].isalnum() and "/" not in run_id and len(run_id) < 128


def test_ids_differ_even_where_case_is_ignored():
    names = [*HOSTILE, *map(safe_name, ["../x", "A"]), "a.check", "a_20240101t000000z", "é", "e\u0301"]
    moments = [day(0), day(0) + timedelta(microseconds=1), None]
    ids = [run_id_of(audit_key(n, check), m, "c") for n in names for m in moments for check in (False, True)]
    assert len({run_id.casefold() for run_id in ids}) == len(ids)


def test_one_moment_has_one_id_in_every_zone():
    in_rome = datetime(2024, 1, 1, 1, tzinfo=timezone(timedelta(hours=1)))
    assert run_id_of("a", in_rome, None) == run_id_of("a", day(0), None)


def test_hostile_names_stay_names(tmp_path):
    out = tmp_path / "deep" / "out"
    for name in HOSTILE:
        run = publish(out, 10, audit=name, streams=[stream(name)], drifts=[drift(5, stream=name)])
        assert column(run, "changes", "stream") == [name]
    assert list(tmp_path.glob("*")) == [out.parent] and list(out.parent.glob("*")) == [out]
    assert sorted(pd.read_parquet(out / "drifts")["audit"]) == sorted(HOSTILE)
    distinct = "count(*) FILTER (audit = stream), count(DISTINCT drift_id)"
    assert duckdb.sql(f"SELECT {distinct} FROM '{out}/drifts/*.parquet'").fetchall() == [(len(HOSTILE),) * 2]


@pytest.mark.parametrize(
    "run_id", ["../runs/orders_20240111T000000Z", "", "..", "a_b/../c", "a_1\n", "a\0_1"]
)
def test_a_crafted_run_id_reaches_no_file(tmp_path, run_id):
    publish(tmp_path, 10)
    with pytest.raises(InputError, match="not a run id"):
        store.open_run(tmp_path, run_id)

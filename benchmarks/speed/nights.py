"""What a night costs as the history before its window grows."""

from datetime import timedelta

import deltalake
import duckdb
import psycopg
import pyarrow.parquet as pq

from benchmarks.speed.bench import ratio
from benchmarks.speed.measure import DRIFT_TASKS, measure
from benchmarks.speed.shapes import copy_to_postgres
from drift_tasks.simulation import SimulationSettings, simulate
from tests.services import postgres_server

_LOOKBACK = ("--lookback", "60d")
_END = "2026-01-01T00:00:00Z"


def nights(bench):
    """A night with a lookback of 60 days"""
    n_events = bench.large // 10
    yield "source", f"a year, {n_events:,} events", "ten years", "ratio"
    histories = [_history(bench.folder, n_events, years) for years in (1, 10)]

    def row(name, sources, *options):
        short, long = (bench.audit(*source, *_LOOKBACK, *options, repeat=2)[0] for source in sources)
        return name, short, long, ratio(long, short)

    as_of = ("--as-of", _END)
    yield row("Parquet", [[path] for path in histories], *as_of)
    yield row("Parquet, without `as_of`", [[path] for path in histories])
    yield row("Hive folders, a file a day", [[_as_hive(path)] for path in histories], *as_of)
    yield row("Delta", [[_as_delta(path)] for path in histories], *as_of)
    with postgres_server() as url:
        tables = [[url, "--table", _in_postgres(path, url)] for path in histories]
        yield row("PostgreSQL, indexed by time and by case", tables, *as_of)


def replay(bench):
    """A replay of a year of nights"""
    yield "events", "an audit of the whole year", "`replay`", "ratio"
    history = _history(bench.folder, n_events := bench.large // 100, 1)
    audit, replayed = bench.audit(history, repeat=2)[0], measure(DRIFT_TASKS, "replay", history, *_LOOKBACK)
    yield f"{n_events:,}", audit, replayed, ratio(replayed, audit)


def _history(folder, n_events, years):
    """The same year again and again, in time order. Its cases last about five days."""
    path = folder / f"history-{n_events}-{years}.parquet"
    if not path.exists():
        n_cases = n_events // 11
        settings = SimulationSettings(cases=n_cases, drifts=0, period=timedelta(365), in_flight=n_cases / 73)
        simulated = duckdb.from_arrow(simulate(settings).to_arrow())
        simulated.query(
            "events",
            f"SELECT 'case-' || ({years} - back) || '-' || case_id AS case_id, activity, "
            f"timestamp - to_hours(8760 * back) AS timestamp FROM events, range({years}) years(back)",
        ).filter(f"timestamp <= '{_END}'").order("timestamp").write_parquet(str(path))
    return path


def _as_hive(path):
    if not (folder := path.with_suffix(".hive")).exists():
        days = duckdb.read_parquet(str(path)).project("*, timestamp::date AS day").to_arrow_table()
        pq.write_to_dataset(
            days, folder, ["day"], max_partitions=4000, max_open_files=100, preserve_order=True
        )
    return folder


def _as_delta(path):
    if not (folder := path.with_suffix(".delta")).exists():
        months = duckdb.read_parquet(str(path)).project("*, strftime(timestamp, '%Y-%m') AS month")
        deltalake.write_deltalake(folder, months.to_arrow_table(), partition_by=["month"])
    return folder


def _in_postgres(path, url):
    csv = path.with_suffix(".csv")
    duckdb.read_parquet(str(path)).write_csv(str(csv))
    table = copy_to_postgres(csv, url)
    csv.unlink()
    with psycopg.connect(url) as database:
        for column in ("timestamp", "case_id"):
            database.execute(f"CREATE INDEX ON {table} ({column})")
    return table

"""Logs of the shapes that stress different parts of an audit. Each is made once and kept."""

from pathlib import Path

import duckdb
import psycopg

from drift_tasks.simulation import SimulationSettings, simulate, write

_LOAN = {"process": "loan", "pattern": "re", "drifts": 3}
_COLUMNS = "'case-' || case_id AS case_id, activity, timestamp"

# name: the simulated process, and the query that reshapes its events
SHAPES = {
    "few-variants": (_LOAN, _COLUMNS),
    "distinct-cases": ({"process": "random", "activities": 120, "drifts": 3, "noise": 0.25}, _COLUMNS),
    "10000-streams": (_LOAN, f"{_COLUMNS}, 's' || hash(case_id) % 10000 AS tenant"),
    "skewed-streams": (
        _LOAN,
        f"{_COLUMNS}, if(hash(case_id) % 10 > 0, 'main', 's' || hash(case_id, 1) % 1000) AS tenant",
    ),
    "2000-activities": ({"process": "random", "activities": 2000, "drifts": 3}, _COLUMNS),
    "huge-cases": (_LOAN, "'case-' || hash(case_id) % {millions} AS case_id, activity, timestamp"),
}


def split_by(shape: str) -> str | None:
    return "tenant" if "tenant" in SHAPES[shape][1] else None


def log_file(folder: Path, shape: str, n_events: int, shuffled: bool = True, suffix: str = "parquet") -> Path:
    path = folder / f"{shape}-{n_events}-{'shuffled' if shuffled else 'sorted'}.{suffix}"
    if path.exists():
        return path
    process, columns = SHAPES[shape]
    events_per_case = simulate(SimulationSettings(cases=1000, **process)).log.n_events / 1000
    settings = SimulationSettings(cases=round(n_events / events_per_case), **process)
    draft = folder / f"draft.{suffix}"
    if suffix == "xes":
        write(draft, settings)
        return draft.rename(path)
    simulated = folder / "simulated.parquet"
    write(simulated, settings)
    columns = columns.format(millions=max(n_events // 1_000_000, 1))
    order = "hash(case_id, timestamp)" if shuffled else "timestamp"
    with duckdb.connect(config={"temp_directory": str(folder / "duckdb")}) as database:
        database.read_parquet(str(simulated)).to_view("events")
        database.execute(f"COPY (SELECT {columns} FROM events ORDER BY {order}) TO ?", [str(draft)])
    simulated.unlink()
    return draft.rename(path)


def streams_file(folder: Path, n_streams: int, n_cases: int) -> Path:
    """Streams of `n_cases` each."""
    path = folder / f"streams-{n_streams}-{n_cases}.parquet"
    if not path.exists():
        events = simulate(SimulationSettings(cases=n_streams * n_cases, **_LOAN)).to_arrow()
        columns = f"{_COLUMNS}, 's' || dense_rank() OVER (ORDER BY case_id) % {n_streams} AS tenant"
        duckdb.from_arrow(events).project(columns).order("timestamp").write_parquet(str(path))
    return path


def copy_to_postgres(csv: Path, url: str) -> str:
    """Returns the new table's name."""
    table = csv.stem.replace("-", "_")
    with psycopg.connect(url) as database, database.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {table} (case_id text, activity text, timestamp timestamptz)")
        with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(csv.read_bytes())
        cursor.execute(f"ANALYZE {table}")
    return table

"""Small logs for the pipeline's tests, and a way to compare whole runs."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drift_tasks.simulation import SimulationSettings, simulate
from drift_tasks.tables import TABLES


def loan_events(**settings):
    return simulate(SimulationSettings(**{"cases": 3000, "drifts": 2} | settings)).to_arrow()


def with_streams(**logs):
    tables = [log.append_column("tenant", pa.array([name] * len(log))) for name, log in logs.items()]
    return pa.concat_tables(table.cast(tables[0].schema) for table in tables)


def write_shuffled(events, path):
    order = np.random.default_rng(0).permutation(len(events))
    pq.write_table(events.take(order), path, row_group_size=5000)
    return path


def results(run):
    """Every table, without what may differ between equal runs."""
    tables = {name: run.table(name) for name in TABLES}
    tables["runs"] = tables["runs"].drop_columns(["settings", "timings"])
    return {name: table.to_pylist() for name, table in tables.items()}

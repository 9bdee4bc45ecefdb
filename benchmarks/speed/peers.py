"""What a user would run instead. Each takes a file as its first argument."""

POLARS_GROUPING = """
import sys, polars as pl
events = pl.scan_parquet(sys.argv[1]).with_columns(pl.col("activity").cast(pl.Categorical))
events.group_by("case_id").agg(pl.col("activity").sort_by("timestamp")).collect()
"""

DUCKDB_PAIRS = """
import sys, duckdb
duckdb.execute(
    "SELECT activity, next, count(*) FROM (SELECT activity, lead(activity) "
    "OVER (PARTITION BY case_id ORDER BY timestamp) AS next FROM read_parquet(?)) GROUP BY ALL",
    [sys.argv[1]],
).fetchall()
"""

ARROW_READING = """
import sys, pyarrow.parquet as pq
pq.read_table(sys.argv[1], read_dictionary=["activity"])
"""

_PM4PY_READ = """
import sys, pandas, pm4py
if sys.argv[1].endswith(".parquet"):
    frame = pm4py.format_dataframe(pandas.read_parquet(sys.argv[1]), "case_id", "activity", "timestamp")
else:
    frame = pm4py.read_xes(sys.argv[1])
"""
_BOSE = """
from pm4py.algo.concept_drift import algorithm
algorithm.apply(frame)
"""
_DECLARE = """
pm4py.discover_declare(frame)
"""

PM4PY_DETECT = _PM4PY_READ + _BOSE
PM4PY_MINE = _PM4PY_READ + _DECLARE
PM4PY_AUDIT = _PM4PY_READ + _BOSE + _DECLARE

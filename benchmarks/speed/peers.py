"""What a user would run instead. Each takes a file as its first argument."""

DUCKDB_GROUPING = """
import sys, duckdb
duckdb.execute(
    "CREATE TEMP TABLE cases AS SELECT case_id, list(activity ORDER BY timestamp) AS trace "
    "FROM read_parquet(?) GROUP BY case_id",
    [sys.argv[1]],
)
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

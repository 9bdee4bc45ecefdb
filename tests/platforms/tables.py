from datetime import UTC, datetime

import pyarrow as pa

from drift_tasks.tables import FORMAT_VERSION, TABLES

_VALUES = {
    "text": "o'brien \\ 注文 😀 :x %s",
    "int": 2**40,
    "float": 1 / 3,
    "bool": True,
    "time": datetime(2024, 1, 2, 3, 4, 5, 678901, UTC),
    "texts": ["a'", '"b', "😀"],
}


def filled(name, run_id):
    """A result table with a value in every column, and but for `runs` a second row of nulls."""
    own = {"run_id": run_id, "format_version": FORMAT_VERSION}
    full = {column.name: _VALUES[column.type] for column in TABLES[name].columns} | own
    return pa.Table.from_pylist([full] if name == "runs" else [full, own], TABLES[name].schema)

from datetime import UTC

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.log.arrays import to_rows

SCHEMA = pa.schema([("time", pa.timestamp("us", "UTC")), ("names", pa.list_(pa.string()))])
ROWS = st.fixed_dictionaries(
    {"time": st.none() | st.datetimes(timezones=st.just(UTC)), "names": st.none() | st.lists(st.text("ab"))}
)


@given(st.lists(ROWS), st.integers(0, 3))
def test_rows_are_those_that_arrow_gives(rows, cut):
    whole = pa.Table.from_pylist(rows, SCHEMA)
    table = pa.concat_tables([whole[cut:], whole[:cut]])
    assert to_rows(table) == table.to_pylist()

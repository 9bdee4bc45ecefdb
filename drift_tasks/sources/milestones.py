"""Tables with a row for each case and a time column for each activity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import text_array, to_arrow
from drift_tasks.sources.contents import PLACEHOLDER
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import as_text, decoded, is_blank, matches

MILESTONE, MILESTONE_TIME, MILESTONE_RANK = "(milestone)", "(time of milestone)", "(rank of milestone)"
_NO_DATE = (
    r"^(0000-?00-?00|0001-01-01|1899-12-3|1900-01-01|1970-01-01([ T]00:00|$)|2999-12-31|9999-?12-?31|0$)"
)


def unpivoted(rows: Rows, milestones: Sequence[str]) -> Rows:
    """A row for each milestone that was reached. A row that has reached none is left out."""
    columns = [decoded(rows.columns[name]) for name in milestones]
    texts = [as_text(column) for column in columns]
    is_reached = np.column_stack(
        [~(is_blank(text) | matches(text, f"{_NO_DATE}|{PLACEHOLDER}")) for text in texts]
    )
    row_of, rank = np.nonzero(is_reached)
    times = pa.concat_arrays(columns if len({column.type for column in columns}) == 1 else texts)
    names = pa.DictionaryArray.from_arrays(to_arrow(rank.astype(np.int32)), text_array(milestones))
    added = {
        MILESTONE: names,
        MILESTONE_TIME: times.take(to_arrow(rank * len(rows) + row_of)),
        MILESTONE_RANK: to_arrow(rank),
    }
    others = {name: values for name, values in rows.columns.items() if name not in milestones}
    events = replace(rows, columns=others).take(row_of)
    n_unreached = int(np.count_nonzero(~is_reached.any(axis=1)))
    return replace(events, columns=events.columns | added, n_left_out=rows.n_left_out + n_unreached)

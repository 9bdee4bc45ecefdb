"""Cases as an Arrow table, the form in which they are sorted and staged.

Its columns are `stream`, `key` and `tie` (their order), `case_id`, `trace`, and perhaps `start`, `end` and
`event_times`.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Ints, to_arrow, to_numpy
from drift_tasks.log.eventlog import EventLog, Ragged, Span

ORDER_COLUMNS = ("stream", "key", "tie")


def sort_cases(cases: pa.Table, rows: Ints | None = None) -> pa.Table:
    """These rows, or all, by stream and position."""
    rows = np.arange(len(cases)) if rows is None else rows
    streams, keys, ties = (to_numpy(cases[name])[rows] for name in ORDER_COLUMNS)
    # A sort by one column is several times as fast as one by three, and most keys need no tie-break.
    order = np.argsort(keys)
    is_tied = np.zeros(len(order), np.bool_)
    repeated = np.flatnonzero(np.diff(keys[order]) == 0)
    is_tied[repeated] = is_tied[repeated + 1] = True
    tied = order[is_tied]
    order[is_tied] = tied[np.lexsort((ties[tied], keys[tied]))]
    if streams.any():
        order = order[np.argsort(streams[order], kind="stable")]
    if len(rows) == len(cases) and (order[1:] > order[:-1]).all():
        return cases
    return cases.take(to_arrow(rows[order]))


def stream_spans(cases: pa.Table) -> dict[int, Span]:
    """The rows of each stream among sorted cases."""
    streams = to_numpy(cases["stream"])
    bounds = np.flatnonzero(np.diff(streams, prepend=-1, append=-1)).tolist()
    return {int(streams[start]): Span(start, end) for start, end in pairwise(bounds)}


def to_log(cases: pa.Table, activities: tuple[str, ...]) -> EventLog:
    """The ordered cases of one stream, whose traces hold indices into `activities`."""
    names, ids = cases.column_names, cases["case_id"]
    return EventLog(
        activities,
        *Ragged.from_arrow(cases["trace"]).factorize(),
        ids.chunk(0) if ids.num_chunks == 1 else ids.combine_chunks(),
        to_numpy(cases["start"]) if "start" in names else None,
        to_numpy(cases["end"]) if "end" in names else None,
        Ragged.from_arrow(cases["event_times"]) if "event_times" in names else None,
    )

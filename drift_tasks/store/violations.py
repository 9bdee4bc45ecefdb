"""Violations in the ledger. There may be millions, so they are matched by a join."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import to_arrow
from drift_tasks.store.ledger import LEDGER, Viewpoint, with_columns

_KEY = ["stream", "case_id", "rule"]


def enter_violations(
    found: pa.Table, streams: pa.Table, known: pa.Table, view: Viewpoint
) -> tuple[pa.Table, pa.Table]:
    """The run's violations with `is_new` filled in, and the ledger's new entries for violations."""
    if not len(found) and not len(known):
        return found, known
    seen = _as_entries(found, streams, view)
    matches = _match(seen, known, streams)
    before = known.select(["first_run", "sent", "sent_to"]).take(matches)
    seen = with_columns(seen, **{name: pc.coalesce(before[name], seen[name]) for name in before.column_names})
    superseded = pc.fill_null(pc.less_equal(known["judged_at"], _time(view.as_of)), True)
    is_seen = pc.is_in(_row_numbers(known), matches)
    kept = _withdraw(known, superseded, streams, view).filter(pc.invert(pc.and_(superseded, is_seen)))
    is_added = pc.fill_null(superseded.take(matches), True)
    added = seen if pc.all(is_added).as_py() else seen.filter(is_added)  # A copy would double the memory.
    is_new = pc.equal(seen["first_run"], view.run_id)
    return with_columns(found, is_new=is_new), pa.concat_tables([kept, added])


def _as_entries(found: pa.Table, streams: pa.Table, view: Viewpoint) -> pa.Table:
    renamed = {"description": "summary", "event_time": "start_time"}
    return with_columns(
        LEDGER.conform(found.select([*_KEY, "event_index", *renamed]).rename_columns(renamed)),
        kind="violation",
        earliest=_first_times(found, streams),
        first_run=view.run_id,
        last_run=view.run_id,
        judged_at=view.as_of,
        sent=False,
        sent_to=0,
    )


def _match(seen: pa.Table, known: pa.Table, streams: pa.Table) -> pa.ChunkedArray:
    """For each violation that this run sees, its row among the known ones, or null.

    A case id can be used again, as when each night's file holds one day. A case comes with all its events,
    so it is another case if the offending event that one run saw is older than all that the other saw.
    Without times, the offending event's index tells them apart.
    """
    ours = seen.select([*_KEY, "event_index", "start_time"]).append_column("seen", _row_numbers(seen))
    theirs = known.select([*_KEY, "event_index", "earliest"]).append_column("known", _row_numbers(known))
    theirs = theirs.filter(
        pc.fill_null(pc.greater_equal(known["start_time"], _first_times(known, streams)), True)
    )
    pairs = ours.join(theirs, _KEY, join_type="inner", right_suffix="_known", use_threads=False)
    is_same = pc.coalesce(
        pc.greater_equal(pairs["start_time"], pairs["earliest"]),
        pc.equal(pairs["event_index"], pairs["event_index_known"]),
        True,
    )
    pairs = (
        pairs.select(["seen", "known"])
        .filter(is_same)
        .group_by("seen", use_threads=False)
        .aggregate([("known", "min")])
    )
    return pairs["known_min"].take(pc.index_in(ours["seen"], pairs["seen"]))


def _withdraw(known: pa.Table, superseded: pa.ChunkedArray, streams: pa.Table, view: Viewpoint) -> pa.Table:
    """Mark as withdrawn all that this run covered. Those that it saw again are replaced afterwards."""
    since, start = _first_times(known, streams), _time(view.window_start)
    since = pc.if_else(pc.fill_null(pc.less(since, start), False), start, since)
    covered = pc.or_(
        pc.fill_null(pc.greater_equal(known["start_time"], since), False),
        pc.equal(known["last_run"], view.run_id),
    )
    refuted = pc.and_(covered, superseded)
    return with_columns(
        known,
        withdrawn_by=pc.if_else(
            refuted, pc.fill_null(known["withdrawn_by"], view.run_id), known["withdrawn_by"]
        ),
        judged_at=pc.if_else(refuted, _time(view.as_of), known["judged_at"]),
    )


def _first_times(rows: pa.Table, streams: pa.Table) -> pa.ChunkedArray:
    return streams["first_time"].take(pc.index_in(rows["stream"], streams["stream"]))


def _row_numbers(table: pa.Table) -> pa.Array:
    return to_arrow(np.arange(len(table)))


def _time(moment: object) -> pa.Scalar:
    return pa.scalar(moment, LEDGER.schema.field("judged_at").type)

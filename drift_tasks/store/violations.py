"""Violations in the ledger. There may be millions, so they are matched by a join."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import to_arrow, to_numpy, with_nulls
from drift_tasks.store.ledger import CARRIED, LEDGER, Viewpoint, with_columns

JUDGED = pa.schema([("stream", pa.string()), ("case_id", pa.string()), ("is_due", pa.bool_())])
"""The cases that a check judged: those due in its period, and earlier ones whose rows may have come late."""

_CASE = ["stream", "case_id"]
_COMPARED = [*_CASE, "event_index", "start_time", "earliest", "judged_at", "withdrawn_by", "row"]
NOVELTY = "OnlyKnown"
UNNAMED_NOVELTY = "Only known activities occur."
"""In format 1, the sentence of a case's one violation of that rule, at its first unknown activity."""


def enter_check(
    tables: Mapping[str, pa.Table], known: pa.Table, view: Viewpoint, judged: pa.Table | None = None
) -> tuple[dict[str, pa.Table], pa.Table]:
    """The tables with `is_new` filled in, and the ledger's new entries for violations.

    Of the cases that were not due, the tables keep only those with something new.
    """
    found, scores, streams = tables["violations"], tables["scores"], tables["streams"]
    if not len(found) and not len(known):
        return dict(tables), known
    seen = _as_entries(found, streams, view)
    matches = _match(seen, known, streams, is_scored=len(scores) > 0)
    before = known.select(CARRIED).take(matches)
    seen = with_columns(seen, **{name: pc.coalesce(before[name], seen[name]) for name in CARRIED})
    superseded = pc.fill_null(pc.less_equal(known["judged_at"], _time(view.as_of)), True)
    is_seen = _marked(len(known), matches.drop_null())
    if len(scores):  # A case that is still flagged is not withdrawn when its reasons change.
        is_seen = pc.or_(is_seen, pc.and_(_among(known, scores), _is_in_log(known, streams)))
    kept = _withdraw(known, superseded, streams, view, judged).filter(pc.invert(pc.and_(superseded, is_seen)))
    is_added = pc.fill_null(superseded.take(matches), True)
    added = seen if pc.all(is_added).as_py() else seen.filter(is_added)  # A copy would double the memory.
    found = with_columns(found, is_new=pc.equal(seen["first_run"], view.run_id))
    return _current({**tables, "violations": found}, judged), pa.concat_tables([kept, added])


def _current(tables: dict[str, pa.Table], judged: pa.Table | None) -> dict[str, pa.Table]:
    found, scores, streams = tables["violations"], tables["scores"], tables["streams"]
    new = found.select(_CASE).filter(found["is_new"])
    if len(scores):
        scores = with_columns(scores, is_new=_among(scores, new))
    if judged is not None:
        shown = pa.concat_tables([new, judged.select(_CASE).filter(judged["is_due"])])
        found, scores = (rows.filter(_among(rows, shown)) for rows in (found, scores))
        is_cleared = pc.and_not(
            pc.equal(streams["verdict"], "violated"), pc.is_in(streams["stream"], found["stream"])
        )
        cleared = pc.if_else(pc.is_in(streams["stream"], tables["shifts"]["stream"]), "shifted", "conforming")
        streams = with_columns(streams, verdict=pc.if_else(is_cleared, cleared, streams["verdict"]))
    return tables | {"violations": found, "scores": scores, "streams": streams}


def _as_entries(found: pa.Table, streams: pa.Table, view: Viewpoint) -> pa.Table:
    renamed = {"description": "summary", "event_time": "start_time"}
    return with_columns(
        LEDGER.conform(found.select([*_CASE, "rule", "event_index", *renamed]).rename_columns(renamed)),
        kind="violation",
        earliest=_first_times(found, streams),
        first_run=view.run_id,
        last_run=view.run_id,
        judged_at=view.as_of,
        sent=False,
        sent_to=0,
    )


def _match(seen: pa.Table, known: pa.Table, streams: pa.Table, is_scored: bool) -> pa.Array:
    """For each violation that this run sees, its row among the known ones, or null."""
    if not len(known):
        return pa.nulls(len(seen), pa.int64())
    ours, theirs = (
        rows.append_column("row", _row_numbers(rows)).select([*_COMPARED, "rule", "summary"])
        for rows in (seen, known)
    )
    theirs = theirs.filter(_is_in_log(known, streams))
    # Each unknown activity is a violation of its own, and its summary names it.
    is_novelty = pc.equal(ours["rule"], NOVELTY)
    novelties, others = ours.filter(is_novelty), ours.filter(pc.invert(is_novelty))
    unnamed = theirs.filter(pc.equal(theirs["summary"], UNNAMED_NOVELTY))
    joins = [
        _pairs(others, theirs, "rule"),
        _pairs(novelties, theirs, "summary"),
        _pairs(novelties, unnamed, "event_index"),
    ]
    if is_scored:
        # Another reason for events that were judged before is no news.
        pairs = _pairs(others, theirs)
        joins.append(
            pairs.filter(pc.fill_null(pc.less_equal(pairs["start_time"], pairs["judged_at_known"]), True))
        )
    matches = np.full(len(seen), len(known))
    for pairs in reversed(joins):  # The earlier ways of matching prevail.
        rows = to_numpy(pairs["row"])
        matches[rows] = len(known)
        np.minimum.at(matches, rows, to_numpy(pairs["row_known"]))
    return with_nulls(matches, matches < len(known))


def _pairs(ours: pa.Table, theirs: pa.Table, *key: str) -> pa.Table:
    """A case id can be used again, as when each night's file holds one day.

    A case comes with all its events, so it is another case if the offending event that one run saw is older
    than all that the other saw. Without times, the offending event's index tells them apart.
    """
    ours, theirs = (rows.select(list(dict.fromkeys([*key, *_COMPARED]))) for rows in (ours, theirs))
    pairs = ours.join(theirs, [*_CASE, *key], join_type="inner", right_suffix="_known", use_threads=False)
    their_index = pairs["event_index" if "event_index" in key else "event_index_known"]
    is_same_case = pc.coalesce(
        pc.greater_equal(pairs["start_time"], pairs["earliest_known"]),
        pc.equal(pairs["event_index"], their_index),
        True,
    )
    is_relapse = pc.and_(
        pc.is_valid(pairs["withdrawn_by_known"]),
        pc.fill_null(pc.greater(pairs["start_time"], pairs["start_time_known"]), False),
    )
    return pairs.filter(pc.and_not(is_same_case, is_relapse))


def _withdraw(
    known: pa.Table, superseded: pa.ChunkedArray, streams: pa.Table, view: Viewpoint, judged: pa.Table | None
) -> pa.Table:
    """Mark as withdrawn all that this run covered. Those that it saw again are replaced afterwards."""
    covered = pc.fill_null(pc.greater_equal(known["start_time"], _first_times(known, streams)), False)
    if view.window_start is not None:
        is_recent = pc.fill_null(pc.greater_equal(known["start_time"], _time(view.window_start)), False)
        covered = pc.and_(covered, is_recent if judged is None else pc.or_(is_recent, _among(known, judged)))
    refuted = pc.and_(pc.or_(covered, pc.equal(known["last_run"], view.run_id)), superseded)
    return with_columns(
        known,
        withdrawn_by=pc.if_else(
            refuted, pc.fill_null(known["withdrawn_by"], view.run_id), known["withdrawn_by"]
        ),
        judged_at=pc.if_else(refuted, _time(view.as_of), known["judged_at"]),
    )


def _among(rows: pa.Table, cases: pa.Table) -> pa.Array:
    """Which rows are of these cases."""
    numbered = rows.select(_CASE).append_column("row", _row_numbers(rows))
    members = numbered.join(cases.select(_CASE), _CASE, join_type="left semi", use_threads=False)
    return _marked(len(rows), members["row"])


def _marked(n_rows: int, rows: pa.Array | pa.ChunkedArray) -> pa.Array:
    return to_arrow(np.bincount(to_numpy(rows), minlength=n_rows)).cast(pa.bool_())


def _is_in_log(known: pa.Table, streams: pa.Table) -> pa.ChunkedArray:
    return pc.fill_null(pc.greater_equal(known["start_time"], _first_times(known, streams)), True)


def _first_times(rows: pa.Table, streams: pa.Table) -> pa.ChunkedArray:
    return streams["first_time"].take(pc.index_in(rows["stream"], streams["stream"]))


def _row_numbers(table: pa.Table) -> pa.Array:
    return to_arrow(np.arange(len(table)))


def _time(moment: object) -> pa.Scalar:
    return pa.scalar(moment, LEDGER.schema.field("judged_at").type)

"""Planned changes, whose findings are recorded but not alerted on."""

from collections.abc import Sequence
from datetime import timedelta
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from drift_tasks.log.arrays import to_arrow
from drift_tasks.settings import MuteSettings
from drift_tasks.store.ledger import follows, is_in
from drift_tasks.store.names import digest

_LEEWAY = timedelta(days=1)
"""A change's date is an estimate, which may fall a little before the moment for which it was planned."""


class Mute(MuteSettings):
    @property
    def mute_id(self) -> str:
        return f"mute-{digest(self.model_dump_json(), 8)}"

    def covers(self, ledger: pa.Table) -> pa.ChunkedArray:
        began = pc.coalesce(ledger["changed_at"], ledger["start_time"], ledger["judged_at"])
        moments = (self.since - min(_LEEWAY, self.until - self.since), self.since, self.until)
        early, since, until = (pa.scalar(moment, began.type) for moment in moments)
        since = pc.if_else(is_in(ledger["kind"], "violation"), since, early)
        tests = [pc.greater_equal(began, since), pc.less_equal(began, until)]
        if self.streams:
            tests.append(is_in(ledger["stream"], *self.streams))
        if self.perspectives:
            tests.append(is_in(perspectives_of(ledger), *self.perspectives))
        if self.attributes:
            tests.append(_lists_any(ledger["attributes"], self.attributes))
        if self.activities:
            quoted = (pc.match_substring(ledger["summary"], f"“{name}”") for name in self.activities)
            in_rule = pc.and_(is_in(ledger["kind"], "violation"), reduce(pc.or_, quoted))
            tests.append(pc.or_kleene(_lists_any(ledger["activities"], self.activities), in_rule))
        return pc.fill_null(reduce(pc.and_, tests), False)


def to_json(mutes: Sequence[Mute]) -> bytes:
    return TypeAdapter(list[Mute]).dump_json(list(mutes), indent=2)


def is_muted(ledger: pa.Table, mutes: Sequence[Mute]) -> pa.ChunkedArray:
    """What follows from a planned change is planned too."""
    none = pc.is_null(ledger["kind"])  # False in every row.
    covered = reduce(pc.or_, (mute.covers(ledger) for mute in mutes), none)
    return pc.or_(covered, follows(ledger, covered))


def is_heeded(ledger: pa.Table, mutes: Sequence[Mute]) -> pa.ChunkedArray:
    """Muted or acknowledged, and so neither alerted on nor tripping a gate."""
    return pc.or_(is_muted(ledger, mutes), pc.is_valid(ledger["acknowledged_at"]))


def perspectives_of(ledger: pa.Table) -> pa.ChunkedArray:
    return pc.fill_null(ledger["perspective"], "rules")


def _lists_any(lists: pa.ChunkedArray, names: Sequence[str]) -> pa.Array:
    rows = pc.list_parent_indices(lists).filter(is_in(pc.list_flatten(lists), *names))
    return pc.is_in(to_arrow(np.arange(len(lists))), rows)

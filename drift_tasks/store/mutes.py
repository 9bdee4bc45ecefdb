"""Planned changes, whose findings are recorded but not alerted on."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, model_validator

from drift_tasks.log.arrays import to_arrow
from drift_tasks.settings import Moment, Settings
from drift_tasks.store.ledger import is_in
from drift_tasks.store.names import digest

Perspective = Literal["flow", "time", "volume", "resource", "data", "rules", "feed"]

LISTED = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


def _through_the_day(value: object) -> object:
    """“Until 9 March” takes in the ninth."""
    is_day = type(value) is date or (isinstance(value, str) and len(value) == len("2025-03-09"))
    return f"{value}T23:59:59.999999" if is_day else value


class Mute(Settings):
    """It covers the findings that begin between its dates and match all else that it names."""

    since: Moment
    """The first moment covered (ISO 8601; UTC without an offset)."""
    until: Annotated[Moment, BeforeValidator(_through_the_day)]
    """The last moment covered. A date alone takes in that whole day."""
    activities: Annotated[tuple[str, ...], LISTED] = ()
    """Only findings about any of these activities, separated by commas."""
    attributes: Annotated[tuple[str, ...], LISTED] = ()
    """Only findings about, or confined by, any of these columns."""
    streams: Annotated[tuple[str, ...], LISTED] = ()
    """Only findings in these streams."""
    perspectives: Annotated[tuple[Perspective, ...], LISTED] = ()
    """Only findings of these perspectives: flow, time, volume, resource, data, rules, feed."""
    reason: str | None = None
    """Why, for those who read the status later."""

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.until <= self.since:
            raise ValueError("A mute must end after it begins. Give a later time as until")
        return self

    @property
    def mute_id(self) -> str:
        return f"mute-{digest(self.model_dump_json(), 8)}"

    def covers(self, ledger: pa.Table) -> pa.ChunkedArray:
        began = pc.coalesce(ledger["changed_at"], ledger["start_time"], ledger["judged_at"])
        since, until = (pa.scalar(moment, began.type) for moment in (self.since, self.until))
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


def is_muted(ledger: pa.Table, mutes: Sequence[Mute]) -> pa.ChunkedArray:
    """What follows from a planned change is planned too."""
    covered = reduce(pc.or_, (mute.covers(ledger) for mute in mutes), pc.is_null(ledger["kind"]))
    causes = ledger["finding_id"].filter(covered)
    return pc.or_(covered, pc.is_in(ledger["cause_id"], causes, skip_nulls=True))


def perspectives_of(ledger: pa.Table) -> pa.ChunkedArray:
    return pc.fill_null(ledger["perspective"], "rules")


def _lists_any(lists: pa.ChunkedArray, names: Sequence[str]) -> pa.Array:
    rows = pc.list_parent_indices(lists).filter(is_in(pc.list_flatten(lists), *names))
    return pc.is_in(to_arrow(np.arange(len(lists))), rows)

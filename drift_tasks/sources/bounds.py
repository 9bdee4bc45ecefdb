"""`as_of` and `lookback` as bounds on a time column, which a database or a lake applies itself."""

from datetime import datetime, timedelta
from typing import NamedTuple, Self

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import Columns


class Bounds(NamedTuple):
    keys: tuple[str, ...]
    time: str
    moments: dict[str, datetime]
    """`until`, and with a lookback `since` and `linked`.

    A case with an event from `since` to `linked` may have begun earlier, so its earlier rows are needed too.
    """

    @classmethod
    def of(cls, columns: Columns, schema: pa.Schema, settings: ReadSettings, table: object) -> Self | None:
        """None unless the table's times are of a type that it can compare."""
        if columns.time is None and columns.sequence is None:
            raise InputError(
                f"Rows of a table have no order, and {table} has no times. Name a column that orders "
                "its events with `timestamp` or `sequence`."
            )
        as_of, lookback = settings.as_of, settings.lookback
        kind = schema.field(columns.time).type if as_of and columns.time in schema.names else pa.null()
        if not (as_of and columns.time and (pa.types.is_timestamp(kind) or pa.types.is_date(kind))):
            return None
        slack = timedelta(0)
        if getattr(kind, "tz", None) is None:
            # Wall-clock times are within a day of UTC. The exact cut follows once they are converted.
            as_of, slack = as_of.replace(tzinfo=None), timedelta(days=settings.timezone != "UTC")
        moments = {"until": as_of + slack}
        if lookback:
            moments |= {"since": as_of - lookback - slack, "linked": moments["until"]}
        if lookback and settings.session_gap:  # A day more, since a date stands for all of its day.
            reach = settings.session_gap + slack + timedelta(days=pa.types.is_date(kind))
            moments["linked"] = min(moments["since"] + reach, moments["until"])
        return cls(columns.keys, columns.time, moments)

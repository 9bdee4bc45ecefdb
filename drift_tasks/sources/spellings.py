"""Times as people and programs write them."""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.sources.vectors import integers, matches, null_where, replaced, text_scalar, to_mask

SECOND = 1_000_000
DAY = 86_400 * SECOND
ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
"""The orders in which a date of three numbers may be meant, when it does not begin with a whole year."""

_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"[\s\p{Z}]*(?:(?P<half>[AP])\.?M\.?)?\s*(?P<zone>(?:Z|UTC|GMT)?(?:[+-]\d\d(?::?\d\d)?)?)(?: UTC)?"
)
_TIME = rf"^(?P<date>[^:]{{5,40}}?)(?:(?:T|[\s,:_]+){_CLOCK}(?: (?P<year>\d{{4}}))?)?$"
_COMPACT = {
    r"^(\d{14})(\d+)$": r"\1.\2",
    r"^(\d{8})[T _-]?(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[T _]?(\d\d)(\d\d)(Z?)$": r"\1 \2:\3\4",
}
_WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(ST|ND|RD|TH)\b")
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_NO_VALUE = np.iinfo(np.int64).min


class Clock(NamedTuple):
    micros: Ints
    """Since 1970: in UTC, or on the wall clock where `is_local`."""
    is_read: Bools
    is_local: Bools


def read_iso(texts: pa.Array) -> Clock | None:
    """Arrow's own parser, ten times as fast as the general one, for columns that it reads entirely."""
    for zone in (None, "UTC"):
        try:
            # A failed cast pays for a message per value, so one value goes first.
            texts[:1].cast(pa.timestamp("us", zone))
            times = texts.cast(pa.timestamp("us", zone))
        except pa.ArrowInvalid:
            continue
        return Clock(integers(times), to_mask(times.is_valid()), np.full(len(texts), zone is None))
    return None


def read_spelled(texts: pa.Array, order: str | None) -> Clock:
    """A date, then perhaps a time of day and an offset. Without `order`, `01/02/2024` stays unread."""
    spelled = pc.ascii_upper(texts)
    if matches(spelled, r"^\d{8}").any():
        for compact, spaced in _COMPACT.items():
            spelled = replaced(spelled, compact, spaced)
    found = pc.extract_regex(spelled, _TIME)
    parts = {
        field.name: part.fill_null(text_scalar(""))
        for field, part in zip(found.type, found.flatten(), strict=True)
    }
    dates = pc.binary_join_element_wise(parts["date"], parts["year"], text_scalar(" ")).dictionary_encode()
    days = np.array([_days(text, order) for text in dates.dictionary.to_pylist()], np.int64)
    zones = parts["zone"].dictionary_encode()
    offsets = np.array([_offset(text) for text in zones.dictionary.to_pylist()], np.int64)
    day, offset = days[integers(dates.indices)], offsets[integers(zones.indices)]
    time_of_day, is_read = _time_of_day(parts)
    is_read &= (day != _NO_VALUE) & (offset != _NO_VALUE)
    return Clock(day * DAY + time_of_day - offset, is_read, integers(pc.binary_length(parts["zone"])) == 0)


def read_formatted(texts: pa.Array, pattern: str) -> Clock:
    import pandas as pd  # Arrow's strptime knows no %f, and reads the year 24 where %Y asks for 2024.

    times = pa.array(pd.to_datetime(texts.to_pandas(), format=pattern, errors="coerce", utc=True))
    micros = integers(times.cast(pa.timestamp("us", "UTC"), safe=False))
    is_read = to_mask(times.is_valid()) & matches(texts, r"\d")  # pandas reads "now" under any pattern.
    return Clock(micros, is_read, np.full(len(texts), "%z" not in pattern.lower()))


def _time_of_day(parts: dict[str, pa.Array]) -> tuple[Ints, Bools]:
    hour, minute, second = (
        integers(null_where(parts[name], integers(pc.binary_length(parts[name])) == 0))
        for name in ("hour", "minute", "second")
    )
    fraction = integers(pc.ascii_rpad(parts["fraction"], 6, "0"))
    am, pm = (to_mask(pc.starts_with(parts["half"], half)) for half in "AP")
    is_read = (hour <= np.where(am | pm, 12, 24)) & (minute < 60) & (second <= 60)
    is_read &= (hour < 24) | (minute + second + fraction == 0)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    return ((hour * 60 + minute) * 60 + second) * SECOND + fraction, is_read


@lru_cache(maxsize=1 << 14)
def _days(text: str, order: str | None) -> int:
    words = re.findall(r"\d+|[A-Z]+", _WEEKDAY.sub("", text))
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    if len(words) != 3:
        return _NO_VALUE
    spelled = " ".join(word if word.isdigit() else word[:3] for word in words)
    for pattern in (*_PLAIN_DATES, *ORDERS.get(order or "", ())):
        try:
            return (datetime.strptime(f"{spelled}Z", f"{pattern}%z").date() - date(1970, 1, 1)).days
        except ValueError:
            continue
    return _NO_VALUE


def _offset(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    hours, minutes = int(digits[:2]), int(digits[2:])
    if hours > 18 or minutes > 59:
        return _NO_VALUE
    return (-1 if "-" in zone else 1) * (hours * 60 + minutes) * 60 * SECOND

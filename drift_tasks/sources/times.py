"""A time column of any type into microseconds in UTC."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.contents import EPOCH_NUMBER
from drift_tasks.sources.spellings import DAY, ORDERS, SECOND, Clock, read_formatted, read_iso, read_spelled
from drift_tasks.sources.vectors import (
    as_text,
    blanks_as_null,
    decoded,
    floats,
    from_mask,
    integers,
    matches,
    null_where,
    to_mask,
)

_MICROS_PER_UNIT = {"epoch_s": SECOND, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3, "excel": DAY}
_EXCEL_1970 = 25_569  # A spreadsheet's number for 1 January 1970.
_NUMBER = r"^-?\d{1,19}(\.\d+)?$"
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d([0-6]\d(\.?\d+)?)?)?$"
_DIGIT_DATES = [
    date + clock
    for date in ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%m%d%y")
    for clock in ("", "%H%M%S", "%H%M", "%H")
] + ["%Y%m"]
_YEAR_LAST = r"^(\pL+,? )?\d\d?[-/. ]+\d\d?[-/. ]+\d\d"
_MOST_MICROS = 2**62
EARLIEST, LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1901", "2900"))
"""The plausible times. Programs write the years 1, 1899, 1900, 2999 and 9999 for "no date"."""


class Times(NamedTuple):
    micros: Ints
    is_read: Bools
    is_unsure: Bools
    """Wall-clock times that a daylight-saving change repeats or skips."""


@dataclass(frozen=True)
class TimeReader:
    """Settled once for a source, so that every batch is read alike."""

    timezone: str = "UTC"
    time_format: str | None = None
    order: str | None = None
    digits_are_dates: bool = False

    @classmethod
    def settle(cls, sample: pa.Array, column: Iterable[pa.Array], settings: ReadSettings, where: str) -> Self:
        """The whole `column` is read only for as long as it leaves the order of day and month open."""
        if settings.time_format:
            _require_whole_dates(settings.time_format)
        if settings.time_format or pa.types.is_temporal(decoded(sample).type):
            return cls(settings.timezone, settings.time_format)
        texts = _trimmed(sample)
        if matches(texts, _YEAR_LAST).any():
            return cls(settings.timezone, order=_settle_order(column, where))
        numbers = texts.filter(from_mask(matches(texts, _NUMBER)))
        _refuse_day_numbers(numbers, where)
        are_dates = matches(numbers, _COMPACT_DATE).sum() > 0.9 * len(numbers)
        if not are_dates:
            _refuse_digit_dates(texts, where)
        return cls(settings.timezone, digits_are_dates=bool(are_dates))

    def read(self, values: pa.Array) -> Times:
        micros, is_read, is_local = self._clock(decoded(values))
        if self.timezone == "UTC" or not is_local.any():
            return Times(micros, is_read, np.zeros(len(micros), np.bool_))
        in_utc, is_unsure = _localize(micros, self.timezone)
        return Times(np.where(is_local, in_utc, micros), is_read, is_local & is_unsure)

    def _clock(self, values: pa.Array) -> Clock:
        kind = values.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            zone = getattr(kind, "tz", None)
            micros = integers(values.cast(pa.timestamp("us", zone), safe=False))
            return Clock(micros, to_mask(values.is_valid()), np.full(len(values), zone is None))
        if self.time_format and self.time_format not in _MICROS_PER_UNIT:
            return read_formatted(_trimmed(values), self.time_format)
        if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and not self.digits_are_dates:
            return self._read_numbers(values)
        return self._read_texts(as_text(values))

    def _read_texts(self, texts: pa.Array) -> Clock:
        if clock := read_iso(texts):
            return clock
        texts = _trimmed(texts)
        if clock := read_iso(pc.replace_substring(texts, "/", "-")):
            return clock
        is_number = matches(texts, _NUMBER) & (not self.digits_are_dates)
        numbers = self._read_numbers(null_where(texts, ~is_number))
        if is_number.all():
            return numbers
        spelled = read_spelled(texts, self.order)
        return Clock(*(np.where(is_number, *pair) for pair in zip(numbers, spelled, strict=True)))

    def _read_numbers(self, values: pa.Array) -> Clock:
        numbers = floats(values)
        is_excel = self.time_format == "excel"
        # From 1973 to 5138, a number's size tells its unit.
        by_size = SECOND / 1000.0 ** np.digitize(np.abs(numbers), [1e11, 1e14, 1e17])
        scale = _MICROS_PER_UNIT.get(self.time_format or "", by_size)
        micros = (numbers - _EXCEL_1970 * is_excel) * scale
        is_read = np.abs(micros) < _MOST_MICROS
        rounded = np.round(np.where(is_read, micros, 0), -3 if is_excel else 0)
        return Clock(rounded.astype(np.int64), is_read, np.full(len(values), is_excel))


def _localize(micros: Ints, zone: str) -> tuple[Ints, Bools]:
    """The wall clock's order is kept: a repeated hour is its first pass, and a skipped one its end."""
    import pandas as pd  # Arrow knows no daylight saving past the zone's listed years, 2037 at best.

    wall = pd.DatetimeIndex(np.clip(micros, EARLIEST - DAY, LATEST + DAY).view("datetime64[us]"))
    in_utc = wall.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if (is_unsure := in_utc.isna()).any():
        in_utc = wall.tz_localize(zone, ambiguous=np.ones(len(wall), np.bool_), nonexistent="shift_forward")
    return in_utc.asi8, is_unsure


def _trimmed(values: pa.Array) -> pa.Array:
    return blanks_as_null(pc.utf8_trim_whitespace(as_text(values)))


def _require_whole_dates(pattern: str) -> None:
    if pattern in _MICROS_PER_UNIT:
        return
    try:
        read_formatted(pa.array(["2024"]), pattern)
        is_usable = "%y" in pattern.lower()
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            f"Cannot use time_format={pattern!r}. Give a strptime pattern with a year, such as "
            f"'%d/%m/%Y %H:%M', or one of {', '.join(_MICROS_PER_UNIT)}."
        )


def _refuse_day_numbers(numbers: pa.Array, where: str) -> None:
    values = floats(numbers)
    if len(values) and ((values > _EXCEL_1970) & (values < 3 * _EXCEL_1970)).mean() > 0.9:
        raise InputError(
            f"{where} holds numbers such as {numbers[0].as_py()!r}, which may be a spreadsheet's days or "
            "seconds. Set `time_format` to 'excel' or 'epoch_s'."
        )


def _refuse_digit_dates(texts: pa.Array, where: str) -> None:
    """Digits that spell dates in a way that leaves doubt, alone or before a time of day."""
    distinct = texts.filter(from_mask(matches(texts, r"^\d{6,14}( |$)"))).unique().to_pylist()
    numbers = [text.partition(" ")[0] for text in distinct[:: len(distinct) // 100 + 1]]
    if not numbers or matches(texts, r"^(19|20)\d{6} ").any():
        return
    # A few true epoch numbers may spell dates by chance.
    if len(set(numbers)) < 20 and all(re.match(EPOCH_NUMBER, number) for number in numbers):
        return
    for pattern in _DIGIT_DATES:
        if sum(_spells(number, pattern) for number in numbers) > 0.9 * len(numbers):
            clock = " %H%M%S" if " " in distinct[0] else ""
            raise InputError(
                f"{where} holds digits that seem to spell dates, such as {distinct[0]!r}. Give their "
                f"spelling as `time_format`, such as '{pattern}{clock}', or 'epoch_s' if they count seconds."
            )


def _spells(digits: str, pattern: str) -> bool:
    digits = digits.zfill(len(digits) + len(digits) % 2)
    try:
        moment = datetime.strptime(f"{digits}Z", f"{pattern}%z")
    except ValueError:
        return False
    return moment.strftime(pattern) == digits and 1950 < moment.year < 2100


def _settle_order(column: Iterable[pa.Array], where: str) -> str:
    """The one order of day, month and year under which every date exists."""
    orders, example = list(ORDERS), None
    for values in column:
        texts = _trimmed(values)
        texts = texts.filter(from_mask(matches(texts, _YEAR_LAST)))
        clocks = {order: read_spelled(texts, order) for order in ORDERS}
        is_date = np.any([clock.is_read for clock in clocks.values()], axis=0)
        unfit = {order: np.flatnonzero(is_date & ~clocks[order].is_read) for order in orders}
        orders = [order for order in orders if not len(unfit[order])]
        if not orders:
            shown = " and ".join(sorted({repr(texts[rows[0]].as_py()) for rows in unfit.values()}))
            raise InputError(
                f"{where} mixes orders of day and month, as in {shown}. Write all dates alike, or give the "
                "right order as `time_format`, such as '%d/%m/%Y %H:%M'."
            )
        if len(orders) == 1:
            break
        differs = np.flatnonzero(
            is_date & np.ptp([clocks[order].micros for order in orders], axis=0).astype(bool)
        )
        example = example or (texts[differs[0]].as_py() if len(differs) else None)
    if len(orders) > 1 and example:
        raise InputError(
            f"{where} leaves the order of day and month open: {example!r} is ambiguous. Give it as "
            "`time_format`, a strptime pattern such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'."
        )
    return orders[0]

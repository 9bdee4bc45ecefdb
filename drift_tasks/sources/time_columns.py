"""Times that lie in several columns, such as a date and a time of day."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.sources.contents import mostly, present
from drift_tasks.sources.headings import key_of, listed
from drift_tasks.sources.vectors import as_text, blanks_as_null, decoded, matches, replaced, text_scalar

# Spreadsheets and databases give a date a time of day, and a time of day a date.
_MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?(Z|[+-]00:?00)?$"
_DAY_ZERO = r"^(1899-12-3[01]|1900-01-01|1970-01-01)[ T]"
_CLOCK = r"(?i)^([01]?\d|2[0-4]):[0-5]\d(:[0-6]\d([.,]\d+)?)?\s?([AP]\.?M\.?)?\s?(Z|UTC|[+-]\d\d:?\d\d)?$"
_DATE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|\pL{3,9}\.? \d\d?,? \d{4}|\d{5,6}|\d{8})$"
_DIGIT_CLOCK = r"^(\d{1,5}|[0-2]\d[0-5]\d[0-5]\d)$"
# With the abbreviations of SAP's fields: UDATE and UTIME, ERDAT and ERZET, CPUDT and CPUTM.
_DATE_WORD = re.compile(r"date|datum|fecha|(dat|dt|day)$")
_CLOCK_WORD = re.compile(r"timeofday|time(stamp)?|uhrzeit|u?zeit|hora|heure|(zet|tm|tim|hour)$")
_PLAIN_DATES = ("date", "day", "datum", "eventdate", "logdate")
_DURATION = re.compile(r"duration|dauer|elapsed|spent|taken|length|wait")


@dataclass(frozen=True)
class TimeColumns:
    """One column, or several whose values spell a time when joined by spaces."""

    parts: tuple[str, ...]
    clock_digits: int = 0
    """The full width of a time of day in digits, which loses its leading zeros as a number."""
    is_formatted: bool = False

    @classmethod
    def of(
        cls, parts: Sequence[str], sample: Mapping[str, pa.Array], spelling: str | None, where: object
    ) -> Self:
        if len(parts) == 2 and not spelling and _is_date(sample[parts[1]]) and is_clock(sample[parts[0]]):
            parts = parts[::-1]
        last = present(_text(sample[parts[-1]]))
        if len(parts) != 2 or not mostly(last, _DIGIT_CLOCK, 0.9):
            return cls(tuple(parts))
        if spelling:
            return cls(tuple(parts), 2 * len(re.findall("%[HMS]", spelling)), is_formatted=True)
        has_seconds = matches(last, r"^\d{5}").any()
        if not has_seconds and not matches(last, r"^\d{4}$").all():
            raise InputError(
                f"In {where}, {parts[1]!r} holds numbers such as {last[0].as_py()!r}. If they are the times "
                f"of day of {parts[0]!r}, spell both as `time_format`, such as '%Y-%m-%d %H%M'. If not, "
                "name the events' time with `timestamp`."
            )
        return cls(tuple(parts), 6 if has_seconds else 4)

    @property
    def name(self) -> str:
        return ",".join(self.parts)

    def joined(self, columns: Mapping[str, pa.Array]) -> pa.Array:
        """Blank where any part is."""
        if len(self.parts) == 1:
            return columns[self.name]
        texts = [blanks_as_null(_text(columns[name])) for name in self.parts]
        if self.clock_digits:
            texts[0] = replaced(texts[0], r"^(\d{5}|\d{7})$", r"0\1")
            texts[1] = pc.ascii_lpad(texts[1], self.clock_digits, "0")
        if self.clock_digits and not self.is_formatted:
            groups = range(1, self.clock_digits // 2 + 1)
            spelled = ":".join(rf"\{group}" for group in groups)
            texts[1] = replaced(texts[1], "^" + r"(\d\d)" * len(groups) + "$", spelled)
        return pc.binary_join_element_wise(*texts, text_scalar(" "))


def is_clock(values: pa.Array) -> bool:
    return mostly(_text(values), _CLOCK, 0.9)


def _is_date(values: pa.Array) -> bool:
    return mostly(_text(values), _DATE, 0.9)


def with_partner(name: str, sample: Mapping[str, pa.Array], is_given: bool, where: object) -> tuple[str, ...]:
    """A time column, with the date or the time of day that completes it."""
    values, others = sample[name], [other for other in sample if other != name]
    if mostly(_text(values), f"{_DIGIT_CLOCK}|{_CLOCK}", 0.9):
        dates = [other for other in others if _DATE_WORD.search(key_of(other)) and _is_date(sample[other])]
        paired = [date for date in dates if _are_paired(date, name)]
        if is_clock(values):
            paired = paired or [date for date in dates if key_of(date) in _PLAIN_DATES]
        if len(paired) == 1:
            return paired[0], name
        if is_clock(values):
            raise InputError(
                f"The column {name!r} of {where} holds times of day without a date. Name the columns that "
                f"spell a whole time, with its year, as `timestamp`, such as 'Date,Time'. Its columns are "
                f"{listed(sample)}."
            )
    if not _is_date(values):
        return (name,)
    clocks = [other for other in others if is_clock(sample[other]) and not _DURATION.search(key_of(other))]
    for other in others:
        if _are_paired(name, other) and (other in clocks or mostly(sample[other], _DIGIT_CLOCK, 0.9)):
            return name, other
    if clocks and not is_given:
        raise InputError(
            f"In {where}, {name!r} holds dates and {listed(clocks)} may hold their times of day. Name both "
            f"as `timestamp`, as in {name + ',' + clocks[0]!r}, or the date alone."
        )
    return (name,)


def may_name_part(name: str) -> bool:
    """Whether a column is named like a date or a time of day."""
    return bool(_DATE_WORD.search(key_of(name)) or _CLOCK_WORD.search(key_of(name)))


def _are_paired(date: str, clock: str) -> bool:
    date_stem, n_dates = _DATE_WORD.subn("", key_of(date))
    clock_stem, n_clocks = _CLOCK_WORD.subn("", key_of(clock))
    return date_stem == clock_stem and n_dates > 0 and n_clocks > 0


def _text(values: pa.Array) -> pa.Array:
    values = decoded(values)
    if pa.types.is_duration(values.type):  # As MySQL's drivers and pandas hold a time of day.
        values = values.cast(pa.duration("us"), safe=False).view(pa.int64()).view(pa.time64("us"))
    if "binary" in str(values.type):
        return pa.nulls(len(values), pa.string())
    texts = pc.utf8_trim_whitespace(as_text(values))
    if matches(texts, _DAY_ZERO).any():
        texts = replaced(texts, _DAY_ZERO, "")
    return replaced(texts, _MIDNIGHT, "")

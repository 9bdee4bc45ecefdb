"""The kinds of value that settings take, and how each is read from a user's text."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(value: object) -> object:
    if isinstance(value, timedelta) or (isinstance(value, str) and value.startswith("P")):
        return value
    if match := re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})", str(value)):
        return timedelta(**{_UNITS[match[2]]: float(match[1])})
    raise ValueError("give a number with a unit, such as 30m, 12h, 21d or 4w")


def _cases_or_duration(value: object) -> object:
    return int(str(value)) if str(value).isdigit() else _duration(value)


def _moment(value: object) -> object:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def _through_the_day(value: object) -> object:
    """“Until 9 March” takes in the ninth."""
    is_day = type(value) is date or (isinstance(value, str) and len(value) == len("2025-03-09"))
    return f"{value}T23:59:59.999999" if is_day else value


def _in_utc(moment: datetime) -> datetime:
    utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return datetime.combine(utc.date(), utc.time(), UTC)


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError("give an IANA name, such as Europe/Rome") from None


def _column_list(value: object) -> object:
    """Spaces stay, since the source may have to join two parts into one column's name."""
    return value.split(",") if isinstance(value, str) else value


def _name_list(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _column_text(value: object) -> object:
    """Kept as text, since only the source can tell whether a comma is part of a column's name."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _conditions(value: object) -> object:
    if isinstance(value, str):
        parts = [part.partition("=") for part in value.split(";") if part.strip()]
        return [(name.strip(), _values(values.split(",") if sign else None)) for name, sign, values in parts]
    if isinstance(value, Mapping):
        return [(name, _values(values)) for name, values in value.items()]
    return (
        _conditions(";".join(value)) if isinstance(value, list) and set(map(type, value)) == {str} else value
    )


def _values(values: object) -> list[str] | None:
    listed = values if isinstance(values, list | tuple | set) else [values]
    return None if values is None else sorted(str(value).strip() for value in listed)


def _named_groups(pattern: str) -> str:
    try:
        if re.compile(pattern).groupindex:
            return pattern
    except re.error as error:
        raise ValueError(f"it is no regular expression ({error})") from None
    raise ValueError(r"name its groups, as in (?P<activity>\w+)")


_Positive = Annotated[timedelta, Field(gt=timedelta(0))]
Duration = Annotated[_Positive, BeforeValidator(_duration)]
CasesOrDuration = Annotated[PositiveInt | _Positive, BeforeValidator(_cases_or_duration)]
Moment = Annotated[datetime, BeforeValidator(_moment), AfterValidator(_in_utc)]
ColumnList = Annotated[tuple[str, ...], BeforeValidator(_column_list)]
NameList = Annotated[tuple[str, ...], BeforeValidator(_name_list)]
ColumnText = Annotated[str, BeforeValidator(_column_text)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Pattern = Annotated[str, AfterValidator(_named_groups)]
LastMoment = Annotated[Moment, BeforeValidator(_through_the_day)]
Conditions = Annotated[tuple[tuple[str, tuple[str, ...] | None], ...], BeforeValidator(_conditions)]
Format = Literal[
    "parquet", "csv", "tsv", "jsonl", "xes", "tab", "xlsx", "syslog", "access", "cloudtrail", "zeek"
]
Perspective = Literal["flow", "time", "volume", "resource", "data", "rules", "feed"]
Perspectives = Annotated[tuple[Perspective, ...], BeforeValidator(_name_list)]

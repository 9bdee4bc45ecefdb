"""Numbers, times and users' text as a reader sees them."""

import re
from datetime import datetime

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def percent(share: float) -> str:
    """A share to whole percents, but never rounded to all or nothing."""
    distance = min(share, 1 - share)
    if 0 < distance < 0.0001:
        return "under 0.01%" if share < 0.5 else "over 99.99%"
    decimals = 2 if distance < 0.001 else 1 if distance < 0.02 else 0
    return f"{round(100 * share, decimals):g}%"


def rounded(number: float, digits: int = 2) -> str:
    """
    >>> rounded(1234.5), rounded(0.5), rounded(12.34, 3)
    ('1,200', '0.5', '12.3')
    """
    return f"{float(f'{number:.{digits}g}'):,.15g}"


def duration(seconds: float) -> str:
    """
    >>> duration(14_400), duration(190_000), duration(60), duration(0)
    ('4 hours', '2.2 days', '60 seconds', 'no time')
    """
    unit, length = next(((u, n) for u, n in _UNITS if seconds >= 1.5 * n), _UNITS[-1])
    amount = rounded(seconds / length) if seconds < 99.5 * length else f"{seconds / length:,.0f}"
    return f"{amount} {unit}{'s' * (amount != '1')}" if seconds else "no time"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b} {moment.year}"


def minute(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M}"


def visible(text: str, limit: int) -> str:
    """Spell out the characters that would steer a terminal or reverse a line, and cut what is too long."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-limit // 2 + 1 :]}"
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)

"""Refusing a specification that would pass without having tested anything."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from drift_tasks.errors import InputError
from drift_tasks.mining.specification import ONLY_KNOWN, Specification

_SHOWN = 10
_COMPLETION = re.compile(r"[\W_]+completed?$")
_SEPARATORS = re.compile(r"[\s_-]+")

_logger = logging.getLogger("drift_tasks")


def require_testable(specification: Specification, activities: Sequence[str]) -> None:
    """A name that the source lacks may be a prohibition or a quiet night, so only near misses are refused."""
    rows = specification.rows
    if specification.norms:
        return
    if not len(rows):
        raise InputError("The specification has no rules, so every case would pass. Give it at least one.")
    if not np.isnan(rows["support"][rows["template"] == ONLY_KNOWN]).all():
        return  # A baseline of version 0.1, which flags a respelled activity as unknown.
    codes = np.union1d(*(rows[argument][specification.takes(argument)] for argument in "ab"))
    named = {specification.names[code] for code in codes.tolist()}.union(*specification.vocabularies)
    unnamed = {_plain(name): name for name in activities if name not in named}
    absent = sorted(named.difference(activities))
    if misses := [f"{name!r} for {unnamed[_plain(name)]!r}" for name in absent if _plain(name) in unnamed]:
        more = f" and {len(misses) - _SHOWN:,} more" if len(misses) > _SHOWN else ""
        raise InputError(
            f"The specification spells activities otherwise than the log, so their rules would test nothing: "
            f"{', '.join(misses[:_SHOWN])}{more}. Spell them as the log does."
        )
    if activities and named and len(absent) == len(named):
        _logger.warning("No activity that the specification names, such as %r, occurs in the log.", absent[0])


def _plain(name: str) -> str:
    return _SEPARATORS.sub("", _COMPLETION.sub("", name.casefold().strip()))

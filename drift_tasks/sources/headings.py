"""The names of columns: the usual ones for each role, and finding the one that a user means."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.rows import REPEAT_MARK

NO_COLUMN = "none"
TRACE_PREFIX = "case:"

_STARTS = "starttimestamp starttime startedat timestart timestampstart begintime begintimestamp"
_ENDS = "endtimestamp endtime completetime completiontime completedat endedat finishedat finishtime"
# Names in a role's second group count only when none of the first is present.
_USUAL_NAMES = {
    "case": (
        "caseconceptname caseid case casekey casename casenumber caseno caseidentifier traceid trace",
        "sessionid session processinstanceid instanceid id",
    ),
    "activity": (
        "conceptname activity activityname activityen activitylabel eventname",
        "event eventtype action task taskname activityde step operation",
    ),
    "timestamp": (
        "timetimestamp timestamp completetimestamp eventtime eventtimestamp time datetime ts",
        f"starttimestamp starttime {_ENDS} date eventdate createdat occurredat",
    ),
    "start_timestamp": (_STARTS, "start started begin startdate"),
    "end": (_ENDS,),
    "resource": (
        "orgresource resource resourceid resourcename",
        "performer performedby originator user username userid employee employeeid agent agentid worker "
        "operator assignee actor",
    ),
}
_REQUIRED_ROLES = ("case", "activity", "timestamp")


@lru_cache(maxsize=1 << 12)
def key_of(name: str) -> str:
    """Letter case, spaces and punctuation do not matter."""
    return re.sub(rf"{REPEAT_MARK}\d+$|[\W_]", "", name.casefold())


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:40]) + (", ..." if len(shown) > 40 else "")


def named(wanted: str, names: Sequence[str]) -> list[str]:
    """A case's attribute needs its prefix only where events have one of the same name."""
    if wanted in names:
        return [wanted]
    key = key_of(wanted)
    alike = [name for name in names if key_of(name) == key != ""]
    return alike or [name for name in names if key_of(name.removeprefix(TRACE_PREFIX)) == key != ""]


def usual(role: str, names: Sequence[str]) -> list[str]:
    groups = ([name for name in names if key_of(name) in group.split()] for group in _USUAL_NAMES[role])
    return next(filter(None, groups), [])


def header_score(cells: Sequence[str], settings: ReadSettings) -> int:
    """How many of case, activity and time a row of cells names."""
    given = {role: getattr(settings, role) for role in _REQUIRED_ROLES}
    return sum(bool(named(name, cells) if name else usual(role, cells)) for role, name in given.items())


def find_column(wanted: str, names: Sequence[str], where: object) -> str:
    found = named(wanted, names)
    if len(found) > 1:
        raise InputError(f"In {where}, {wanted!r} could mean {listed(found)}. Give the exact name.")
    if not found:
        raise InputError(f"{where} has no column {wanted!r}. Choose from {listed(names)}.")
    return found[0]

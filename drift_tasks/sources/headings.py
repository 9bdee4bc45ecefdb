"""The names of columns: the usual ones for each role, and finding the one that a user means."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.presets import PRESETS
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
    "sequence": ("sorting",),
    "lifecycle_column": ("lifecycletransition", "lifecycle"),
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


def is_first_choice(role: str, name: str) -> bool:
    return key_of(name) in _USUAL_NAMES[role][0].split()


def names_a_person_or_case(column: str, settings: Mapping[str, Any]) -> bool:
    """Judged without the source, so for every spelling that could find the same column."""
    given = [settings.get("case"), settings.get("resource"), *(settings.get("session_keys") or ())]
    given += PRESETS.get(settings.get("format"), {}).get("session_keys", ())
    usual_keys = " ".join([*_USUAL_NAMES["case"], *_USUAL_NAMES["resource"]]).split()
    return not _keys_in(column).isdisjoint([*_keys_in(",".join(filter(None, given))), *usual_keys])


def _keys_in(text: str) -> set[str]:
    return {
        key_of(spelled) for name in names_in(text) for spelled in (name, name.removeprefix(TRACE_PREFIX))
    } - {""}


def header_score(cells: Sequence[str], settings: ReadSettings) -> int:
    """How many of the columns that are needed a row of cells names."""
    given = [getattr(settings, role) for role in _REQUIRED_ROLES]
    n_usual = sum(
        bool(usual(role, cells)) for role, name in zip(_REQUIRED_ROLES, given, strict=True) if not name
    )
    wanted = [*given, settings.message, *settings.session_keys, *settings.milestones]
    return n_usual + sum(any(named(name, cells) for name in names_in(text)) for text in wanted if text)


def names_in(text: str) -> list[str]:
    """Every column that a setting may be naming."""
    return [text, *(name.strip() for name in re.split("[,|]", text))]


def find_columns(text: str, names: Sequence[str], where: object) -> tuple[str, ...]:
    """The columns of a list with commas, whose names may hold commas too."""
    parts, found = text.split(","), []
    while parts:
        n_parts = next((n for n in range(len(parts), 1, -1) if _has_commas(",".join(parts[:n]), names)), 1)
        found.append(find_column(",".join(parts[:n_parts]), names, where))
        parts = parts[n_parts:]
    return tuple(found)


def _has_commas(wanted: str, names: Sequence[str]) -> bool:
    return any("," in name for name in named(wanted, names))


def find_column(wanted: str, names: Sequence[str], where: object) -> str:
    found = named(wanted, names)
    if len(found) > 1:
        raise InputError(f"In {where}, {wanted!r} could mean {listed(found)}. Give the exact name.")
    if not found:
        raise InputError(f"{where} has no column {wanted!r}. Choose from {listed(names)}.")
    return found[0]

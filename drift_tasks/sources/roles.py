"""Recognises the role of each column from the first rows, and asks where two could have it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import LIFECYCLE, Columns
from drift_tasks.sources.contents import (
    EPOCH_NUMBER,
    are_relabelled,
    belongs_to_case,
    holds_times,
    mostly,
    n_combinations,
    present,
)
from drift_tasks.sources.headings import (
    NO_COLUMN,
    find_column,
    find_columns,
    is_first_choice,
    key_of,
    listed,
    named,
    names_in,
    usual,
)
from drift_tasks.sources.lifecycle import find_lifecycle, holds_transitions, may_name_lifecycle
from drift_tasks.sources.milestones import MILESTONE, MILESTONE_RANK, MILESTONE_TIME
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.time_columns import TimeColumns, is_clock, may_name_part, with_partner
from drift_tasks.sources.vectors import as_text
from drift_tasks.sources.watched import AUTO

_TIME_IN_NAME = re.compile(r"(?i)time(?!out|zone)|stamp|(?<![a-z])(date|datum|zeit|ts|when)|(?<=_)at$")
_ID_IN_NAME = re.compile(r"(?i:(?<![a-z])(id|key|no|nr|number|ref))$|[a-z](I[Dd]|Key|No|Number)$")
_ACTIVITY_IN_NAME = re.compile(r"activity(id|code|type|key|desc\w*|text)")
_BUSINESS_OBJECT = re.compile(
    r"(order|ticket|claim|incident|invoice|application|issue|loan|shipment|workflow)(id|key|no|nr|number|ref)?"
)
_OTHER_RIVAL = re.compile(r"(?i)time|date|stamp|status|lifecycle|registration|sorting")
_ROLES = ("case", "activity", "timestamp", "start_timestamp")
_OTHER_ROLES = ("sequence", "lifecycle_column", "resource", "message")


def deciding_columns(names: list[str], settings: ReadSettings, by: str | None) -> list[str]:
    """Those that `Roles` may choose, or name as rivals, for a source where each column is paid for."""
    are_named = all(getattr(settings, role) or usual(role, names) for role in ("activity", "timestamp"))
    # Without a usual name, the values must tell the roles, or the error must list all columns.
    if settings.suite or AUTO in settings.attributes or not (are_named or settings.milestones):
        return names
    given = [getattr(settings, role) for role in (*_ROLES, *_OTHER_ROLES)]
    given += [by, *settings.session_keys, *settings.attributes, *settings.milestones, *dict(settings.keep)]
    wanted = [name for text in given if text for name in names_in(text)]

    def is_open(role: str) -> bool:
        return not (getattr(settings, role) or any(is_first_choice(role, n) for n in usual(role, names)))

    is_case_open, is_activity_open = is_open("case") and not settings.session_keys, is_open("activity")
    return [
        name
        for name in names
        if any(usual(role, [name]) for role in _ROLES)
        or any(named(one, [name]) for one in wanted)
        or _OTHER_RIVAL.search(name)
        or _TIME_IN_NAME.search(name)
        or may_name_part(name)
        or may_name_lifecycle(name)
        or (is_case_open and _may_name_id(name))
        or (is_activity_open and _ACTIVITY_IN_NAME.fullmatch(key_of(name)))
    ]


def _may_name_id(name: str) -> bool:
    return bool(_ID_IN_NAME.search(name) or _BUSINESS_OBJECT.fullmatch(key_of(name)))


@dataclass(frozen=True)
class Roles:
    sample: Rows
    settings: ReadSettings
    where: object

    @property
    def names(self) -> list[str]:
        return list(self.sample.columns)

    def columns(self, by: str | None) -> Columns:
        settings = self.settings
        columns = Columns(
            key_choices=tuple(map(self._with_fallbacks, settings.session_keys)),
            message=settings.message and self._find(settings.message),
            sequence=settings.sequence and self._find(settings.sequence),
            stream=self._find_all(by) if by else (),
            milestones=self._find_all(",".join(settings.milestones)) if settings.milestones else (),
            keep=tuple((self._find(name), values) for name, values in settings.keep),
        )
        if columns.milestones:
            return replace(
                columns,
                key_choices=columns.key_choices or ((self._case_of_row(),),),
                activity=(MILESTONE,),
                times=TimeColumns((MILESTONE_TIME,)),
                sequence=columns.sequence or MILESTONE_RANK,
            )
        activity = self._activity()
        columns = replace(columns, activity=activity, key_choices=columns.key_choices or ((self._case(),),))
        columns = replace(columns, times=self._times(columns))
        if columns.times and not columns.sequence and (sorting := usual("sequence", self._others(columns))):
            columns = replace(columns, sequence=sorting[0], sequence_may_be_blank=True)
        return replace(columns, begins=self._begins(columns), lifecycle=self._lifecycle(columns))

    def _activity(self) -> tuple[str, ...]:
        if self.settings.activity or self.settings.message:
            return self._find_all(self.settings.activity) if self.settings.activity else ()
        found, values = usual("activity", self.names), self.sample.columns
        if not (found and is_first_choice("activity", found[0])):
            found += [name for name in self.names if _ACTIVITY_IN_NAME.fullmatch(key_of(name))]
            found = [name for name in found if not holds_transitions(values[name])] or found
            # An activity's code beside its name is no rival.
            codes = [name for name in found[1:] if _ACTIVITY_IN_NAME.fullmatch(key_of(name))]
            twins = [name for name in codes if are_relabelled(values[name], values[found[0]])]
            found = [name for name in found if name not in twins]
        return (self._only("activity", found) if found else self._refuse_missing_activity(),)

    def _case(self) -> str:
        if self.settings.case:
            return self._find(self.settings.case)
        found = usual("case", self.names)
        if found and not is_first_choice("case", found[0]):
            found = [name for name in found if key_of(name) != "id" or self._repeats_plainly(name)]
            found += [
                name
                for name in self.names
                if found and name not in found and self._rivals_case(name, found[0])
            ]
        return self._only("case", found) if found else self._refuse_missing_case()

    def _repeats_plainly(self, name: str) -> bool:
        """An event's own id repeats too, where its row was exported twice or has a start and a completion."""
        others = usual("activity", self.names)[:1] or [other for other in self.names if other != name][:1]
        return n_combinations(self.sample, [name, *others]) > 1.1 * n_combinations(self.sample, [name])

    def _rivals_case(self, name: str, chosen: str) -> bool:
        is_id = key_of(chosen) == "id" and _ID_IN_NAME.search(name) and not usual("resource", [name])
        if not (is_id or _BUSINESS_OBJECT.fullmatch(key_of(name))) or key_of(name).startswith("activity"):
            return False
        values = self.sample.columns[name]
        repeats = 1 < len(present(values).unique()) < len(present(values))
        return repeats and not are_relabelled(values, self.sample.columns[chosen])

    def _case_of_row(self) -> str:
        """In a table of milestones, the one id that never repeats."""
        if self.settings.case:
            return self._find(self.settings.case)
        ids = list(filter(_may_name_id, self.names))
        found = usual("case", self.names)
        if found and is_first_choice("case", found[0]):
            return self._only("case", found)
        found = [
            name
            for name in (*found, *ids)
            if len(present(self.sample.columns[name]).unique()) == len(self.sample)
        ]
        # A later id that happens not to repeat in the first rows, such as a customer's, is no row's own.
        if not found or not (found[:1] == ids[:1] or usual("case", found[:1])):
            self._refuse_missing_case()
        return found[0]

    def _times(self, columns: Columns) -> TimeColumns | None:
        given = self.settings.timestamp
        if given == NO_COLUMN:
            return None
        parts = self._find_all(given) if given else self._usual_time(columns)
        if not parts:
            self._refuse_unrecognised_times(columns)
            return None
        return self._completed(parts, is_given=bool(given or self.settings.time_format))

    def _completed(self, parts: tuple[str, ...], is_given: bool) -> TimeColumns:
        spelling = self.settings.time_format
        if len(parts) == 1 and (not spelling or re.search("%[HI]", spelling)):
            parts = with_partner(parts[0], self.sample.columns, is_given, self.where)
        return TimeColumns.of(parts, self.sample.columns, spelling, self.where)

    def _usual_time(self, columns: Columns) -> tuple[str, ...]:
        found = usual("timestamp", self.names)
        if ends := usual("end", found):
            found = [name for name in found if not usual("start_timestamp", [name])]
        if not found:
            return ()
        for name in sorted(found, key=lambda name: not is_clock(self.sample.columns[name])):
            parts = with_partner(name, self.sample.columns, True, self.where)
            if len(parts) > 1 and set(found) <= set(parts):
                return parts
        # Small numbers under the name `time` are durations if another column has dates.
        is_doubtful = mostly(self.sample.columns[found[0]], r"^\d{1,7}(\.\d+)?$")
        is_pair = ends and usual("start_timestamp", self.names)
        if is_doubtful or not (is_pair or is_first_choice("timestamp", found[0])):
            rivals = [name for name in self._others(columns) if name not in found and self._rivals_time(name)]
            if not is_doubtful and not belongs_to_case(self.sample, found[0], columns.keys):
                rivals = [name for name in rivals if not belongs_to_case(self.sample, name, columns.keys)]
            found += rivals
        return (self._only("timestamp", found),)

    def _rivals_time(self, name: str) -> bool:
        values = self.sample.columns[name]
        is_number = mostly(values, EPOCH_NUMBER) and not _TIME_IN_NAME.search(name)
        return len(present(values)) > 0 and holds_times(values) and not is_number and not is_clock(values)

    def _begins(self, columns: Columns) -> TimeColumns | None:
        given = self.settings.start_timestamp
        if given == NO_COLUMN or not (given or columns.times):
            return None
        if not columns.times:
            raise InputError(
                "`start_timestamp` needs the times of completion too. Name them with `timestamp`."
            )
        if given:
            return self._completed(self._find_all(given), is_given=True)
        found = usual("start_timestamp", self._others(columns))
        if len(found) != 1 or belongs_to_case(self.sample, found[0], columns.keys):
            return None
        try:
            return self._completed((found[0],), is_given=True)
        except InputError:  # Nobody asked for starts, so doubtful ones stop nothing.
            return None

    def _lifecycle(self, columns: Columns) -> str | None:
        given, is_needed = self.settings.lifecycle_column, self.settings.lifecycle == "complete"
        if given and given != NO_COLUMN:
            return self._find(given)
        names = [name for name in self.names if name not in (*columns.activity, *columns.stream)]
        found = None if given else find_lifecycle(self.sample, names, columns.keys, is_needed)
        if is_needed and not found:
            raise InputError(
                f"lifecycle='complete' needs a column of lifecycle transitions, and {self.where} has none "
                f"of a usual name. Name one of {listed(self.names)} with `lifecycle_column`, or leave "
                "`lifecycle` out."
            )
        return None if given else found or LIFECYCLE

    def _find(self, name: str) -> str:
        return find_column(name, self.names, self.where)

    def _find_all(self, text: str) -> tuple[str, ...]:
        return find_columns(text, self.names, self.where)

    def _with_fallbacks(self, key: str) -> tuple[str, ...]:
        return (key,) if key in self.names else tuple(map(self._find, key.split("|")))

    def _others(self, columns: Columns) -> list[str]:
        taken = columns.selection().keys() - dict(columns.keep).keys()
        return [name for name in self.names if name not in taken]

    def _only(self, role: str, found: Sequence[str]) -> str:
        values = [as_text(self.sample.columns[name]) for name in found]
        # pm4py's exports hold a column under both its old and its standard name.
        if not all(other.equals(values[0]) for other in values[1:]):
            raise InputError(
                f"In {self.where}, the {role} could be any of {listed(found)}. Choose one with `{role}`."
            )
        return found[0]

    def _refuse_missing_case(self) -> NoReturn:
        self._refuse_missing("case", ", or form cases with `session_keys` and `session_gap`")

    def _refuse_missing_activity(self) -> NoReturn:
        times = [name for name in self.names if self._rivals_time(name)]
        if len(times) > 1:
            wide = f". If each row is a case, name its time columns as `milestones`: {','.join(times[:20])!r}"
            self._refuse_missing("activity", wide)
        self._refuse_missing("activity", ", or a column of free text with `message`")

    def _refuse_missing(self, role: str, other_way: str) -> NoReturn:
        raise InputError(
            f"Cannot tell which column of {self.where} holds the {role}. Its columns are "
            f"{listed(self.names)}. Name one with `{role}`{other_way}."
        )

    def _refuse_unrecognised_times(self, columns: Columns) -> None:
        found = [
            name
            for name in self._others(columns)
            if _TIME_IN_NAME.search(name) or holds_times(self.sample.columns[name])
        ]
        if found:
            raise InputError(
                f"{self.where} has no time column of a usual name, but {listed(found)} may hold times. Name "
                "the events' time with `timestamp`, which takes a date and a time of day as 'Date,Time', "
                f"or set it to {NO_COLUMN!r} to keep the order of the rows."
            )

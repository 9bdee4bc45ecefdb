"""Which audit a job continues. Jobs on one source share a default name, and must not replace each other."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

from drift_tasks.location import Location
from drift_tasks.store import names
from drift_tasks.store.history import HISTORY_FILE, History, histories_in
from drift_tasks.store.publishing import Home

_SCOPE = ("by", "keep", "case", "session_keys")
"""Jobs that differ in these watch other streams or cases, so their findings cannot be compared."""
_QUESTION = (
    "activity", "message", "milestones", "lifecycle", "session_gap", "resource", "attributes", "order",
    "lookback", "method", "specification",
)  # fmt: skip
"""A job may change these from one night to the next. Two runs of one night that differ are two jobs."""


@dataclass(frozen=True)
class Job:
    name: str
    """As given, or the source's."""
    is_check: bool
    as_of: datetime | None
    content_hash: str | None
    settings: Mapping[str, Any]
    """As JSON values."""

    @property
    def scope(self) -> str:
        # The specification's file name counts without its digits, which may be a date.
        specification = self.settings.get("specification", "")
        file = re.sub(r"\d+", "", specification) if "." in specification else None
        return _digest(file, *map(self.settings.get, _SCOPE))

    @property
    def identity(self) -> str:
        return _digest(*map(self.settings.get, (*_SCOPE, *_QUESTION)))

    def home(self, out: Location, audit: str) -> Home:
        return Home(out, names.audit_key(audit, self.is_check))

    def run_id(self, audit: str) -> str:
        return names.run_id_of(names.audit_key(audit, self.is_check), self.as_of, self.content_hash)

    def audit_in(self, out: Location) -> str:
        """The audit's name: the job's own, unless another job has that by coincidence."""
        if self.settings.get("name"):
            return self.name
        family = [
            history
            for home, history in histories_in(out)
            if home == self.home(out, history.audit) and self.name == (history.family or history.audit)
        ]
        heirs = [history for history in family if history.job == self.identity]
        heirs += filter(self._may_succeed, sorted(family, key=lambda history: len(history.audit)))
        if heirs:
            return heirs[0].audit
        if all(history.audit != self.name for history in family):
            return self.name
        numbered = (f"{self.name}-{number}" for number in count(2))
        return next(name for name in numbered if not self.home(out, name).file(HISTORY_FILE).exists())

    def _may_succeed(self, history: History) -> bool:
        if history.scope is None:  # Format 1 recorded only the split.
            return history.runs[history.in_order()[-1]].by == self.settings.get("by")
        return history.scope == self.scope and self.run_id(history.audit) not in history.runs


def _digest(*values: object) -> str:
    return names.digest(json.dumps([value or None for value in values]), 12)

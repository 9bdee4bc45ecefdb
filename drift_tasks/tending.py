"""The verbs for an output folder. Each that changes it draws the index of reports again."""

from typing import Any

import pyarrow as pa

from drift_tasks import report
from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.store import pruning, triage
from drift_tasks.store.history import require_audits
from drift_tasks.store.mutes import Mute
from drift_tasks.store.standing import standings, write_index
from drift_tasks.tables import TABLES


def status(out: Place, *, audit: str | None = None) -> pa.Table:
    """Each audit's findings as they stand now, with the columns of the table `findings`."""
    folder = Location.of(out)
    require_audits(folder, audit)
    rows = [row for standing in standings(folder, audit) for row in standing["findings"]]
    return pa.Table.from_pylist(rows, TABLES["findings"].schema)


def acknowledge(out: Place, *finding_ids: str, audit: str | None = None, undo: bool = False) -> None:
    """Say that these findings and their effects are known. They then get no alert and trip no gate."""
    if not finding_ids:
        raise InputError("Say which findings to acknowledge. `drift-tasks status` lists their ids.")
    triage.acknowledge(Location.of(out), finding_ids, audit, undo)
    _draw_index(out)


def mute(out: Place, *, audit: str | None = None, **options: Any) -> str:
    """Record the findings of a planned change without an alert. Returns the mute's id.

    The options are those of `MuteSettings`: `since`, `until`, and any of `activities`, `attributes`,
    `streams`, `perspectives` and `reason`.
    """
    planned = Mute.parse(**options)
    triage.add_mute(Location.of(out), planned, audit)
    _draw_index(out)
    return planned.mute_id


def unmute(out: Place, mute_id: str, *, audit: str | None = None) -> None:
    """What the mute held back goes with the next alert."""
    triage.remove_mute(Location.of(out), mute_id, audit)
    _draw_index(out)


def prune(out: Place, **options: Any) -> list[str]:
    """Remove old runs and return their ids. The options are `keep`, `older_than` and `audit`."""
    pruned = pruning.prune(out, **options)
    _draw_index(out)
    return pruned


def _draw_index(out: Place) -> None:
    write_index(Location.of(out), report.render_index)

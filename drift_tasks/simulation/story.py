"""The story of the demo and the example DAG: an office in which two things change, some weeks apart."""

from datetime import datetime, timedelta

import pyarrow.compute as pc
from pyarrow import parquet

from drift_tasks.location import Location, Place
from drift_tasks.simulation.offices import OPENING_DAY, office
from drift_tasks.simulation.strikes import Strike
from drift_tasks.simulation.writing import write_truth

_WEEK = timedelta(weeks=1)
_WEEKS_BEFORE, _DAYS = 12, 112
_CHANGES = (
    (
        Strike("service", 57.3, "Approve", 1.6),
        "time",
        "The work on “Approve” takes 60% longer, and orders queue up for it.",
    ),
    (
        Strike("new_step", 70.4, "Check fraud", 0.8, {"region": "north"}),
        "flow",
        "Four in five orders from the north get a new step, “Check fraud”.",
    ),
)


def write_story(path: Place, night: datetime) -> None:
    """Write Parquet, and the truth beside it. The events go on for at least three weeks after `night`."""
    # Whole weeks keep the weekends and the office hours in place.
    delay = ((night - OPENING_DAY) // _WEEK - _WEEKS_BEFORE) * _WEEK
    events = office(_DAYS, [strike for strike, _, _ in _CHANGES])
    for name in ("timestamp", "start_timestamp"):
        events = events.set_column(events.column_names.index(name), name, pc.add(events[name], delay))
    truth = [
        {
            "changed_at": (OPENING_DAY + delay + timedelta(days=strike.day)).isoformat(),
            "perspective": perspective,
            "activity": strike.subject,
            "segment": strike.segment,
            "description": description,
        }
        for strike, perspective, description in _CHANGES
    ]
    log = Location.of(path)
    log.parent.make_folder()
    parquet.write_table(events, log.path, filesystem=log.filesystem)
    write_truth(log, {"changes": truth})

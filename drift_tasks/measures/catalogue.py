"""The kinds of measures that are watched in calendar time."""

from drift_tasks.measures.flow import Occurrences, Routes
from drift_tasks.measures.kinds import Measures
from drift_tasks.measures.levels import Levels, ServiceTimes
from drift_tasks.measures.values import Resources, Values
from drift_tasks.measures.volume import Arrivals, WeekendArrivals
from drift_tasks.measures.waits import Durations, Waits

KINDS: tuple[type[Measures], ...] = (
    Occurrences,
    Routes,
    Waits,
    ServiceTimes,
    Durations,
    Arrivals,
    WeekendArrivals,
    Resources,
    Values,
    Levels,
)

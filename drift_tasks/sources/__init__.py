"""Files, object stores, databases and tables in memory, read as batches of validated events."""

from drift_tasks.sources.events import Origin
from drift_tasks.sources.opening import open_source
from drift_tasks.sources.profile import Profile
from drift_tasks.sources.source import Piece, Source
from drift_tasks.sources.watched import ATTRIBUTE_PREFIX

__all__ = ["ATTRIBUTE_PREFIX", "Origin", "Piece", "Profile", "Source", "open_source"]

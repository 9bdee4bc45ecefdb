"""Tells the table of a database or a lake from other sources, without importing their libraries."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.lakes import LakeReader

if TYPE_CHECKING:
    from drift_tasks.sources.sql import SqlReader

_DATABASE_URL = re.compile(r"(?!(s3|gs|gcs|abfss?|hdfs|file|https?)://)[\w+]+://")


def table_reader(source: Any, settings: ReadSettings, by: str | None) -> SqlReader | LakeReader | None:
    is_url = isinstance(source, str) and _DATABASE_URL.match(source)
    if not is_url and type(source).__module__.partition(".")[0] != "sqlalchemy":
        if not isinstance(source, str | os.PathLike | Location):
            return LakeReader.of(source, settings)
        location = Location.of(source)
        if not (location.is_local and location.name.lower().endswith((".duckdb", ".ddb"))):
            return LakeReader.of(location, settings)
        source = Path(location.path)
    from drift_tasks.sources.sql import SqlReader

    return SqlReader.of(source, settings, by)

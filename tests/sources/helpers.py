import pickle
from datetime import UTC, datetime

import pytest

import drift_tasks as dt
from drift_tasks.log.arrays import to_datetime
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import Profile, open_source


def write(folder, name, content, encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


def read_events(place, by=None, **options):
    """The events as a worker reads them, and their profile."""
    source, profile, events = open_source(place, ReadSettings.parse(**options), by), Profile(), []
    for piece in pickle.loads(pickle.dumps(source.pieces)):
        events += [event for batch in piece.read(profile) for event in batch.to_pylist()]
    return events, profile


def cases(place, **options):
    log = dt.read_log(place, **options)
    return dict(zip(log.case_ids.to_pylist(), log.traces(), strict=True))


def starts(place, **options):
    return [to_datetime(micros) for micros in dt.read_log(place, **options).start_times]


def refusal(place, **options):
    with pytest.raises(dt.InputError) as caught:
        dt.read_log(place, **options)
    return str(caught.value)

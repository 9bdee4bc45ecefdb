"""Writes a simulated log of any size, with its truth beside it."""

import json
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.simulation.logs import SCHEMA, Batch, batches
from drift_tasks.simulation.parameters import SimulationSettings
from drift_tasks.simulation.scenario import Scenario, Truth

_XES_HEAD = b"""<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849-2016" xmlns="http://www.xes-standard.org/">
<extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
<extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
"""


def write(path: Place, settings: SimulationSettings) -> Truth:
    """Write the log that `simulate` would give, in bounded memory. The suffix chooses the format."""
    location = Location.of(path)
    writer = next((_WRITERS[suffix] for suffix in _WRITERS if location.name.endswith(suffix)), None)
    if writer is None:
        raise InputError(
            f"Cannot tell the format of {location}. End its name in one of {', '.join(_WRITERS)}."
        )
    scenario = Scenario.of(settings)
    truth = {
        "drifts": [drift._asdict() for drift in scenario.truth.drifts],
        "changed_activities": scenario.truth.changed_activities,
        "settings": settings.model_dump(mode="json"),
    }
    location.parent.make_folder()
    with location.filesystem.open_output_stream(location.path) as stream:
        writer(stream, batches(scenario))
    write_truth(location, truth)
    return scenario.truth


def truth_location(path: Place) -> Location:
    log = Location.of(path)
    return log.parent / f"{log.name}.truth.json"


def write_truth(log: Location, truth: object) -> None:
    truth_location(log).write_bytes(json.dumps(truth, indent=2).encode() + b"\n")


def _write_parquet(stream: pa.NativeFile, played: Iterable[Batch]) -> None:
    with parquet.ParquetWriter(
        stream, SCHEMA, use_dictionary=["activity"], write_statistics=["timestamp"]
    ) as writer:
        for batch in played:
            writer.write_table(batch.to_arrow())


def _write_csv(stream: pa.NativeFile, played: Iterable[Batch]) -> None:
    with csv.CSVWriter(stream, SCHEMA) as writer:
        for batch in played:
            writer.write_table(batch.to_arrow())


def _write_xes(stream: pa.NativeFile, played: Iterable[Batch]) -> None:
    stream.write(_XES_HEAD)
    for batch in played:
        times = np.datetime_as_string(batch.times.values.view("datetime64[us]"), "ms").tolist()
        events = [
            f'<event><string key="concept:name" value="{batch.names[code]}"/>'
            f'<date key="time:timestamp" value="{time}+00:00"/></event>\n'
            for code, time in zip(batch.activities.values.tolist(), times, strict=True)
        ]
        traces = (
            f'<trace><string key="concept:name" value="{case}"/>\n{"".join(events[start:end])}</trace>\n'
            for case, (start, end) in enumerate(pairwise(batch.times.offsets.tolist()), batch.span.start)
        )
        stream.write("".join(traces).encode())
    stream.write(b"</log>\n")


_WRITERS: dict[str, Callable[[pa.NativeFile, Iterable[Batch]], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".csv.gz": _write_csv,
    ".xes": _write_xes,
    ".xes.gz": _write_xes,
}

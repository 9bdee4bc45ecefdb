"""A history night by night: the alerts that audits would have sent, by the audit's own steps."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.explanation.judging import judge
from drift_tasks.log.arrays import MICROSECOND, to_datetime, to_micros
from drift_tasks.log.duplicates import as_audited
from drift_tasks.log.eventlog import EventLog
from drift_tasks.pipeline.shuffle.reading import read_streams
from drift_tasks.pipeline.stages.feed import examine, feed_rows
from drift_tasks.pipeline.stages.parts import StreamRows, tables_of
from drift_tasks.pipeline.staging import Stream
from drift_tasks.pipeline.stream_tables import finding_rows
from drift_tasks.settings import DetectSettings, PartitionSettings, ReadSettings, ReplaySettings
from drift_tasks.store.entering import Entered, Memory, enter_run
from drift_tasks.store.ledger import Viewpoint
from drift_tasks.store.masking import masked_errors, masked_finding, stream_aliases
from drift_tasks.tables import Column, Contract, Row

_MOST_RUNS = 100_000
ALERTS = Contract(
    "alerts",
    "finding that an alert would have announced",
    (
        Column("as_of", "time", "The run that would have sent it."),
        Column("stream", "text", "Its stream."),
        Column("kind", "text", "As in `findings`."),
        Column("finding_id", "text", "As in `findings`."),
        Column("perspective", "text", "As in `findings`."),
        Column("changed_at", "time", "When it began, as that run saw it."),
        Column("n_cases", "int", "The cases that it had touched by then."),
        Column("segment", "text", "As in `findings`."),
        Column("summary", "text", "The finding as the alert would have put it."),
        Column("effects", "texts", "The shifts that would have been told with it."),
        Column("status", "text", "What had become of it by the last run: `open`, `ended` or `withdrawn`."),
    ),
)


def replay(source: object, settings: ReplaySettings) -> pa.Table:
    whole = settings.only(ReadSettings).model_copy(update={"lookback": None})
    with masked_errors(dict(settings)):
        history = read_streams(source, whole, settings.by)
    aliases = stream_aliases(history, dict(settings))

    def shown(finding: Row) -> Row:
        if not settings.mask_case_ids:
            return finding
        return masked_finding(finding) | {"stream": aliases[finding["stream"]]}

    alerts, memory = [], Memory()
    for as_of, entered in nights(history, settings):
        alerts += [
            shown(due) | {"as_of": as_of, "effects": [shown(effect)["summary"] for effect in due["effects"]]}
            for due in entered.due
        ]
        memory = entered.memory
    statuses = {
        entry["finding_id"]: "withdrawn"
        if entry["withdrawn_by"]
        else "ended"
        if entry["ended_by"]
        else "open"
        for entry in memory.ledger.to_pylist()
    }
    return pa.Table.from_pylist(
        [row | {"status": statuses[row["finding_id"]]} for row in alerts], ALERTS.schema
    )


def nights(history: Mapping[str, EventLog], settings: ReplaySettings) -> Iterator[tuple[datetime, Entered]]:
    memory, lookback = Memory(), settings.lookback
    partitioning, detecting = (
        PartitionSettings.model_construct(**dict(settings)),
        settings.only(DetectSettings),
    )
    for as_of in _moments(history, settings):
        since = lookback and as_of - lookback // MICROSECOND
        seen = {name: log.seen_at(as_of, since or None) for name, log in history.items()}
        found = [_rows(name, log, partitioning, detecting) for name, log in seen.items() if len(log)]
        moment = to_datetime(as_of)
        view = Viewpoint("replay", f"replay-{moment.isoformat()}", moment, lookback, settings.order)
        entered = enter_run(tables_of(found), memory, view)
        yield moment, entered
        memory = entered.told()


def _rows(
    name: str, log: EventLog, reading: PartitionSettings, settings: DetectSettings
) -> tuple[Stream, StreamRows]:
    stream = examine(reading, False, Stream(name, 0, len(log), log.n_events, []), log)[0]
    found = judge(as_audited(log)[0] if stream.drops_repeats else log, settings, stream.pending_since)
    return stream, {**feed_rows(stream), **finding_rows(stream, found)}


def _moments(history: Mapping[str, EventLog], settings: ReplaySettings) -> list[int]:
    """By default from when the first window is full, to the end of the history."""
    logs = list(history.values())
    if not logs[0].has_times or (last := logs[0].view.as_of) is None:
        raise InputError("A replay needs event times. Name their column as timestamp.")
    every = settings.every // MICROSECOND
    if settings.start:
        first = to_micros(settings.start)
    else:
        begins = min(int(log.start_times.min()) for log in logs if log.start_times is not None)
        filled = begins + (settings.lookback or settings.every) // MICROSECOND
        first = ((filled if filled < last else begins) // every + 1) * every
    moments = range(first, last + 1, every)
    if first > last + every * (settings.start is None) or len(moments) > _MOST_RUNS:
        raise InputError(
            f"That makes {len(moments):,} runs up to {to_datetime(last):%Y-%m-%d}, and a replay takes "
            f"1 to {_MOST_RUNS:,}. Change every or start."
        )
    # A run after the end of the history would find it silent.
    return [*moments, last] if last not in moments and not (settings.as_of and moments) else list(moments)

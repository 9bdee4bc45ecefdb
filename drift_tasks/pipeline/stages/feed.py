"""What the partition stage finds out about the feed: its timing and its faults."""

from dataclasses import replace
from functools import partial

import numpy as np

from drift_tasks.detection.pending import pending_since_each
from drift_tasks.detection.silence import silent_after_each
from drift_tasks.log.arrays import Ints, to_datetime
from drift_tasks.log.batch import StreamBatch, count_within
from drift_tasks.log.duplicates import duplications_of_each, within_view
from drift_tasks.log.eventlog import Cases
from drift_tasks.log.reused_ids import reuse_of_each
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.encoding import Census
from drift_tasks.pipeline.stages.parts import StreamRows, columns, stream_row
from drift_tasks.pipeline.staging import Partitions, Stream
from drift_tasks.pipeline.streams import map_batches
from drift_tasks.settings import PartitionSettings
from drift_tasks.sources.limits import MAX_ACTIVITIES, require_few_activities
from drift_tasks.sources.profile import N_EXAMPLES, CheckResult
from drift_tasks.tables import WHOLE_LOG

_FAULT_COLUMNS = ("changed_at", "n_cases", "summary")


def examine_streams(
    partitions: Partitions,
    streams: list[Stream],
    settings: PartitionSettings,
    for_check: bool,
    runner: Runner,
) -> list[Stream]:
    as_of = partitions.view.as_of
    if as_of is None or not partitions.has_times or not streams:
        return streams
    packs = map_batches(partitions, streams, runner, partial(_examine_each, settings, for_check), list)
    found = [each for pack in packs for _, members in pack for each in members]
    # Where an export ends, no stream takes in cases any more, and each falls quiet as its own finish.
    last_start = max(start for _, start in found)
    return [
        replace(stream, silent_after=as_of)
        if settings.as_of is None and stream.silent_after and last_start <= stream.silent_after < as_of
        else stream
        for stream, _ in found
    ]


def part_by_activities(
    streams: list[Stream], source: str, is_published: bool
) -> tuple[list[Stream], list[Stream]]:
    """Those within the limit, and those to set aside. That needs others to judge, and a place to say so."""
    usable = [stream for stream in streams if len(stream.activities) <= MAX_ACTIVITIES]
    if not (usable and is_published):
        require_few_activities(max((len(stream.activities) for stream in streams), default=0), source)
    return usable, [stream for stream in streams if len(stream.activities) > MAX_ACTIVITIES]


def set_aside_rows(stream: Stream) -> StreamRows:
    reason = (
        f"It has {len(stream.activities):,} distinct activities, and the limit is {MAX_ACTIVITIES:,}, so "
        "it was not judged. If they are free text or ids, read that column as `message`, or leave the stream "
        "out with `keep`."
    )
    return {
        "streams": {**stream_row(stream, "too_few_cases"), "reason": [reason]},
        "faults": {
            "fault": ["too_many_activities"],
            "ended_at": [None],
            "changed_at": [None],
            "n_cases": [stream.n_cases],
            "summary": [reason],
        },
    }


def feed_rows(stream: Stream) -> StreamRows:
    found = [("duplicates", each, each.ended_at) for each in stream.duplications]
    faults = [
        {"fault": fault, "ended_at": ended_at} | {name: getattr(facts, name) for name in _FAULT_COLUMNS}
        for fault, facts, ended_at in [
            *found,
            *([("reused_ids", stream.reuse, None)] if stream.reuse else []),
        ]
    ]
    return {"streams": stream_row(stream, None), "faults": columns(faults)}


def empty_window_rows(census: Census) -> tuple[Stream, StreamRows]:
    stream = Stream(WHOLE_LOG, 0, 0, 0, [], last_time=census.newest)
    return stream, {"streams": {**stream_row(stream, "too_few_cases"), "reason": [census.describe_empty()]}}


def feed_checks(census: Census, streams: list[Stream], for_check: bool) -> list[CheckResult]:
    """Rows of the `quality` table."""
    strays = census.strays
    fate = "kept" if for_check else "left out"
    times = [f"{to_datetime(last):%Y-%m-%d %H:%M} UTC ({fate})" for last in strays.lasts[:N_EXAMPLES]]
    reuses = [stream.reuse for stream in streams if stream.reuse]
    remedies = [reuse.summary for reuse in reuses[:1]]
    checks = [
        CheckResult("No time lies far beyond the end of the log", not times, int(strays.counts.sum()), times),
        CheckResult("No case id is reused", not reuses, sum(reuse.n_cases for reuse in reuses), remedies),
    ]
    return checks[:1] if for_check else checks


def examine(settings: PartitionSettings, for_check: bool, stream: Stream, cases: Cases) -> tuple[Stream, int]:
    """Also returns when its last case started."""
    return _examine_each(settings, for_check, [stream], StreamBatch.of_one(cases))[0]


def _examine_each(
    settings: PartitionSettings, for_check: bool, streams: list[Stream], batch: StreamBatch
) -> list[tuple[Stream, int]]:
    pending_since = pending_since_each(batch, batch.cases.view.as_of, settings.max_case_duration).tolist()
    firsts, last_starts, lasts, n_pending = np.stack(batch.map(partial(_time_facts, pending_since)), axis=1)
    facts = {
        "first_time": firsts.min(axis=0).tolist(),
        "last_time": lasts.max(axis=0).tolist(),
        "pending_since": pending_since,
        "n_pending": n_pending.sum(axis=0).tolist(),
        "silent_after": silent_after_each(batch, batch.cases.view.since),
    }
    streams = [
        replace(stream, **dict(zip(facts, own, strict=True)))
        for stream, *own in zip(streams, *facts.values(), strict=True)
    ]
    # A rule may well be about an event that happens twice at once.
    if not for_check:
        for member, (duplications, n_repeats) in duplications_of_each(batch).items():
            streams[member] = replace(
                streams[member],
                n_events=streams[member].n_events - n_repeats,
                drops_repeats=True,
                duplications=tuple(within_view(duplications, batch.cases)),
            )
    if not (for_check or settings.session_keys):
        for member, reuse in reuse_of_each(batch).items():
            streams[member] = replace(streams[member], reuse=reuse)
    return list(zip(streams, last_starts.max(axis=0).tolist(), strict=True))


def _time_facts(pending_since: list[int], batch: StreamBatch) -> Ints:
    """By member: the first start, the last start, the last end, and the number of pending cases."""
    starts, ends, firsts = batch.log.start_times, batch.log.end_times, batch.bounds[:-1]
    assert starts is not None and ends is not None
    return np.array(
        [
            np.minimum.reduceat(starts, firsts),
            np.maximum.reduceat(starts, firsts),
            np.maximum.reduceat(ends, firsts),
            count_within(batch.pending(pending_since), batch.bounds),
        ]
    )

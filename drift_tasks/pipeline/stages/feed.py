"""What the partition stage finds out about the feed: its timing and its faults."""

from dataclasses import replace
from functools import partial

import numpy as np

from drift_tasks.detection.pending import pending_since_each
from drift_tasks.detection.silence import silent_after_each
from drift_tasks.log.arrays import Ints, to_datetime
from drift_tasks.log.batch import StreamBatch, count_within
from drift_tasks.log.duplicates import count_repeats, duplications_of_each, within_view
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


def examine_streams(
    partitions: Partitions,
    streams: list[Stream],
    settings: PartitionSettings,
    for_check: bool,
    runner: Runner,
) -> list[Stream]:
    """The same streams, with their timing and faults filled in."""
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
        "faults": columns([_fault("too_many_activities", stream.n_cases, reason)]),
    }


def feed_rows(stream: Stream) -> StreamRows:
    faults = [
        _fault("duplicates", each.n_cases, each.summary, each.changed_at, each.ended_at)
        for each in stream.duplications
    ]
    if reuse := stream.reuse:
        faults.append(_fault("reused_ids", reuse.n_cases, reuse.summary, reuse.changed_at))
    return {"streams": stream_row(stream, None), "faults": columns(faults)}


def _fault(
    fault: str, n_cases: int, summary: str, changed_at: int | None = None, ended_at: int | None = None
) -> dict[str, object]:
    return {
        "fault": fault,
        "n_cases": n_cases,
        "summary": summary,
        "changed_at": changed_at,
        "ended_at": ended_at,
    }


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
    view = batch.cases.view
    pending_since = pending_since_each(batch, view.as_of, settings.max_case_duration).tolist()
    by_piece = np.array(batch.map(partial(_time_facts, pending_since)))
    first_times, n_pending = by_piece[:, 0].min(axis=0).tolist(), by_piece[:, 3].sum(axis=0).tolist()
    last_starts, last_times = by_piece[:, 1:3].max(axis=0).tolist()
    silent_after = silent_after_each(batch, view.since)
    # A rule may well be about an event that happens twice at once.
    duplications = {} if for_check else duplications_of_each(batch)
    n_repeats = count_repeats(batch).tolist() if duplications else []
    reuses = {} if for_check or settings.session_keys else reuse_of_each(batch)
    examined = [
        replace(
            stream,
            n_events=stream.n_events - (n_repeats[member] if member in duplications else 0),
            first_time=first_times[member],
            last_time=last_times[member],
            pending_since=pending_since[member],
            n_pending=n_pending[member],
            silent_after=silent_after[member],
            drops_repeats=member in duplications,
            duplications=tuple(within_view(duplications.get(member, []), batch.cases)),
            reuse=reuses.get(member),
        )
        for member, stream in enumerate(streams)
    ]
    return list(zip(examined, last_starts, strict=True))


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

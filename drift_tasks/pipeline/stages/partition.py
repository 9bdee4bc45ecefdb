"""The first stage: read and validate a source, and stage its cases in ordered partitions."""

from dataclasses import replace
from functools import partial
from threading import Thread

from drift_tasks.detection.pending import pending_since
from drift_tasks.detection.silence import silent_after
from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import to_datetime
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.buckets import Bucket, Spill, count_buckets
from drift_tasks.pipeline.shuffle.encoding import Census, require_times
from drift_tasks.pipeline.shuffle.ordering import write_partitions
from drift_tasks.pipeline.stages.parts import stream_row, write_parts
from drift_tasks.pipeline.staging import Manifest, Partitions, StageOutput, Staging, Stream
from drift_tasks.pipeline.streams import collect
from drift_tasks.settings import PartitionSettings
from drift_tasks.sources import Source, gate, open_source

_PARTITION_EVENTS = 2_000_000
_PARTITION_STREAMS = 500


def partition_log(
    place: object,
    staging: Location,
    settings: PartitionSettings,
    runner: Runner,
    *,
    for_check: bool = False,
    out: Location | None = None,
) -> None:
    """Stage a log. `out` is where the results will be published; without it, no quality tables are made."""
    settings = settings.only(PartitionSettings)
    staged = Staging(staging)
    with staged.restart(settings) as results:
        source = open_source(place, _reaching_matured_cases(settings) if for_check else settings, settings.by)
        require_times(source, settings)
        audit = settings.name or source.audit_name
        if out is not None:
            from drift_tasks.store import require_compatible

            require_compatible(out, audit, source.identity, named=settings.name is not None)
        runner.start(staging, source.estimated_rows)
        loading_gate = Thread(target=gate.preload)  # Its import takes seconds, in which the workers read.
        if out is not None:
            loading_gate.start()

        spill = Spill(results.folder / "spill", count_buckets(source.estimated_rows))
        census, buckets = _group(source, settings, spill, runner, for_check)
        if not buckets and settings.lookback is None:
            raise InputError(f"{source.name} has no event up to as_of. Give a later time, or leave it out.")
        n_events = sum(int(bucket.stream_events.sum()) for bucket in buckets)
        runner.start(staging, n_events, len(census.streams))  # The estimate may have been too low.
        n_partitions = settings.partitions or _count_partitions(
            n_events, len(census.streams), runner.n_workers
        )
        with runner.step("Ordering cases"):
            empty = Partitions(
                results.folder / "cases",
                census.activities,
                source.has_times,
                census.view,
                [0],
                source.has_begins,
                source.resource,
            )
            partitions, streams, content_hash = write_partitions(
                buckets, census, empty, spill.wordings(census.readers), n_partitions, runner
            )
            spill.folder.remove_folder()
            if census.view.as_of is not None and source.has_times:
                timing = partial(_with_timing, census.view.as_of, settings, for_check)
                streams = list(collect(partitions, streams, runner, timing).values())

        profile = census.profile
        manifest = Manifest(
            audit=audit,
            source=source.identity,
            as_of=None if census.view.as_of is None else to_datetime(census.view.as_of),
            content_hash=content_hash,
            for_check=for_check,
            read=settings,
            n_rows=profile.n_rows,
            n_rejected=profile.n_rejected,
            n_left_out=profile.n_rows - profile.n_rejected - n_events,
            n_events=n_events,
            n_cases=partitions.bounds[-1],
            unread_columns=source.unread_columns,
        )
        staged.describe(manifest, partitions, streams)
        if out is not None:
            loading_gate.join()
            _write_tables(results, source, settings, census, buckets, streams)


def _reaching_matured_cases(settings: PartitionSettings) -> PartitionSettings:
    """A database sends only the cases active within `lookback`, but a check also owes those that matured."""
    lookback, longest = settings.lookback, settings.max_case_duration
    return settings.model_copy(update={"lookback": lookback + longest if lookback and longest else None})


def _group(
    source: Source, settings: PartitionSettings, spill: Spill, runner: Runner, for_check: bool
) -> tuple[Census, list[Bucket]]:
    with runner.step("Reading events"):
        readers = runner.map(partial(spill.scatter, source.name), enumerate(source.pieces))
    census = Census(readers, source, settings)
    recoders = {reader.index: census.recoders[reader.index] for reader in readers if reader.n_events}
    with runner.step("Grouping events into cases"):
        buckets = runner.map(
            partial(spill.group, recoders, census.grouping(for_check)), range(spill.n_buckets)
        )
    return census, [bucket for bucket in buckets if bucket is not None]


def _count_partitions(n_events: int, n_streams: int, n_workers: int) -> int:
    needed = max(n_events // _PARTITION_EVENTS, n_streams // _PARTITION_STREAMS)
    return 1 if needed == 0 else -(-(needed + 1) // n_workers) * n_workers


def _with_timing(
    as_of: int, settings: PartitionSettings, for_check: bool, stream: Stream, cases: Cases
) -> Stream:
    since = pending_since(cases, as_of, settings.max_case_duration, cautious=for_check)
    firsts, lasts, pending = zip(
        *cases.map(partial(_time_facts, since), cases.split(Span(0, len(cases)))), strict=True
    )
    return replace(
        stream,
        first_time=min(firsts),
        last_time=max(lasts),
        pending_since=since,
        n_pending=sum(pending),
        silent_after=silent_after(cases, cases.view.since),
    )


def _time_facts(since: int | None, log: EventLog) -> tuple[int, int, int]:
    assert log.start_times is not None and log.end_times is not None
    return int(log.start_times.min()), int(log.end_times.max()), int(log.pending(since).sum())


def _write_tables(
    results: StageOutput,
    source: Source,
    settings: PartitionSettings,
    census: Census,
    buckets: list[Bucket],
    streams: list[Stream],
) -> None:
    n_duplicates = sum(bucket.repeats.duplicates for bucket in buckets)
    n_ties = sum(bucket.repeats.ties for bucket in buckets)
    results.write("quality", gate.judge(census.profile, source, settings, n_duplicates, n_ties))
    results.write("rejected", census.profile.rejected_table())
    if streams:
        write_parts(results, [(stream, {"streams": stream_row(stream, None)}) for stream in streams])

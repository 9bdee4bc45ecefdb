"""The first stage: read and validate a source, and stage its cases in ordered partitions."""

from functools import partial

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import to_datetime
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.buckets import Bucket, Spill, count_buckets
from drift_tasks.pipeline.shuffle.encoding import Census, require_times
from drift_tasks.pipeline.shuffle.fragments import require_whole_cases
from drift_tasks.pipeline.shuffle.ordering import write_partitions
from drift_tasks.pipeline.stages.feed import empty_window_rows, examine_streams, feed_checks, feed_rows
from drift_tasks.pipeline.stages.parts import write_parts
from drift_tasks.pipeline.staging import Manifest, Partitions, StageOutput, Staging, Stream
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

        spill = Spill(results.folder / "spill", count_buckets(source.estimated_rows))
        census, buckets = _group(source, settings, spill, runner, for_check)
        if not buckets and settings.lookback is None:
            raise InputError(census.describe_empty())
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
            streams = examine_streams(partitions, streams, settings, for_check, runner)
        n_events = sum(stream.n_events for stream in streams)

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
            why_empty=None if streams else census.describe_empty(),
        )
        staged.describe(manifest, partitions, streams)
        if out is not None:
            _write_tables(results, source, settings, census, buckets, streams, for_check)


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
    # A check screens every event, whatever its time.
    until = census.view.as_of if len(census.strays.lasts) and not for_check else None
    with runner.step("Grouping events into cases"):
        group = partial(spill.group, recoders, census.grouping(for_check), until)
        buckets = [bucket for bucket in runner.map(group, range(spill.n_buckets)) if bucket is not None]
    if buckets and settings.by and not settings.session_keys:
        samples = [bucket.fragments for bucket in buckets if bucket.fragments is not None]
        require_whole_cases(samples, settings.by, source.name)
    return census, buckets


def _count_partitions(n_events: int, n_streams: int, n_workers: int) -> int:
    needed = max(n_events // _PARTITION_EVENTS, n_streams // _PARTITION_STREAMS)
    return 1 if needed == 0 else -(-(needed + 1) // n_workers) * n_workers


def _write_tables(
    results: StageOutput,
    source: Source,
    settings: PartitionSettings,
    census: Census,
    buckets: list[Bucket],
    streams: list[Stream],
    for_check: bool,
) -> None:
    n_duplicates = sum(bucket.repeats.duplicates for bucket in buckets)
    n_ties = sum(bucket.repeats.ties for bucket in buckets)
    quality = gate.judge(census.profile, source, settings, n_duplicates, n_ties)
    checks = (
        [check._asdict() for check in feed_checks(census, streams, for_check)] if source.has_times else []
    )
    results.write("quality", pa.concat_tables([quality, pa.Table.from_pylist(checks, quality.schema)]))
    results.write("rejected", census.profile.rejected_table())
    write_parts(results, [(stream, feed_rows(stream)) for stream in streams] or [empty_window_rows(census)])

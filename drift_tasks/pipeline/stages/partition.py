"""The first stage: read and validate a source, and stage its cases in ordered partitions."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from uuid import uuid4

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.arrays import to_datetime
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.buckets import Bucket, Scattered, Spill, scatter_source
from drift_tasks.pipeline.shuffle.encoding import Census, require_times
from drift_tasks.pipeline.shuffle.fragments import require_whole_cases
from drift_tasks.pipeline.shuffle.ordering import write_partitions
from drift_tasks.pipeline.shuffle.repeats import Found
from drift_tasks.pipeline.stages.feed import (
    empty_window_rows,
    examine_streams,
    feed_checks,
    feed_rows,
    part_by_activities,
    set_aside_rows,
)
from drift_tasks.pipeline.stages.parts import tables_of, write_parts
from drift_tasks.pipeline.staging import SET_ASIDE, Manifest, Partitions, StageOutput, Staging, Stream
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
    templates: Sequence[str] = (),
) -> None:
    """Stage a log. `out` is where the results will be published; without it, no quality tables are made."""
    settings = settings.only(PartitionSettings)
    staged = Staging(staging)
    with staged.restart(settings) as results, ExitStack() as spilled:
        source = open_source(place, _reaching_matured_cases(settings) if for_check else settings, settings.by)
        require_times(source, settings)
        audit = settings.name or source.audit_name
        if out is not None:
            from drift_tasks.store import require_compatible
            from drift_tasks.store.history import known_templates

            require_compatible(out, audit, source.identity, named=settings.name is not None)
            if source.has_messages and not for_check:
                templates = known_templates(out, audit)
            if for_check and source.bounded and settings.max_case_duration:
                from drift_tasks.pipeline.stages.screening_period import making_up

                owed = making_up(settings, source.identity, out)
                source = open_source(place, _reaching_matured_cases(owed), settings.by)
        runner.start(staging, source.estimated_rows)

        folder = spilled.enter_context(_spill_folder(results.folder, runner))
        spill, scattered, census = scatter_source(source, settings, folder, runner, for_check, templates)
        buckets = _group(spill, scattered, census, runner, for_check)
        if buckets and settings.by and not settings.session_keys:
            samples = [bucket.fragments for bucket in buckets if bucket.fragments is not None]
            require_whole_cases(samples, settings.by, source.name)
        if not buckets and settings.lookback is None:
            raise InputError(census.describe_empty())
        n_events = sum(int(bucket.stream_events.sum()) for bucket in buckets)
        runner.start(staging, n_events)  # The estimate may have been too low.
        n_partitions = settings.partitions or _count_partitions(
            n_events, len(census.streams), runner.n_workers
        )
        with runner.step("Ordering cases"):
            empty = Partitions(
                results.folder / f"cases-{uuid4().hex[:8]}",  # Workers may have copies from an earlier try.
                census.activities,
                source.has_times,
                census.view,
                [0],
                source.has_begins,
                source.resource,
            )
            wordings = [parcel for piece in scattered for parcel in piece.wordings]
            partitions, streams, content_hash = write_partitions(
                spill, buckets, census, empty, wordings, n_partitions, runner
            )
            spilled.close()
            streams, odd = part_by_activities(streams, source.name, is_published=out is not None)
            streams = examine_streams(partitions, streams, settings, for_check, runner)
        n_events = sum(stream.n_events for stream in (*streams, *odd))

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
            templates=census.templates,
            why_empty=None if streams else census.describe_empty(),
        )
        staged.describe(manifest, partitions, streams)
        if out is not None:
            _write_tables(results, source, settings, census, buckets, streams, for_check)
            if odd:
                rows = [(stream, set_aside_rows(stream)) for stream in odd]
                results.write_all(tables_of(rows), label=SET_ASIDE)


def _reaching_matured_cases(settings: PartitionSettings) -> PartitionSettings:
    """A database sends only the cases active within `lookback`, but a check also owes those that matured."""
    lookback, longest = settings.lookback, settings.max_case_duration
    return settings.model_copy(update={"lookback": lookback + longest if lookback and longest else None})


@contextmanager
def _spill_folder(stage: Location, runner: Runner) -> Iterator[Location]:
    """One machine spills to its own disk."""
    if runner.is_one_machine and not stage.is_local:
        with TemporaryDirectory(prefix="drift-tasks-", ignore_cleanup_errors=True) as folder:
            yield Location.of(folder)
    else:
        yield stage / "spill"
        if (stage / "spill").children():
            (stage / "spill").remove_folder()


def _group(
    spill: Spill, scattered: list[Scattered], census: Census, runner: Runner, for_check: bool
) -> list[Bucket]:
    # A check screens every event, whatever its time.
    until = census.view.as_of if len(census.strays.lasts) and not for_check else None
    with runner.step("Grouping events into cases"):
        return spill.group(scattered, census.recoders, census.grouping(for_check), until, runner)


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
    duplicates = Found.of_parts([bucket.repeats.duplicates for bucket in buckets])
    ties = Found.of_parts([bucket.repeats.ties for bucket in buckets])
    places = {"duplicates": duplicates.places(census.activities), "ties": ties.places(census.activities)}
    profile = replace(census.profile, examples=census.profile.examples | places)
    quality = gate.quality_table(profile, source, settings, duplicates.n_events, ties.n_events)
    checks = (
        [check._asdict() for check in feed_checks(census, streams, for_check)] if source.has_times else []
    )
    quality = pa.concat_tables([quality, pa.Table.from_pylist(checks, quality.schema)])
    results.write_all({"quality": quality, "rejected": profile.rejected_table()})
    write_parts(
        results,
        zip(streams, map(feed_rows, streams), strict=True) if streams else [empty_window_rows(census)],
    )

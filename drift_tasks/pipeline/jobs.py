"""The stages in a row, for callers without Airflow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from drift_tasks.location import Location
from drift_tasks.pipeline.runtime.runner import Runner, open_runner
from drift_tasks.pipeline.stages.partition import partition_log
from drift_tasks.pipeline.staging import new_staging
from drift_tasks.settings import AuditSettings, ClusterSettings, ScreenSettings, StagingSettings
from drift_tasks.store import leftovers

if TYPE_CHECKING:
    from drift_tasks.mining import Specification
    from drift_tasks.store import Run


def audit(source: object, out: Location, settings: AuditSettings) -> Run:
    from drift_tasks.pipeline.stages.detect import detect_drifts
    from drift_tasks.pipeline.stages.merge import merge_results
    from drift_tasks.pipeline.stages.mine import mine_rules

    with _working_in(_staging_place(out, settings), settings) as (staging, runner):
        partition_log(source, staging, settings, runner, out=out)
        detect_drifts(staging, settings, runner)
        mine_rules(staging, settings, runner)
        return merge_results(staging, out, settings)


def screen(source: object, specification: Specification, out: Location, settings: ScreenSettings) -> Run:
    from drift_tasks.pipeline.stages.check import check_rules
    from drift_tasks.pipeline.stages.merge import merge_results

    with _working_in(_staging_place(out, settings), settings) as (staging, runner):
        partition_log(
            source, staging, settings, runner, for_check=True, out=out, templates=specification.templates
        )
        check_rules(staging, specification, runner, out)
        return merge_results(staging, out, settings)


@contextmanager
def staged(
    source: object, settings: StagingSettings, for_check: bool = False, templates: Sequence[str] = ()
) -> Iterator[tuple[Location, Runner]]:
    """A log staged for a job that publishes nothing."""
    folder = Location.of(settings.staging) if settings.staging else None
    with _working_in(folder, settings) as (staging, runner):
        partition_log(source, staging, settings, runner, for_check=for_check, templates=templates)
        yield staging, runner


def _staging_place(out: Location, settings: ClusterSettings) -> Location | None:
    """Only other machines need the staged log to be in an object store."""
    return out if out.is_local or settings.scheduler else None


@contextmanager
def _working_in(folder: Location | None, settings: ClusterSettings) -> Iterator[tuple[Location, Runner]]:
    """The staged copy of the log goes however the job ends. Without a folder, it is in a temporary one."""
    with leftovers.unwinding_on_termination(), ExitStack() as resources:
        if getattr(settings, "mask_case_ids", False):
            from drift_tasks.store.masking import masked_errors

            resources.enter_context(masked_errors(dict(settings)))
        if folder is None:
            folder = resources.enter_context(leftovers.temporary_folder())
        else:
            leftovers.sweep(folder)
        staging = new_staging(folder)
        resources.enter_context(leftovers.owned(staging))
        yield staging, resources.enter_context(open_runner(settings))

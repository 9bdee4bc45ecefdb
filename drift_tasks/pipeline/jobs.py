"""The stages in a row, for callers without Airflow."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from drift_tasks.location import Location
from drift_tasks.pipeline.runtime.runner import Runner, open_runner
from drift_tasks.pipeline.stages.partition import partition_log
from drift_tasks.pipeline.staging import new_staging
from drift_tasks.settings import AuditSettings, ScreenSettings, StagingSettings

if TYPE_CHECKING:
    from drift_tasks.mining import Specification
    from drift_tasks.store import Run


def audit(source: object, out: Location, settings: AuditSettings) -> Run:
    from drift_tasks.pipeline.stages.detect import detect_drifts
    from drift_tasks.pipeline.stages.merge import merge_results
    from drift_tasks.pipeline.stages.mine import mine_rules
    from drift_tasks.store.leftovers import owned

    staging = new_staging(out)
    with owned(staging), open_runner(settings) as runner:
        partition_log(source, staging, settings, runner, out=out)
        detect_drifts(staging, settings, runner)
        mine_rules(staging, settings, runner)
        return merge_results(staging, out, settings)


def screen(source: object, specification: Specification, out: Location, settings: ScreenSettings) -> Run:
    from drift_tasks.pipeline.stages.check import check_rules
    from drift_tasks.pipeline.stages.merge import merge_results
    from drift_tasks.store.leftovers import owned

    staging = new_staging(out)
    with owned(staging), open_runner(settings) as runner:
        partition_log(source, staging, settings, runner, for_check=True, out=out)
        check_rules(staging, specification, runner, out)
        return merge_results(staging, out, settings)


@contextmanager
def staged(
    source: object, settings: StagingSettings, for_check: bool = False
) -> Iterator[tuple[Location, Runner]]:
    """A log staged for a job that publishes nothing."""
    with ExitStack() as resources:
        folder = settings.staging or resources.enter_context(TemporaryDirectory(prefix="drift-tasks-"))
        staging = new_staging(Location.of(folder))
        resources.callback(staging.remove_folder)
        runner = resources.enter_context(open_runner(settings))
        partition_log(source, staging, settings, runner, for_check=for_check)
        yield staging, runner

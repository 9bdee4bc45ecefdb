"""The operators and task groups that learn a baseline and check logs against a specification."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from drift_tasks.settings import BaselineSettings, ClusterSettings

from .addresses import Address, conceal
from .groups import JobGroup
from .options import parse_rendered
from .stages import StagedLogOperator


class SpecificationOperator(StagedLogOperator):
    """A step that reads or writes a specification.

    :param specification: A .json or .decl file. On S3 it is reached through `out_conn_id`.
    """

    template_fields: Sequence[str] = (*StagedLogOperator.template_fields, "specification")
    address_fields = ("out", "specification")

    def __init__(self, *, specification: Address, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.specification = conceal(specification)


class CheckRulesOperator(SpecificationOperator):
    """Find the cases that break a specification, in a log that was staged with `for_check=True`."""

    def perform(self, context: Context) -> None:
        from drift_tasks.mining import Specification
        from drift_tasks.pipeline.stages.check import check_rules

        specification = Specification.load(self.locate(self.specification))
        with self.cluster() as runner:
            check_rules(self.staging_folder(self.staging), specification, runner, self.out_folder)


class LearnBaselineOperator(SpecificationOperator):
    """Learn a specification for screening from a clean period, and save it. Returns its address."""

    setting_groups = (BaselineSettings, ClusterSettings)

    def perform(self, context: Context) -> str:
        from drift_tasks.pipeline.stages.mine import learn_baselines
        from drift_tasks.store.leftovers import discard

        staging, file = self.staging_folder(self.staging), self.locate(self.specification)
        with self.cluster() as runner:
            baseline = learn_baselines(staging, parse_rendered(BaselineSettings, self.settings), runner, file)
        discard(staging)
        self.log.info("Saved %d rules to %s.", len(baseline), file)
        return str(file)


class ScreeningTaskGroup(JobGroup):
    """A check of the cases that were active within `lookback`: partition, check and merge.

    It takes the keywords of `DriftAuditTaskGroup`, but for those of detecting and mining.

    :param specification: The .json or .decl file of the rules.
    :param fail_on_violation: Fail in the run that first sees a violation.
    """

    def __init__(
        self,
        group_id: str = "screening",
        *,
        specification: Address,
        fail_on_violation: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(group_id, options, for_check=True)
        staging = self.partition.output
        check = self.add_step(CheckRulesOperator, "check", staging=staging, specification=specification)
        self.publish(check, fail_on_violation=fail_on_violation)


class BaselineTaskGroup(JobGroup):
    """Learns a specification from a clean period, for a `ScreeningTaskGroup`: partition and learn."""

    def __init__(self, group_id: str = "baseline", *, specification: Address, **options: Any) -> None:
        super().__init__(group_id, options)
        staging = self.partition.output
        self.add_step(LearnBaselineOperator, "learn", staging=staging, specification=specification)
        self.refuse_unknown_options()

"""The operators and task groups that learn a baseline and check logs against a specification."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from drift_tasks.settings import BaselineSettings, ClusterSettings, PartitionSettings

from .addresses import Address, conceal
from .groups import JobGroup
from .options import parse_rendered
from .outputs import PublishedRunOperator
from .stages import StagedLogOperator


class SpecificationOperator(StagedLogOperator):
    """A step that reads or writes a specification.

    :param specification: A .json or .decl file. In an object store it is reached through `out_conn_id`.
    """

    template_fields: Sequence[str] = (*StagedLogOperator.template_fields, "specification")
    address_fields = ("out", "specification")

    def __init__(self, *, specification: Address, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.specification = conceal(specification)


class CheckRulesOperator(SpecificationOperator):
    """Find the cases that a specification flags, in a log that was staged with `for_check=True`.

    :param skip_conditions: Leave out the Declare constraints with conditions on data or time.
    """

    def __init__(self, *, skip_conditions: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.skip_conditions = skip_conditions

    def perform(self, context: Context) -> None:
        from drift_tasks.mining import Specification
        from drift_tasks.pipeline.stages.check import check_rules

        rules = Specification.load(self.locate(self.specification), skip_conditions=self.skip_conditions)
        with self.cluster() as runner:
            check_rules(self.staging_folder(self.staging), rules, runner, self.out_folder)


class LearnBaselineOperator(SpecificationOperator):
    """Learn a baseline and save it, with the amendments of the one that it replaces. Returns its address."""

    setting_groups = (BaselineSettings, ClusterSettings)

    def perform(self, context: Context) -> str:
        from drift_tasks.pipeline.stages.learn import learn_baselines
        from drift_tasks.screening.baselines import describe_baseline
        from drift_tasks.store.leftovers import discard

        staging, file = self.staging_folder(self.staging), self.locate(self.specification)
        with self.cluster() as runner:
            baseline = learn_baselines(staging, parse_rendered(BaselineSettings, self.settings), runner, file)
        discard(staging)
        self.log.info("%s Saved to %s.", describe_baseline(baseline, n_ids=0), file)
        return str(file)


class ExportFlaggedOperator(PublishedRunOperator):
    """Write a JSON line per flagged case of a published check, for a SIEM. Returns the file's address.

    It takes the source and the settings of the check's `PartitionLogOperator`, to find each case's row.

    :param siem: The file, which is replaced. In an object store it is reached through `out_conn_id`.
    """

    template_fields: Sequence[str] = (
        *PublishedRunOperator.template_fields,
        "source",
        "source_conn_id",
        "siem",
    )
    template_ext: Sequence[str] = (".sql",)
    setting_groups = (PartitionSettings,)
    address_fields = ("out", "source", "siem")
    group_keywords = (*PublishedRunOperator.group_keywords, "source", "source_conn_id")

    def __init__(
        self,
        *,
        siem: Address,
        source: Address | Sequence[Address] = "",
        source_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.source = conceal(source)
        self.source_conn_id = source_conn_id
        self.siem = conceal(siem)

    def perform(self, context: Context) -> str:
        from drift_tasks.pipeline.stages.screening_siem import siem_lines

        from .connections import source_at

        run, file = self.open_run(), self.locate(self.siem)
        tables = run.shown("violations", "scores")
        settings = parse_rendered(PartitionSettings, self.settings)
        file.replace_bytes(siem_lines(tables, source_at(self.source, self.source_conn_id), settings))
        return str(file)


class ScreeningTaskGroup(JobGroup):
    """A check of the cases that were active within `lookback`: partition, check and merge.

    It takes the keywords of `DriftAuditTaskGroup`, but for those of detecting and mining.

    :param specification: The .json or .decl file of the rules or the baseline.
    :param skip_conditions: Leave out the Declare constraints with conditions on data or time.
    :param siem: A file for a JSON line per flagged case, such as "/var/log/flagged/{{ ds }}.jsonl".
    :param fail_on_violation: Fail in the run that first sees a violation or a burst.
    """

    def __init__(
        self,
        group_id: str = "screening",
        *,
        specification: Address,
        skip_conditions: bool = False,
        siem: Address | None = None,
        fail_on_violation: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(group_id, options, for_check=True, templates_of=specification)
        rules = {"specification": specification, "skip_conditions": skip_conditions}
        check = self.add_step(CheckRulesOperator, "check", staging=self.partition.output, **rules)
        self.publish(check, fail_on_violation=fail_on_violation)
        if siem:
            self.add_step(ExportFlaggedOperator, "export", run=self.merge.output, siem=siem)


class BaselineTaskGroup(JobGroup):
    """Learns a baseline for a `ScreeningTaskGroup`: partition and learn. `lookback` rolls it forward."""

    def __init__(self, group_id: str = "baseline", *, specification: Address, **options: Any) -> None:
        super().__init__(group_id, options)
        staging = self.partition.output
        self.add_step(LearnBaselineOperator, "learn", staging=staging, specification=specification)
        self.refuse_unknown_options()

"""What the operators share: the results folder, templated settings, and the Dask cluster."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, XComArg
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from drift_tasks.errors import InputError, is_passing
from drift_tasks.settings import ClusterSettings, MaskSettings, Settings

from .addresses import Address, conceal, reveal
from .hook import DaskHook
from .options import check_early, parse_rendered

if TYPE_CHECKING:
    from airflow.sdk import Context
    from jinja2 import Environment

    from drift_tasks.location import Location
    from drift_tasks.pipeline.runtime.runner import Runner


class SettingsOperator(BaseOperator):
    """Takes its groups of settings as keywords, under their Python names.

    The engine is imported inside methods, so that parsing a DAG stays quick.
    """

    template_fields: Sequence[str] = ("settings",)
    setting_groups: ClassVar[tuple[type[Settings], ...]] = ()
    address_fields: ClassVar[tuple[str, ...]] = ()
    ui_color = "#dcebf7"

    def __init__(self, **kwargs: Any) -> None:
        settings = {k: v for k, v in (kwargs["default_args"] | kwargs).items() if k in self.setting_names()}
        super().__init__(**{name: value for name, value in kwargs.items() if name not in settings})
        for group in self.setting_groups:
            check_early(group, settings)
        self.settings = settings

    @classmethod
    def setting_names(cls) -> list[str]:
        return [name for group in cls.setting_groups for name in group.model_fields]

    def render_template_fields(self, context: Context, jinja_env: Environment | None = None) -> None:
        super().render_template_fields(context, jinja_env)
        for field in self.address_fields:  # A template may have brought credentials in.
            setattr(self, field, conceal(getattr(self, field)))

    def execute(self, context: Context) -> Any:
        from drift_tasks.store.masking import masked_errors

        try:
            with masked_errors(self.settings | dict(parse_rendered(MaskSettings, self.settings))):
                return self.perform(context)
        except InputError as error:
            if isinstance(error, ConnectionError) or is_passing(error):
                raise  # A server that is down or busy may be back for the next try.
            # The same input would fail the same way, so the task gives up its retries.
            raise AirflowFailException(str(error)) from None

    @abstractmethod
    def perform(self, context: Context) -> Any:
        """Do the step and return its XCom."""


class DriftTasksOperator(SettingsOperator):
    """A step of an audit.

    :param out: The folder of the results, a path or an s3://, gs:// or abfs:// address.
    :param out_conn_id: The connection of its object store.
    """

    template_fields: Sequence[str] = ("out", "out_conn_id", "settings")
    address_fields: ClassVar[tuple[str, ...]] = ("out",)
    group_keywords: ClassVar[tuple[str, ...]] = ("out", "out_conn_id")
    """The keywords that a task group hands on, besides the settings."""

    def __init__(self, *, out: Address, out_conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.out = conceal(out)
        self.out_conn_id = out_conn_id

    def locate(self, address: Address) -> Location:
        from .connections import locate

        return locate(reveal(address), self.out_conn_id)

    @cached_property
    def out_folder(self) -> Location:
        return self.locate(self.out)

    @property
    def staging_area(self) -> Location:
        from drift_tasks.pipeline.staging import new_staging

        return new_staging(self.out_folder).parent

    def staging_folder(self, staging: str | XComArg) -> Location:
        """The folder that `PartitionLogOperator` returned, with the credentials that its XCom lacks.

        It will be deleted, and an XCom can be edited, so nothing outside the staging area passes for one.
        """
        name = str(staging).rpartition("/")[2]
        folder = self.staging_area / name
        if str(folder) != staging or not name.isalnum():
            raise InputError(
                f"{staging!r} is no staging folder of {self.out_folder}. Give every task of an audit the "
                "same `out`, and the output of its PartitionLogOperator as `staging`."
            )
        return folder


class DaskOperator(DriftTasksOperator):
    """A step that computes on Dask: on the task's own machine, unless it is told of an existing cluster.

    :param dask_conn_id: The connection to an existing cluster, of type dask.
    """

    template_fields: Sequence[str] = (*DriftTasksOperator.template_fields, "dask_conn_id")
    setting_groups: ClassVar[tuple[type[Settings], ...]] = (ClusterSettings,)
    group_keywords: ClassVar[tuple[str, ...]] = (*DriftTasksOperator.group_keywords, "dask_conn_id")

    def __init__(self, *, dask_conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if dask_conn_id and self.settings.get("scheduler"):
            raise InputError("Both dask_conn_id and scheduler name a cluster. Leave one of them out.")
        self.dask_conn_id = dask_conn_id
        self._runner: Runner | None = None
        self._killed = False

    @classmethod
    def setting_names(cls) -> list[str]:
        return [*super().setting_names(), *MaskSettings.model_fields]  # Errors quote the log.

    @contextmanager
    def cluster(self) -> Iterator[Runner]:
        from drift_tasks.pipeline.runtime.runner import open_runner

        connection = DaskHook(self.dask_conn_id).cluster_options() if self.dask_conn_id else {}
        settings = parse_rendered(ClusterSettings, self.settings | connection)
        # A task's log is read after a failure, so it names even the steps that were quick.
        with open_runner(settings, quiet_seconds=0) as runner:
            self._runner = runner
            try:
                if self._killed:
                    raise AirflowException("The task was killed before its work began.")
                yield runner
            finally:
                self._runner = None

    def on_kill(self) -> None:
        """Airflow lets `execute` go on after a kill; cancelling makes the stage raise."""
        self._killed = True
        if self._runner is not None:
            self._runner.cancel()

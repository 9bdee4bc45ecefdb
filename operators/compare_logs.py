"""The operator that says what differs between two logs, two periods or two segments."""

from collections.abc import Sequence
from typing import Any, ClassVar

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.errors import InputError
from drift_tasks.settings import CompareSettings

from .addresses import Address, conceal
from .base import SettingsOperator
from .options import parse_rendered

_MOST_SENTENCES = 20


class CompareLogsOperator(SettingsOperator):
    """Compare, in the task's memory. Returns `differs`, `summary`, `n_cases` and the leading `differences`.

    :param source: A log, as for `PartitionLogOperator`. Alone, it is split by the setting `at` or `by`.
    :param other: A second log, which is read with the same settings and connection.
    :param source_conn_id: The connection of an object store; without a `source`, the database's.
    :param fail_on_difference: Fail, without retries, if more differs than chance could explain.
    """

    template_fields: Sequence[str] = ("source", "other", "source_conn_id", "settings")
    template_ext: Sequence[str] = (".sql",)
    setting_groups = (CompareSettings,)
    address_fields: ClassVar[tuple[str, ...]] = ("source", "other")

    def __init__(
        self,
        *,
        source: Address | Sequence[Address] = "",
        other: Address | Sequence[Address] | None = None,
        source_conn_id: str | None = None,
        fail_on_difference: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if source == "" and not source_conn_id:
            raise InputError("There is no log to read. Give source, or source_conn_id with table or query.")
        self.source = conceal(source)
        self.other = conceal(other)
        self.source_conn_id = source_conn_id
        self.fail_on_difference = fail_on_difference

    def perform(self, context: Context) -> dict[str, Any]:
        from drift_tasks.pipeline.comparing import compare_sources

        from .connections import source_at

        sides = [
            source_at(side, self.source_conn_id) for side in (self.source, self.other) if side is not None
        ]
        comparison = compare_sources(sides, parse_rendered(CompareSettings, self.settings))
        self.log.info("%s", comparison)
        if comparison and self.fail_on_difference:
            raise AirflowFailException(f"The logs differ. {comparison.summary}")
        return {
            "differs": bool(comparison),
            "summary": comparison.summary,
            "n_cases": list(comparison.n_cases),
            "differences": str(comparison).splitlines()[:_MOST_SENTENCES] if comparison else [],
        }

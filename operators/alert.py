"""The operator that tells people of new findings, or stops what comes after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.settings import PagingSettings

from .options import parse_rendered
from .outputs import PublishedRunOperator
from .report_link import ReportLink, offer_report, report_url

if TYPE_CHECKING:
    from drift_tasks.store.alerts import Alert

type Notifier = Callable[[Context], object]


class AlertOperator(PublishedRunOperator):
    """Send a run's new findings to notifiers, once, and fail if it is a gate.

    :param notifiers: Airflow notifiers, or functions of the context. Their templates see `drift_alert`.
    :param fail_on_drift: Fail, without retries, if the run was the first to see a drift.
    :param fail_on_shift: The same for a shift.
    :param fail_on_violation: The same for a violation.
    """

    setting_groups = (PagingSettings,)
    operator_extra_links = (ReportLink(),)

    def __init__(
        self,
        *,
        notifiers: Notifier | Sequence[Notifier] = (),
        fail_on_drift: bool = False,
        fail_on_shift: bool = False,
        fail_on_violation: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.notifiers = list(notifiers) if isinstance(notifiers, Sequence) else [notifiers]
        self.fail_on_drift = fail_on_drift
        self.fail_on_shift = fail_on_shift
        self.fail_on_violation = fail_on_violation

    def perform(self, context: Context) -> None:
        from drift_tasks.store import alerts

        run = self.open_run()
        offer_report(run, self.out_conn_id, context)
        paging = parse_rendered(PagingSettings, self.settings)
        sent = alerts.send(
            run, [partial(_notify, notifier, context) for notifier in self.notifiers], **dict(paging)
        )
        self.log.info("Alert: %s", sent.subject if sent else "nothing to send.")
        # A check's shifts are its bursts.
        gates = {
            "drift": self.fail_on_drift,
            "shift": self.fail_on_shift or (self.fail_on_violation and run.kind == "check"),
            "violation": self.fail_on_violation,
        }
        for kind in filter(gates.get, gates):
            if n_new := run.n_unheeded(kind, only_new=True):
                raise AirflowFailException(
                    f"The run {run.run_id} found {n_new} new {kind}(s). See {run.report}, then "
                    "mark this task as successful to let the tasks after it run."
                )


def _notify(notifier: Notifier, context: Context, alert: Alert) -> None:
    """A notifier renders its templates in place and adds to its context, so it is given copies.

    The alert is a value in that context and never a template itself, since it holds text from the log.
    """
    link = report_url(context["ti"])
    if "://" in link:  # Only with `[api] base_url` does the link lead anywhere from outside Airflow.
        alert = replace(alert, report=link)
    copy(notifier)(cast("Context", {**context, "drift_alert": alert}))

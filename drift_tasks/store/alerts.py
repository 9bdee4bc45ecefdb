"""Telling each notifier, once, of the findings that it has not had yet and of what became of the others."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from drift_tasks.settings import PagingSettings
from drift_tasks.store.atomic import to_parquet
from drift_tasks.store.message import Alert, compose
from drift_tasks.store.migration import migrate
from drift_tasks.store.recalling import LEDGER_FILE, read_ledger, read_mutes
from drift_tasks.store.run import Run
from drift_tasks.store.telling import News

__all__ = ["Alert", "send"]

_logger = logging.getLogger("drift_tasks")


def send(run: Run, notifiers: Sequence[Callable[[Alert], object]], **paging: Any) -> Alert | None:
    """Alert on the audit's unsent findings, those of earlier runs included. Returns the last alert sent.

    A notifier is known by its place in the list. One that fails does not hold up the others: its error is
    raised at the end, and the next call gives it the same findings again. `alert_perspectives` and
    `alert_min_cases` limit which findings are worth an alert.
    """
    wanted, latest, failures = PagingSettings.parse(**paging), None, []
    migrate(run.out)
    # Runs of a backfill finish side by side, and must not both tell of one finding.
    with run.home.locked() as writer:
        ledger, mutes = read_ledger(run.home), read_mutes(run.home)
        for index, notify in enumerate(notifiers):
            if not (news := News.owed(ledger, mutes, index, wanted)):
                continue
            alert = compose(run, news)
            try:
                notify(alert)
            except Exception as error:
                _logger.warning("Notifier %d failed with %s.", index + 1, type(error).__name__)
                failures.append(error)
                continue
            latest, ledger = alert, news.told(len(notifiers))
            writer.commit({run.home.path(LEDGER_FILE): to_parquet(ledger)})
    if failures:
        raise failures[0]
    return latest

"""Telling each notifier, once, of the findings that it has not had yet."""

import logging
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.store.atomic import to_parquet
from drift_tasks.store.ledger import LEDGER_FILE, read_ledger, with_columns
from drift_tasks.store.message import Alert, compose
from drift_tasks.store.run import Run

__all__ = ["Alert", "send"]

_logger = logging.getLogger("drift_tasks")


def send(run: Run, notifiers: Sequence[Callable[[Alert], object]]) -> Alert | None:
    """Alert on the audit's unsent findings, those of earlier runs included. Returns the last alert sent.

    A notifier is known by its place in the list. One that fails does not hold up the others: its error is
    raised at the end, and the next call gives it the same findings again.
    """
    latest, failures = None, []
    # Runs of a backfill finish side by side, and must not both tell of one finding.
    with run.home.locked() as writer:
        ledger = read_ledger(run.home)
        for index, notify in enumerate(notifiers):
            due = _is_due(ledger, 1 << index)
            if not pc.any(due).as_py():
                continue
            alert = compose(run, ledger, due)
            try:
                notify(alert)
            except Exception as error:
                _logger.warning("Notifier %d failed with %s.", index + 1, type(error).__name__)
                failures.append(error)
                continue
            latest, ledger = alert, _mark_sent(ledger, due, 1 << index, len(notifiers))
            writer.commit({run.home.path(LEDGER_FILE): to_parquet(ledger)})
    if failures:
        raise failures[0]
    return latest


def _is_due(ledger: pa.Table, bit: int) -> pa.ChunkedArray:
    is_open = pc.and_not(pc.is_null(ledger["withdrawn_by"]), ledger["sent"])
    return pc.and_(is_open, pc.equal(pc.bit_wise_and(ledger["sent_to"], bit), 0))


def _mark_sent(ledger: pa.Table, due: pa.ChunkedArray, bit: int, n_notifiers: int) -> pa.Table:
    everyone = (1 << n_notifiers) - 1
    sent_to = pc.if_else(due, pc.bit_wise_or(ledger["sent_to"], bit), ledger["sent_to"])
    sent = pc.or_(ledger["sent"], pc.equal(pc.bit_wise_and(sent_to, everyone), everyone))
    return with_columns(ledger, sent_to=sent_to, sent=sent)

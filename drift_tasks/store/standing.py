"""How every audit in a folder stands: what `status` prints and the index of reports shows."""

import logging
from collections.abc import Callable, Sequence

import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.store import names
from drift_tasks.store.atomic import DamagedFileError, for_each, read_parquet, to_parquet
from drift_tasks.store.history import History, histories_in
from drift_tasks.store.ledger import with_columns
from drift_tasks.store.locking import exclusively
from drift_tasks.store.masking import HIDDEN, masked, streams_identify
from drift_tasks.store.migration import current_ledger
from drift_tasks.store.mutes import Mute
from drift_tasks.store.publishing import Home
from drift_tasks.store.recalling import read_mutes
from drift_tasks.store.run import open_run, read_table
from drift_tasks.store.statuses import findings_table
from drift_tasks.tables import FORMAT_VERSION, TABLES, Row

STANDING_FILE = "standing.parquet"
"""The findings as they stand now, so that no other audit has to read this one's whole ledger."""

_logger = logging.getLogger("drift_tasks")


def standing_findings(history: History, ledger: pa.Table, mutes: Sequence[Mute]) -> pa.Table:
    latest = history.in_order()[-1]
    findings = findings_table(ledger, mutes, latest, history.runs[latest].as_of)
    return with_columns(findings, audit=history.audit, run_id=latest)


def standing_file(home: Home, findings: pa.Table) -> dict[str, bytes]:
    return {home.path(STANDING_FILE): to_parquet(findings)}


def standings(out: Location, audit: str | None = None) -> list[Row]:
    """Each audit's findings, mutes and nights, the latest last. Masked if its latest run was."""

    def read(found: tuple[Home, History]) -> Row | None:
        try:
            return _standing(*found)
        except InputError as error:
            _logger.warning("The audit %s is left out. %s", found[0].key, error)
            return None

    wanted = [(home, history) for home, history in histories_in(out) if audit in (None, history.audit)]
    return list(filter(None, for_each(out, read, wanted)))


def write_index(out: Location, render: Callable[[list[Row]], str]) -> None:
    """Whoever holds the lock last has read every audit's latest commit."""
    with exclusively(out / "_ledger" / ".index"):
        (out / names.INDEX_PATH).replace_bytes(render(standings(out)).encode())


def _standing(home: Home, history: History) -> Row:
    latest, mutes = history.in_order()[-1], read_mutes(home)
    try:
        findings = TABLES["findings"].conform(read_parquet(home.file(STANDING_FILE)))
    except FileNotFoundError, DamagedFileError:
        findings = standing_findings(history, current_ledger(home, history), mutes)
    if history.format_version < FORMAT_VERSION:
        history.runs[latest].describe(lambda name: read_table(home.out, name, latest))
    listed = [{"mute_id": mute.mute_id, **dict(mute)} for mute in mutes]
    if history.runs[latest].is_masked:
        run = open_run(home.out, latest)
        findings = masked({"streams": run.table("streams"), "findings": findings}, run.settings)["findings"]
        if streams_identify(run.settings):
            listed = [mute | {"streams": (HIDDEN,) * len(mute["streams"])} for mute in listed]
    facts = {"as_of", "n_cases", "verdicts", "n_new"}
    return {
        "audit": history.audit,
        "kind": "check" if home.key == names.audit_key(history.audit, True) else "audit",
        "key": home.key,
        "findings": findings.to_pylist(),
        "mutes": listed,
        "nights": [{"run_id": i, **history.runs[i].model_dump(include=facts)} for i in history.in_order()],
    }

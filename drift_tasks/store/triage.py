"""What a user says of findings: that they are known, or that a change is planned."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.store import names
from drift_tasks.store.atomic import to_parquet
from drift_tasks.store.history import History, require_audits
from drift_tasks.store.ledger import follows, is_in, with_columns
from drift_tasks.store.migration import migrate
from drift_tasks.store.mutes import Mute, to_json
from drift_tasks.store.publishing import Home
from drift_tasks.store.recalling import LEDGER_FILE, MUTES_FILE, read_ledger, read_mutes
from drift_tasks.store.standing import standing_file, standing_findings
from drift_tasks.store.statuses import finding_ids

type _Amendment = Callable[[Home, pa.Table, tuple[Mute, ...]], tuple[pa.Table, Sequence[Mute]]]


def acknowledge(out: Location, ids: Collection[str], audit: str | None, undo: bool) -> None:
    """With their effects, whose ids an alert does not give. Nothing changes unless every id is known."""
    homes = _homes(out, audit)
    known = {home.key: set(pc.unique(finding_ids(read_ledger(home), home.key)).to_pylist()) for home in homes}
    if unknown := sorted(set(ids).difference(*known.values())):
        raise InputError(f"There is no finding {unknown[0]!r} in {out}. `drift-tasks status` lists them.")

    def amend(home: Home, ledger: pa.Table, mutes: tuple[Mute, ...]) -> tuple[pa.Table, Sequence[Mute]]:
        before = ledger["acknowledged_at"]
        after = None if undo else pc.fill_null(before, pa.scalar(datetime.now(UTC), before.type))
        is_named = is_in(finding_ids(ledger, home.key), *ids)
        is_covered = pc.or_(is_named, follows(ledger, is_named))
        return with_columns(ledger, acknowledged_at=pc.if_else(is_covered, after, before)), mutes

    for home in homes:
        if not known[home.key].isdisjoint(ids):
            _amend(home, amend)


def add_mute(out: Location, mute: Mute, audit: str | None) -> None:
    for home in _homes(out, audit):
        _amend(home, lambda _, ledger, mutes: (ledger, list(dict.fromkeys([*mutes, mute]))))


def remove_mute(out: Location, mute_id: str, audit: str | None) -> None:
    homes = [home for home in _homes(out, audit) if mute_id in (mute.mute_id for mute in read_mutes(home))]
    if not homes:
        raise InputError(f"There is no mute {mute_id!r} in {out}. `drift-tasks status` lists their ids.")
    for home in homes:
        _amend(home, lambda _, ledger, mutes: (ledger, [mute for mute in mutes if mute.mute_id != mute_id]))


def _homes(out: Location, audit: str | None) -> list[Home]:
    homes = require_audits(out, audit)
    migrate(out)
    return homes


def _amend(home: Home, amendment: _Amendment) -> None:
    """The latest run's `findings` follows at once, so that a gate and a query see it too."""
    with home.locked() as writer:
        history = History.read(home)
        assert history is not None
        ledger, mutes = amendment(home, read_ledger(home), read_mutes(home))
        findings = standing_findings(history, ledger, mutes)
        contents = {
            home.path(LEDGER_FILE): to_parquet(ledger),
            home.path(MUTES_FILE): to_json(mutes),
            names.table_path("findings", history.in_order()[-1]): to_parquet(findings),
        }
        writer.commit(contents | standing_file(home, findings))

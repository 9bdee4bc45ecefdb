"""Where each finding stands: the ledger as the `findings` table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import to_rows
from drift_tasks.store.ledger import is_in, with_columns
from drift_tasks.store.mutes import Mute, is_muted
from drift_tasks.store.names import digest, key_of
from drift_tasks.tables import TABLES, Row

STATUSES = ("open", "acknowledged", "muted", "ended", "withdrawn")
KINDS = {
    "silence": "silent stream",
    "fault": "feed fault",
    "unjudged": "blind spell",
    "drift": "drift",
    "shift": "shift",
    "episode": "episode",
    "violation": "violation",
}
"""With their nouns. Trouble with the feed comes first, since it puts all else in doubt."""
TABLE_OF = {kind: f"{kind}s" for kind in KINDS if kind != "unjudged"} | {"silence": "streams"}
BROKEN_RULE = ("stream", "rule", "summary")
"""Violations that agree in these are one finding."""


def findings_table(ledger: pa.Table, mutes: Sequence[Mute], run_id: str, as_of: datetime | None) -> pa.Table:
    """What is open after a run, and what it was the first to see, to end or to withdraw."""
    is_violation, is_muted_ = is_in(ledger["kind"], "violation"), is_muted(ledger, mutes)
    is_first = is_in(ledger["first_run"], run_id)
    is_seen = is_in(ledger["last_run"], run_id)
    # A violation is a past event. Like what has been dealt with, it is listed only while runs still find it.
    fades = pc.or_(is_violation, pc.or_(is_muted_, pc.is_valid(ledger["acknowledged_at"])))
    lasts = pc.and_not(pc.or_(pc.invert(fades), is_seen), is_closed(ledger))
    lasts = pc.or_(lasts, pc.and_(is_seen, is_muted_))
    if as_of:
        lasts = pc.and_(lasts, pc.or_(is_seen, _began_by(ledger, as_of)))
    closes = pc.or_(*(is_in(ledger[name], run_id) for name in ("ended_by", "withdrawn_by")))
    is_new = pc.and_not(is_first, pc.fill_null(ledger["is_inherited"], False))
    ladder = {  # The first that holds is the status.
        "withdrawn": pc.is_valid(ledger["withdrawn_by"]),
        "muted": is_muted_,
        "ended": pc.is_valid(ledger["ended_by"]),
        "acknowledged": pc.is_valid(ledger["acknowledged_at"]),
    }
    status = pc.case_when(pc.make_struct(*ladder.values(), field_names=list(ladder)), *ladder, "open")
    shown = [name for name in TABLES["findings"].schema.names if name in ledger.column_names]
    entries = ledger.select([*shown, "rule", "start_time"])
    entries = with_columns(entries, changed_at=pc.coalesce(ledger["changed_at"], ledger["start_time"]))
    entries = entries.append_column("status", status).append_column("is_new", is_new)
    is_listed = pc.or_(lasts, pc.or_(closes, is_first))
    rows = to_rows(entries.filter(pc.and_not(is_listed, is_violation)))
    rows += _by_rule(entries.filter(pc.and_(is_listed, is_violation)), key_of(run_id))
    rows.sort(key=lambda row: (STATUSES.index(row["status"]), *rank(row)))
    return pa.Table.from_pylist(rows, TABLES["findings"].schema)


def is_closed(ledger: pa.Table) -> pa.ChunkedArray:
    return pc.or_(pc.is_valid(ledger["ended_by"]), pc.is_valid(ledger["withdrawn_by"]))


def rank(finding: Row) -> tuple[bool, int, float, int, str]:
    """Trouble with the feed, then by the cases touched, then the latest."""
    began = finding["changed_at"] or finding.get("start_time")
    moment = began.timestamp() if began else finding.get("start_position") or 0
    kind = list(KINDS).index(finding["kind"])
    return finding["perspective"] != "feed", -(finding["n_cases"] or 0), -moment, kind, finding["stream"]


def with_effects(entries: list[Row]) -> list[Row]:
    """One cause, one alert: the entries by rank, each with those that follow from it as its `effects`."""
    by_id = {entry["finding_id"]: entry for entry in entries}
    causes: list[Row] = []
    effects: dict[str, list[Row]] = defaultdict(list)
    for entry in sorted(entries, key=rank):
        chain = [entry["finding_id"]]
        while (cause := by_id[chain[-1]]["cause_id"]) in by_id and cause not in chain:
            chain.append(cause)
        is_head = len(chain) == 1 or cause in chain
        (causes if is_head else effects[chain[-1]]).append(entry)
    return [cause | {"effects": effects[cause["finding_id"]]} for cause in causes]


def count_new(table: Callable[[str], pa.Table]) -> dict[str, int]:
    """By kind, the findings that a run was the first to see. `table` gives its tables by name."""
    return {kind: pc.sum(table(name)["is_new"], min_count=0).as_py() for kind, name in TABLE_OF.items()}


def finding_ids(ledger: pa.Table, key: str) -> pa.ChunkedArray:
    """As in `findings`, where a rule's violations share one."""
    rules = broken_rules(ledger)
    distinct = pc.unique(rules).drop_null()
    ids = pa.array([_rule_id(key, rule) for rule in distinct.to_pylist()], pa.string())
    return pc.coalesce(ledger["finding_id"], ids.take(pc.index_in(rules, distinct)))


def broken_rules(ledger: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(ledger[name] for name in BROKEN_RULE), "\0")


def _rule_id(key: str, rule: str) -> str:
    return f"violation-{digest(f'{key}/{rule}', 12)}"


def _began_by(ledger: pa.Table, as_of: datetime) -> pa.ChunkedArray:
    """A backfilled night does not list what came after it."""
    return pc.fill_null(
        pc.less_equal(ledger["changed_at"], pa.scalar(as_of, ledger["changed_at"].type)), True
    )


def _by_rule(violations: pa.Table, key: str) -> list[Row]:
    if not len(violations):
        return []
    groups = violations.group_by([*BROKEN_RULE, "status"], use_threads=False).aggregate(
        [([], "count_all"), ("start_time", "min"), ("is_new", "any")]
    )
    names = {"count_all": "n_cases", "start_time_min": "changed_at", "is_new_any": "is_new"}
    return [
        group | {"kind": "violation", "perspective": "rules", "finding_id": _rule_id(key, rule)}
        for group, rule in zip(
            groups.rename_columns(names).to_pylist(), broken_rules(groups).to_pylist(), strict=True
        )
    ]

"""Entering a run in its audit's memory, which gives findings their lasting ids and says which are new.

Nothing here reads or writes a file, so a replay of many nights takes the same steps as the nights would.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import to_rows
from drift_tasks.store import sightings
from drift_tasks.store.ledger import LEDGER, Viewpoint, is_in, with_columns
from drift_tasks.store.mutes import Mute
from drift_tasks.store.recognition import Register
from drift_tasks.store.silent_streams import judge_silence
from drift_tasks.store.spells import SPELLS, Spells
from drift_tasks.store.statuses import findings_table, with_effects
from drift_tasks.store.telling import News
from drift_tasks.store.violations import enter_check
from drift_tasks.tables import TABLES, WHOLE_LOG, Row

UNJUDGED_RUNS = 3
"""After this many runs in a row without a verdict, that is a finding."""

_CHANGES = ("drift", "episode", "shift")
_REFERENCES = {"changes": "drift_id", "series": "finding_id", "shifts": "cause_id"}
_ENTERED = ("streams", "drifts", "episodes", "faults", "violations", "scores", *_REFERENCES)

type _Key = tuple[str, str]
"""A stream and a provisional id, which is unique only within it."""


@dataclass(frozen=True)
class Memory:
    """What an audit knows from its other runs."""

    ledger: pa.Table = field(default_factory=LEDGER.schema.empty_table)
    streams: pa.Table = field(default_factory=TABLES["streams"].schema.empty_table)
    """Those of the run before."""
    n_unjudged: int = 0
    """The runs in a row, up to the one before, that could not judge."""
    mutes: tuple[Mute, ...] = ()
    shifts_since: datetime | None = None
    """In the first run that watches for shifts, the `as_of` of the last one that did not."""


@dataclass(frozen=True)
class Entered:
    tables: dict[str, pa.Table]
    memory: Memory

    @cached_property
    def _news(self) -> News:
        return News.owed(self.memory.ledger, self.memory.mutes)

    @property
    def due(self) -> list[Row]:
        """What an alert would announce now, by rank. Entries that follow from one are its `effects`."""
        entries = self._news.entries("new")
        is_violation = is_in(entries["kind"], "violation")
        violations = [row | {"effects": []} for row in entries.filter(is_violation).to_pylist()]
        return with_effects(entries.filter(pc.invert(is_violation)).to_pylist()) + violations

    def told(self) -> Memory:
        """The memory once that alert has gone out."""
        return replace(self.memory, ledger=self._news.told())


def enter_run(
    tables: Mapping[str, pa.Table], memory: Memory, view: Viewpoint, judged: pa.Table | None = None
) -> Entered:
    """Fill in the tables' ids and `is_new`, and add `findings`. A missing table counts as empty.

    `judged` holds the cases that a check with `lookback` has judged.
    """
    entered = dict(tables) | {name: _complete(name, tables.get(name)) for name in _ENTERED}
    entered["streams"] = judge_silence(_with_shifted(entered), memory.streams, view.as_of)
    streams = to_rows(entered["streams"])
    n_unjudged = memory.n_unjudged + 1 if _is_unjudged(streams) and not view.is_check else 0

    def known(*kinds: str) -> pa.Table:
        wanted = is_in(memory.ledger["kind"], *kinds)
        return memory.ledger if pc.all(wanted).as_py() else memory.ledger.filter(wanted)  # It may be huge.

    register, spells = Register(known(*_CHANGES), view), Spells(to_rows(known(*SPELLS)), view)
    entered |= _enter_changes(entered, streams, register, view, memory.shifts_since)
    entered |= _enter_spells(entered, streams, spells, view, n_unjudged)
    entered, violations = enter_check(entered, known("violation"), view, judged)
    parts = [register.to_arrow(), pa.Table.from_pylist(spells.entries, LEDGER.schema), violations]
    # Empty parts would pile up as chunks, and each night of a replay would be slower than the last.
    ledger = pa.concat_tables([part for part in parts if len(part)] or parts[:1])
    entered["findings"] = findings_table(ledger, memory.mutes, view.run_id, view.as_of)
    return Entered(entered, Memory(ledger, entered["streams"], n_unjudged, memory.mutes))


def _complete(name: str, table: pa.Table | None) -> pa.Table:
    contract = TABLES[name]
    if table is None:
        return contract.schema.empty_table()
    return table if table.schema == contract.schema else contract.conform(table)


def _with_shifted(tables: Mapping[str, pa.Table]) -> pa.Table:
    streams = tables["streams"]
    has_shifts = pc.is_in(streams["stream"], tables["shifts"]["stream"])
    is_shifted = pc.and_(has_shifts, is_in(streams["verdict"], "stable", "too_few_cases"))
    return with_columns(streams, verdict=pc.if_else(is_shifted, "shifted", streams["verdict"]))


def _is_unjudged(streams: list[Row]) -> bool:
    """Whether streams too small to judge hold half of the cases. Silent ones have their own finding."""
    sizes = [
        (row["n_cases"], row["verdict"] == "too_few_cases") for row in streams if row["verdict"] != "silent"
    ]
    return any(small for _, small in sizes) and sum(n if small else -n for n, small in sizes) >= 0


def _enter_changes(
    tables: Mapping[str, pa.Table],
    streams: list[Row],
    register: Register,
    view: Viewpoint,
    shifts_since: datetime | None,
) -> dict[str, pa.Table]:
    changes: dict[_Key, list[Row]] = defaultdict(list)
    for change in to_rows(tables["changes"].drop_columns(["audit", "run_id"])):
        changes[change["stream"], change["drift_id"]].append(change)
    entries: dict[_Key, Row] = {}
    entered = {}
    for kind in _CHANGES:
        table, id_column = tables[f"{kind}s"], f"{kind}_id"
        rows: dict[str, list[Row]] = defaultdict(list)
        for row in to_rows(table):
            rows[row["stream"]].append(row)
        found: dict[_Key, Row] = {}
        concerned = rows.keys() | register.streams_with(kind)
        for stream in (row for row in streams if row["stream"] in concerned):
            own = {(row["stream"], row[id_column]): row for row in rows[stream["stream"]]}
            seen = [
                sightings.of_shift(row) if kind == "shift" else sightings.of_change(row, changes[key])
                for key, row in own.items()
            ]
            found.update(zip(own, register.recognise(kind, stream, seen), strict=True))
        listed = [found[key] for key in _keys(table, id_column)]
        for entry in listed:
            _settle(entry, view, shifts_since)
        columns = {id_column: [entry["finding_id"] for entry in listed], "is_new": _are_new(listed, view)}
        entered[f"{kind}s"] = with_columns(table, **columns)
        entries |= found
    for shift, cause in zip(
        *(_keys(tables["shifts"], name) for name in ("shift_id", "cause_id")), strict=True
    ):
        _note_cause(entries[shift], entries.get(cause), view)
    for name, column in _REFERENCES.items():
        table = entered.get(name, tables[name])
        ids = [entries[key]["finding_id"] if key[1] is not None else None for key in _keys(table, column)]
        entered[name] = with_columns(table, **{column: ids})
    return entered


def _settle(entry: Row, view: Viewpoint, shifts_since: datetime | None) -> None:
    """Note which run saw it end, and pass over a shift from before shifts were watched."""
    is_over = entry["ended_at"] or entry["kind"] == "episode"
    entry["ended_by"] = (entry["ended_by"] or view.run_id) if is_over else None
    is_first_seen = entry["kind"] == "shift" and entry["first_run"] == view.run_id
    if is_first_seen and shifts_since and entry["changed_at"] <= shifts_since:
        entry.update(is_inherited=True, sent=True)


def _note_cause(shift: Row, cause: Row | None, view: Viewpoint) -> None:
    """A cause is kept when it is no longer named, since it leaves the window before its effects do."""
    if cause and shift["last_run"] == view.run_id:
        shift["cause_id"] = cause["finding_id"]


def _enter_spells(
    tables: Mapping[str, pa.Table], streams: list[Row], spells: Spells, view: Viewpoint, n_unjudged: int
) -> dict[str, pa.Table]:
    silences = [
        spells.see("silence", row["stream"], sightings.of_silence(row, view), goes_on=row["is_new"] is False)
        if row["verdict"] == "silent"
        else None
        for row in streams
    ]
    faults = [
        spells.see(
            "fault", WHOLE_LOG if row["stream"] is None else row["stream"], sightings.of_fault(row, view)
        )
        for row in tables["faults"].to_pylist()
    ]
    if n_unjudged >= UNJUDGED_RUNS:
        small = [row for row in streams if row["verdict"] == "too_few_cases"]
        sighting = sightings.of_unjudged(small, n_unjudged, view)
        entry = spells.see("unjudged", WHOLE_LOG, sighting, goes_on=n_unjudged > UNJUDGED_RUNS)
        entry["changed_at"] = entry["earliest"]
    spells.end_unseen({WHOLE_LOG, *(row["stream"] for row in streams)})
    ids = [entry["finding_id"] for entry in faults]
    return {
        "streams": with_columns(tables["streams"], is_new=_are_new(silences, view)),
        "faults": with_columns(tables["faults"], fault_id=ids, is_new=_are_new(faults, view)),
    }


def _are_new(entries: Iterable[Row | None], view: Viewpoint) -> list[bool]:
    return [bool(e and e["first_run"] == view.run_id and not e["is_inherited"]) for e in entries]


def _keys(table: pa.Table, id_column: str) -> list[_Key]:
    return list(zip(table["stream"].to_pylist(), table[id_column].to_pylist(), strict=True))

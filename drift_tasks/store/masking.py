"""What `mask_case_ids` hides. Every page, message and terminal table is drawn from tables that pass here."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.store.ledger import Row, with_columns

HIDDEN = "hidden"

_IDENTIFYING = {"case_id", "start_case_id", "example_case_ids", "examples", "place", "text", "cause", "value"}
_SENTENCES = ("summary", "description", "label", "details")
_FINDING_IDS = {"drifts": "drift_id", "episodes": "episode_id", "shifts": "shift_id"}
_PARTS = {"changes": "drift_id", "series": "finding_id"}
_QUOTED = re.compile("“[^”]*”(?:[^“]*”)?")  # A value may hold quotes of its own.


def masked(tables: Mapping[str, pa.Table], settings: Mapping[str, Any]) -> dict[str, pa.Table]:
    """Any tables of one run, without case ids, actors, resources and attribute values.

    `settings` are the run's. `streams` must be among the tables, and entries of the ledger may be.
    """
    findings = {
        (row["stream"], row[column]): row
        for name, column in _FINDING_IDS.items()
        for row in (tables[name].to_pylist() if name in tables else ())
    }
    streams = tables["streams"]["stream"] if streams_identify(settings) else None
    result = {}
    for name, table in tables.items():
        if name in _PARTS or "segment" in table.column_names:
            table = _without_values(table, findings, _PARTS.get(name))
        hidden = [f.name for f in table.schema if f.name in _IDENTIFYING and not pa.types.is_floating(f.type)]
        table = with_columns(table, **dict.fromkeys(hidden))
        if streams is not None and "stream" in table.column_names:
            table = with_columns(table, stream=_aliases(table["stream"], streams))
        result[name] = table
    return result


def streams_identify(settings: Mapping[str, Any]) -> bool:
    """Whether the log is split by a column that makes up its case ids, or that is watched."""
    others = (settings.get(name) or () for name in ("case", "session_keys", "resource", "attributes"))
    return bool(settings.get("streams_identify") or _keys(settings.get("by") or ()) & _keys(*others))


def _keys(*listings: str | Sequence[str]) -> set[str]:
    """Column names as loosely as a source matches them."""
    text = ",".join(each if isinstance(each, str) else ",".join(each) for each in listings)
    return {re.sub(r"[\W_]", "", name.casefold()) for name in re.split("[,|]", text)} - {""}


def _aliases(column: pa.ChunkedArray, streams: pa.ChunkedArray) -> pa.ChunkedArray:
    numbers = pc.add(pc.index_in(column, streams), 1).cast(pa.string())
    aliases = pc.fill_null(pc.binary_join_element_wise("Stream", numbers, " "), "a former stream")
    return pc.if_else(pc.is_valid(column), aliases, None)


def _without_values(table: pa.Table, findings: Mapping[tuple[str, str], Row], parent: str | None) -> pa.Table:
    """A part of a finding, such as a change, is masked by what is known of that finding."""
    rows = table.to_pylist()
    for row in rows:
        finding = dict(findings.get((row["stream"], row[parent]), {}) if parent else row)
        for name in _SENTENCES:
            if isinstance(row.get(name), list):
                row[name] = [_sentence(text, finding) for text in row[name]]
            elif row.get(name):
                row[name] = _sentence(row[name], finding)
        if row.get("segment"):
            segment = json.loads(row["segment"])
            row["segment"] = json.dumps({k: HIDDEN if isinstance(v, str) else v for k, v in segment.items()})
    return pa.Table.from_pylist(rows, table.schema)


def _sentence(text: str, finding: Row) -> str:
    values = [finding.get("value"), *json.loads(finding.get("segment") or "{}").values()]
    for value in sorted((value for value in values if isinstance(value, str)), key=len, reverse=True):
        text = text.replace(f"“{value}”", f"“{HIDDEN}”")
    if finding.get("perspective") not in ("resource", "data"):
        return text
    # Such a sentence may name other values too, so only what is known to be none stays.
    subjects = [
        finding.get("activity"),
        finding.get("attribute"),
        *json.loads(finding.get("segment") or "{}"),
    ]
    subjects += [*(finding.get("activities") or ()), *(finding.get("attributes") or ())]
    kept = {f"“{name}”" for name in subjects if name}
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0] in kept else f"“{HIDDEN}”", text)

"""What `mask_case_ids` hides. Whatever a page, a message or a terminal shows passes through here."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import DriftTasksError
from drift_tasks.log.arrays import to_rows
from drift_tasks.store.ledger import with_columns
from drift_tasks.tables import Row

HIDDEN = "hidden"

_IDENTIFYING = {"case_id", "start_case_id", "example_case_ids", "examples", "place", "text", "cause", "value"}
_SENTENCES = ("summary", "description", "label", "details")
_FINDING_IDS = {"drifts": "drift_id", "episodes": "episode_id", "shifts": "shift_id"}
_PARTS = {"changes": "drift_id", "series": "finding_id"}
_QUOTED = re.compile("“[^”]*”(?:[^“]*”)?")  # A value may hold quotes of its own.
_TIME_FORMAT = re.compile(r"'(?:%[a-zA-Z][-/.: T]*)+'")
_REPR = re.compile(r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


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


def masked_record[Record: Any](record: Record, finding: Row | None = None) -> Record:
    """The same for a drift, episode, shift or comparison in memory. A change needs its `finding`."""
    whole = vars(record)
    row = _row_without_values(whole, finding or whole) | dict.fromkeys(_IDENTIFYING & whole.keys())
    if "changes" in row:
        row["changes"] = tuple(masked_record(change, whole) for change in record.changes)
    if "shifts" in row:
        shifts, summary = tuple(map(masked_record, record.shifts)), record.summary
        for shift, hidden in zip(record.shifts, shifts, strict=True):  # The summary quotes them.
            summary = summary.replace(shift.summary, hidden.summary)
        row |= {"shifts": shifts, "summary": _sentence(summary, whole)}
    return replace(record, **row)


def masked_finding(finding: Row) -> Row:
    """The same for the segment and the sentences of one entry of the ledger."""
    return _row_without_values(finding, finding)


def stream_aliases(streams: Iterable[str], settings: Mapping[str, Any]) -> dict[str, str]:
    """What each stream is shown as."""
    has_aliases = streams_identify(settings)
    return {name: f"Stream {number}" if has_aliases else name for number, name in enumerate(streams, 1)}


def streams_identify(settings: Mapping[str, Any]) -> bool:
    """Whether the log may be split by a column of its case ids, of people, or of a watched attribute."""
    from drift_tasks.sources.headings import names_a_person_or_case

    if not settings.get("by"):
        return False
    keys = settings.get("session_keys") or ()
    if settings.get("session_gap") and not (keys or settings.get("case")):
        return True  # The reader chose the session keys, which may be any column.
    hidden_columns = [*keys, *(settings.get("attributes") or ())]
    return names_a_person_or_case(settings["by"], {**settings, "session_keys": hidden_columns})


@contextmanager
def masked_errors(settings: Mapping[str, Any]) -> Iterator[None]:
    """Errors quote the log as Python does. Under masking, only quotes of the user's own settings stay."""
    try:
        yield
    except DriftTasksError as error:
        if not settings.get("mask_case_ids"):
            raise
        given = [text for each in settings.values() for text in (each if isinstance(each, tuple) else [each])]
        kept = {repr(text) for text in (*given, "none", "complete") if isinstance(text, str)}
        kept |= set(_TIME_FORMAT.findall(str(error)))
        message = _REPR.sub(lambda quoted: quoted[0] if quoted[0] in kept else repr(HIDDEN), str(error))
        if message != str(error):
            error.args = (f"{message} Without mask_case_ids, this message shows the values.",)
        raise error from None


def _aliases(column: pa.ChunkedArray, streams: pa.ChunkedArray) -> pa.ChunkedArray:
    numbers = pc.add(pc.index_in(column, streams), 1).cast(pa.string())
    aliases = pc.fill_null(pc.binary_join_element_wise("Stream", numbers, " "), "a former stream")
    return pc.if_else(pc.is_valid(column), aliases, None)


def _without_values(table: pa.Table, findings: Mapping[tuple[str, str], Row], parent: str | None) -> pa.Table:
    """A part of a finding, such as a change, is masked by what is known of that finding."""
    rows = [
        _row_without_values(row, findings.get((row["stream"], row[parent]), {}) if parent else row)
        for row in to_rows(table)
    ]
    return pa.Table.from_pylist(rows, table.schema)


def _row_without_values(row: Row, finding: Row) -> Row:
    row = dict(row)
    for name in _SENTENCES:
        if isinstance(row.get(name), list):
            row[name] = [_sentence(text, finding) for text in row[name]]
        elif row.get(name):
            row[name] = _sentence(row[name], finding)
    if row.get("segment"):
        segment = json.loads(row["segment"])
        row["segment"] = json.dumps({k: HIDDEN if _texts(v) else v for k, v in segment.items()})
    return row


def _texts(*values: object) -> list[str]:
    """A segment's value is a text, a list of texts, or a range of numbers, which identifies nobody."""
    members = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each for each in members if isinstance(each, str)]


def _sentence(text: str, finding: Row) -> str:
    values = _texts(finding.get("value"), *json.loads(finding.get("segment") or "{}").values())
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(f"“{value}”", f"“{HIDDEN}”")
    if finding.get("perspective") not in ("resource", "data"):
        return text
    # Such a sentence may quote other values too, so only the names of activities and columns stay.
    subjects = [
        finding.get("activity"),
        finding.get("attribute"),
        *json.loads(finding.get("segment") or "{}"),
    ]
    subjects += [*(finding.get("activities") or ()), *(finding.get("attributes") or ())]
    kept = {f"“{name}”" for name in subjects if name}
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0] in kept else f"“{HIDDEN}”", text)

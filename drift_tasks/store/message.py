"""Findings as one message that stays short however many there are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from textwrap import shorten
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.store.ledger import Row, with_columns
from drift_tasks.store.run import Run
from drift_tasks.tables import WHOLE_LOG

_NOUNS = {"silence": "silent stream", "drift": "drift", "episode": "episode", "violation": "violation"}
_MAX_ITEMS = 10
_MAX_EXAMPLES = 3
_MAX_LINE = 400


@dataclass(frozen=True)
class Alert:
    """The subject and the lines hold text from the log, so never render them as a template."""

    audit: str
    run_id: str
    report: str
    counts: dict[str, int]
    """The findings of each kind."""
    lines: tuple[str, ...]

    @property
    def subject(self) -> str:
        found = ", ".join(_counted(count, f"new {_NOUNS[kind]}") for kind, count in self.counts.items())
        return _one_line(f"{self.audit}: {found}")

    @property
    def text(self) -> str:
        return "\n".join([self.subject, "", *self.lines, "", f"Report: {self.report}"])

    @property
    def html(self) -> str:
        return f'<div style="white-space: pre-wrap">{escape(self.text)}</div>'


def streams_hold_case_ids(settings: Mapping[str, Any]) -> bool:
    """Where the log is split by a column of its case ids, a stream's name would give them away."""
    id_columns = (settings.get("case"), *settings.get("session_keys", ()))
    return bool(settings.get("by") and settings["by"] in id_columns)


def compose(run: Run, ledger: pa.Table, due: pa.ChunkedArray) -> Alert:
    """Put the ledger's due entries into words."""
    settings = run.settings
    mask_case_ids = settings["mask_case_ids"]
    if mask_case_ids and streams_hold_case_ids(settings):
        numbers = pc.add(pc.index_in(ledger["stream"], run.table("streams")["stream"]), 1)
        aliases = pc.binary_join_element_wise("Stream", numbers.cast(pa.string()), " ")
        ledger = with_columns(ledger, stream=pc.fill_null(aliases, "a former stream"))
    counts, lines = {}, list[str]()
    for kind in _NOUNS:
        shown = ledger.select(["stream", "rule", "case_id", "summary"]) if kind == "violation" else ledger
        if rows := shown.filter(pc.and_(due, pc.equal(ledger["kind"], kind))):
            counts[kind] = len(rows)
            lines += (_rule_lines if kind == "violation" else _finding_lines)(rows, mask_case_ids)
    return Alert(run.audit, run.run_id, str(run.report), counts, tuple(lines))


def _finding_lines(findings: pa.Table, mask_case_ids: bool) -> Iterator[str]:
    latest_first = [("start_time", "descending"), ("stream", "ascending"), ("start_position", "descending")]
    for finding in findings.sort_by(latest_first)[:_MAX_ITEMS].to_pylist():
        yield _one_line(f"- {finding['kind'].capitalize()}{_place(finding)}: {finding['summary']}")
        for detail in finding["details"] or ():
            if detail.rstrip(".") not in finding["summary"]:
                yield f"  {_one_line(detail)}"
        if finding["example_case_ids"] and not mask_case_ids:
            yield _examples(finding["example_case_ids"])
    if len(findings) > _MAX_ITEMS:
        yield f"- And {_counted(len(findings) - _MAX_ITEMS, 'more ' + _NOUNS[findings['kind'][0].as_py()])}."


def _rule_lines(violations: pa.Table, mask_case_ids: bool) -> Iterator[str]:
    by_rule = violations.group_by(["stream", "rule"], use_threads=False).aggregate([([], "count_all")])
    commonest_first = [("count_all", "descending"), ("stream", "ascending"), ("rule", "ascending")]
    for group in by_rule.sort_by(commonest_first)[:_MAX_ITEMS].to_pylist():
        is_member = pc.and_(*(pc.equal(violations[name], group[name]) for name in ("stream", "rule")))
        members = violations.select(["case_id", "summary"]).filter(is_member)[:_MAX_EXAMPLES].to_pydict()
        cases = _counted(group["count_all"], "case")
        yield _one_line(f"- {cases}{_in_stream(group)} broke {group['rule']}: {members['summary'][0]}")
        if not mask_case_ids:
            yield _examples(members["case_id"])
    if len(by_rule) > _MAX_ITEMS:
        yield f"- And {_counted(len(by_rule) - _MAX_ITEMS, 'more broken rule')}."


def _place(finding: Row) -> str:
    if finding["start_time"]:
        return f"{_in_stream(finding)} from {finding['start_time']:%Y-%m-%d %H:%M} UTC"
    position = "" if finding["kind"] == "silence" else f" from position {finding['start_position']:,}"
    return _in_stream(finding) + position


def _in_stream(row: Row) -> str:
    return "" if row["stream"] == WHOLE_LOG else f" in {row['stream']}"


def _examples(case_ids: list[str]) -> str:
    return "  " + _one_line(f"Example cases: {', '.join(case_ids[:_MAX_EXAMPLES])}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _one_line(text: str) -> str:
    """A line break in a name could otherwise forge a finding, or a mail header."""
    return shorten("".join(c if c.isprintable() else " " for c in text), _MAX_LINE, placeholder=" …")

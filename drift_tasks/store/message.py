"""Findings as one message that stays short however many there are."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from textwrap import shorten

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.measures.formats import count
from drift_tasks.store.ledger import is_in
from drift_tasks.store.masking import masked
from drift_tasks.store.run import Run
from drift_tasks.store.statuses import BROKEN_RULE, KINDS, with_effects
from drift_tasks.store.telling import News
from drift_tasks.tables import WHOLE_LOG, Row

_UPDATES = {"back": "open again", "ended": "ended", "withdrawn": "withdrawn"}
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
    """The new findings of each kind, without those that follow from another. Empty in a mere follow-up."""
    lines: tuple[str, ...]
    updates: dict[str, int] = field(default_factory=dict)
    """The findings of earlier alerts that have `ended`, were `withdrawn`, or are `back` after either."""

    @property
    def subject(self) -> str:
        parts = [count(n, f"new {KINDS[kind]}") for kind, n in self.counts.items()]
        parts += [f"{count(n, 'earlier finding')} {_UPDATES[fate]}" for fate, n in self.updates.items()]
        return _one_line(f"{self.audit}: {', '.join(parts)}")

    @property
    def text(self) -> str:
        return "\n".join([self.subject, "", *self.lines, "", f"Report: {self.report}"])

    @property
    def html(self) -> str:
        return f'<div style="white-space: pre-wrap">{escape(self.text)}</div>'


def compose(run: Run, news: News) -> Alert:
    tables = {name: run.table(name) for name in ("streams", "scores")}
    for part in news.masks:
        tables[part], tables[f"{part} violations"] = _split(news.entries(part))
    tables["scores"] = _newly_flagged(tables["scores"], tables["new violations"])
    if run.settings["mask_case_ids"]:
        tables = masked(tables, run.settings)

    findings = with_effects(tables["new"].to_pylist())
    tally = Counter(finding["kind"] for finding in findings) + Counter(
        violation=len(tables["new violations"])
    )
    lines = [*_finding_lines(findings), *_check_lines(tables)]
    updates = {}
    for fate, words in _UPDATES.items():
        earlier, violations = tables[fate], tables[f"{fate} violations"]
        if n := len(earlier) + len(violations):
            updates[fate] = n
            lines += [""] * bool(lines) + [f"{words.capitalize()}:"]
            lines += [*_update_lines(with_effects(earlier.to_pylist())), *_rule_lines(violations)]
    counts = {kind: tally[kind] for kind in KINDS if tally[kind]}
    return Alert(run.audit, run.run_id, str(run.report), counts, tuple(lines), updates)


def _split(entries: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Violations may be millions, so they never become Python objects."""
    is_violation = is_in(entries["kind"], "violation")
    violations = entries.select([*BROKEN_RULE, "case_id", "last_run"]).filter(is_violation)
    return entries.filter(pc.invert(is_violation)), violations


def _newly_flagged(scores: pa.Table, violations: pa.Table) -> pa.Table:
    case = ["stream", "case_id"]
    if not len(scores):
        return scores
    ours, theirs = (
        pc.binary_join_element_wise(*rows.select(case).columns, "\0") for rows in (scores, violations)
    )
    return scores.filter(pc.is_in(ours, theirs)).sort_by([("score", "descending")])


def _finding_lines(findings: list[Row]) -> Iterator[str]:
    for finding in findings[:_MAX_ITEMS]:
        yield _headline(finding)
        for detail in finding["details"] or ():
            if detail.rstrip(".") not in finding["summary"]:
                yield f"  {_one_line(detail)}"
        for effect in finding["effects"][:_MAX_EXAMPLES]:
            yield f"  With it: {_one_line(effect['summary'])}"
        if len(finding["effects"]) > _MAX_EXAMPLES:
            yield f"  With it: {count(len(finding['effects']) - _MAX_EXAMPLES, 'more shift')}."
        yield from _examples(finding["example_case_ids"] or [])
        yield f"  Id: {finding['finding_id']}"
    yield from _more(len(findings), "finding")


def _update_lines(findings: list[Row]) -> Iterator[str]:
    yield from map(_headline, findings[:_MAX_ITEMS])
    yield from _more(len(findings), "finding")


def _check_lines(tables: Mapping[str, pa.Table]) -> Iterator[str]:
    """Flagged cases are listed one by one. Those of earlier runs have no scores here, and go by rule."""
    scores, violations = tables["scores"], tables["new violations"]
    if len(scores):
        violations = violations.filter(pc.invert(is_in(violations["last_run"], scores["run_id"][0].as_py())))
        streams = tables["streams"]
        upheaved = streams.filter(pc.is_valid(streams["upheaval"])).to_pylist()
        for stream in upheaved[:_MAX_ITEMS]:
            yield _one_line(f"- Upheaval{_in_stream(stream)}: {stream['upheaval']}")
        limit = _MAX_EXAMPLES if len(upheaved) == len(streams) else _MAX_ITEMS
        for case in scores[:limit].to_pylist():
            who = f"Case {case['case_id']}" if case["case_id"] else "A case"
            reasons = " ".join(case["reasons"][:_MAX_EXAMPLES])
            yield _one_line(f"- {who}{_in_stream(case)}, score {case['score']:.1f}: {reasons}")
        yield from _more(len(scores), "flagged case", limit)
    yield from _rule_lines(violations)


def _rule_lines(violations: pa.Table) -> Iterator[str]:
    if not len(violations):
        return
    by_rule = violations.group_by(BROKEN_RULE, use_threads=False).aggregate([([], "count_all")])
    commonest_first = [("count_all", "descending"), *((name, "ascending") for name in BROKEN_RULE)]
    for group in by_rule.sort_by(commonest_first)[:_MAX_ITEMS].to_pylist():
        members = violations
        for name in BROKEN_RULE:
            members = members.filter(is_in(members[name], group[name]))
        cases = count(group["count_all"], "case")
        yield _one_line(f"- {cases}{_in_stream(group)} broke {group['rule']}: {group['summary']}")
        yield from _examples(members["case_id"][:_MAX_EXAMPLES].drop_null().to_pylist())
    yield from _more(len(by_rule), "broken rule")


def _headline(finding: Row) -> str:
    """The date comes first, since it is what a reader holds against a release."""
    moments = (finding["changed_at"] or finding["start_time"], finding["ended_at"])
    when = " to ".join(f"{moment:%Y-%m-%d %H:%M}" for moment in moments if moment) + " UTC, "
    if not moments[0]:
        when = "" if finding["start_position"] is None else f"From position {finding['start_position']:,}, "
    kind = f"{finding['perspective']} shift" if finding["kind"] == "shift" else KINDS[finding["kind"]]
    size = f" ({count(finding['n_cases'], 'case')})" if finding["n_cases"] else ""
    what = f"{when}{kind if when else kind.capitalize()}{_in_stream(finding)}{size}"
    return _one_line(f"- {what}: {finding['summary']}")


def _in_stream(row: Row) -> str:
    return "" if row["stream"] == WHOLE_LOG else f" in {row['stream']}"


def _examples(case_ids: list[str]) -> Iterator[str]:
    if case_ids:
        yield "  " + _one_line(f"Example cases: {', '.join(case_ids[:_MAX_EXAMPLES])}")


def _more(total: int, noun: str, limit: int = _MAX_ITEMS) -> Iterator[str]:
    if total > limit:
        yield f"- And {count(total - limit, f'more {noun}')}."


def _one_line(text: str) -> str:
    """A line break in a name could otherwise forge a finding, or a mail header."""
    return shorten("".join(c if c.isprintable() else " " for c in text), _MAX_LINE, placeholder=" …")

"""Short tables for the command line. Every cell is `Text`, so a name is never read as markup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from rich import box
from rich.cells import cell_len
from rich.console import Console, Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from drift_tasks.measures.formats import count, minute, percent, visible
from drift_tasks.report.audits import audit_states, overall_verdict
from drift_tasks.report.digest import run_digest
from drift_tasks.report.finding import Finding, findings_listing
from drift_tasks.report.flagged_cases import Violations
from drift_tasks.report.listing import Listing
from drift_tasks.tables import WHOLE_LOG

if TYPE_CHECKING:  # These load numba, which takes longer than all of `status`.
    from drift_tasks.mining import Specification
    from drift_tasks.report.compared import DisplayedComparison
    from drift_tasks.report.drifts import Drifts

_MAX_RULES = 40
_MAX_ALERTS = 200
_MAX_LINE = 2000
_MIN_SENTENCE = 55
_GAP = 3
_PIPE_WIDTH = 500
"""In a log file or a pipe, a sentence should stay on one line."""
_STYLES = {"alert": "bold red", "notice": "bold blue", "calm": "bold green", "unknown": "bold"}
_FIGURES = {"Position", "Cases", "Support", "Confidence", "Elsewhere", "Rules", "Score"}


def print_run(tables: Mapping[str, pa.Table], report: str | None = None, mask_case_ids: bool = False) -> None:
    """The verdict and the findings of an audit or a screening, and where its report is."""
    verdict, listings = run_digest(tables, mask_case_ids)
    _say(verdict.headline, _STYLES[verdict.tone])
    _say(". ".join(verdict.notes) + ".")
    _show(listings, "the result tables hold all")
    if report:
        _console().line()
        _say(f"Report: {report}")


def print_status(audits: Sequence[Mapping[str, Any]]) -> None:
    """Each audit's state and findings, with the ids by which they are acknowledged."""
    states = audit_states(audits)
    overall = overall_verdict(states)
    _say(overall.headline, _STYLES[overall.tone])
    for state in states:
        tone, headline, notes = state.verdict
        _console().line()
        _say(
            f"{state.name}{' (screening)' * state.is_screening}: {', '.join([headline, *notes])}",
            _STYLES[tone],
        )
        if state.nights:
            last = state.nights[0]
            _say(f"Last run as of {last.when}: {', '.join(last.verdicts).replace('_', ' ')}.")
        for mute in state.mutes:
            _say(mute)
        labels = {f.stream: f.stream for f in state.findings if f.stream != WHOLE_LOG}
        _show([findings_listing(state.findings, labels, "Id")])


def print_drifts(streams: Mapping[str, Drifts]) -> None:
    from drift_tasks.report import drifts

    tone, headline, notes = drifts.verdict_of(streams)
    _say(headline, _STYLES[tone])
    for note in notes:
        _say(f"{note}.")
    _show([drifts.listing({"": streams[WHOLE_LOG]} if list(streams) == [WHOLE_LOG] else streams)])


def print_comparison(comparison: DisplayedComparison) -> None:
    _say(comparison.headline, _STYLES["notice" if comparison else "calm"])
    _show([comparison.listing()])


def print_replay(alerts: pa.Table) -> None:
    """A row per finding that would have been announced, the earliest first."""
    n_alerts, rows = len(alerts["as_of"].unique()), []
    _say(
        f"{count(n_alerts, 'alert')} would have been sent" if n_alerts else "No alert would have been sent",
        "bold",
    )
    for row in alerts[:_MAX_ALERTS].to_pylist():
        f = Finding(row["kind"], row)
        stream, later = "" if f.stream == WHOLE_LOG else f.stream, row["status"].replace("open", "")
        sentences = " As a result: ".join([f.summary, *row["effects"]])
        rows.append((f.when, minute(row["as_of"]), stream, f.title, f.segment, later, sentences))
    titles = ("When (UTC)", "Alerted", "Stream", "Finding", "Segment", "Later", "What changed")
    _show([Listing.of(titles, rows, len(alerts))])


def print_rules(specification: Specification) -> None:
    """Of too many, the rules that the most cases activate and keep."""
    _say(count(len(specification), "rule"), "bold")
    top = np.sort(np.argsort(-specification.rows["restrictive_support"], kind="stable")[:_MAX_RULES])
    streams = [
        next((name for name, span in specification.streams.items() if index < span.end), "") for index in top
    ]
    rows = (
        (stream, str(rule), _share(rule.support), _share(rule.confidence), rule.sentence)
        for stream, rule in zip(streams, specification[top], strict=True)
    )
    _show([Listing.of(("Stream", "Rule", "Support", "Confidence", "In words"), rows, len(specification))])


def print_violations(
    table: pa.Table,
    mask_case_ids: bool = False,
    scores: pa.Table | None = None,
    bursts: pa.Table | None = None,
) -> None:
    """What `check` returns, with a column `stream`."""
    violations = Violations(table, scores)
    if n_cases := violations.n_cases:
        _say(f"{count(n_cases, 'case')} {violations.verb(n_cases)}", _STYLES["alert"])
    elif not bursts:
        _say("No case broke a rule", _STYLES["calm"])
    for burst in bursts[:_MAX_RULES].to_pylist() if bursts else ():
        _say(f"{minute(burst['changed_at'])}: {burst['summary']}", _STYLES["alert"])
    labels = {name: name for name in violations.cases_per_stream() if name != WHOLE_LOG}
    _show(violations.listings(labels, masked=mask_case_ids))


def print_contrast(table: pa.Table) -> None:
    _say(f"The {count(len(table), 'rule')} that best set each group apart", "bold")
    rows = (
        (
            row["group"],
            row["rule"],
            _share(row["support"]),
            _share(row["support_elsewhere"]),
            row["description"],
        )
        for row in table[: 5 * _MAX_RULES].to_pylist()
    )
    _show([Listing.of(("Group", "Rule", "Support", "Elsewhere", "In words"), rows, len(table))])


def _share(value: float | None) -> str:
    return "" if value is None else percent(value)


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def _say(line: str, style: str = "") -> None:
    _console().print(Text(visible(line, _MAX_LINE), style), soft_wrap=True)


def _show(listings: Iterable[Listing], remedy: str = "--json prints all") -> None:
    console = _console()
    for titles, rows, n_left_out in listings:
        if rows:
            console.line()
            widths = [max(map(cell_len, column)) + _GAP for column in zip(titles, *rows, strict=True)]
            fits = console.width - sum(widths[:-1]) >= min(widths[-1], _MIN_SENTENCE)
            for line in console.render_lines(
                _table(titles, rows) if fits else _stack(titles, rows), pad=False
            ):
                text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
                text.rstrip()
                console.print(text)
        if n_left_out:
            _say(f"And {n_left_out:,} more; {remedy}.", "dim")


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(title, justify="right" if title in _FIGURES else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _stack(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Group:
    """Where a table would squeeze its sentences, each goes below its facts."""
    parts: list[Text | Padding] = []
    for *facts, sentence in rows:
        named = (
            f"{t} {fact}" if t in _FIGURES else fact for t, fact in zip(titles, facts, strict=False) if fact
        )
        parts += [Text(" | ".join(named), "bold"), Padding.indent(Text(sentence), _GAP)]
    return Group(*parts)

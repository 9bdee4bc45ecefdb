"""What a run comes to: its verdict in a line, and its findings and streams by urgency."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from drift_tasks.measures.formats import count, day, minute
from drift_tasks.report.results import Results, Row

_KINDS = ("drift", "silence", "episode")
_SHORT = timedelta(days=30)
"""In a shorter stream, the day alone does not place a finding."""


class Finding(NamedTuple):
    kind: str
    number: int
    """Among those of its kind in its stream, from 1."""
    stream: str
    when: str
    summary: str
    is_new: bool
    row: Row


class Verdict(NamedTuple):
    tone: Literal["alert", "notice", "calm", "unknown"]
    headline: str
    notes: list[str]


def findings_of(results: Results) -> list[Finding]:
    """The new before the known, drifts before the rest, then the latest; across streams, the largest."""
    found = [*_changes(results, "drift"), *_changes(results, "episode"), *_silences(results)]

    def urgency(finding: Finding) -> tuple[bool, int, float, float]:
        time = finding.row.get("start_time") or finding.row.get("last_time")
        lateness = time.timestamp() if time else finding.row.get("start_position", 0)
        touched = (finding.row.get("affected_share") or 0) * results.streams[finding.stream]["n_cases"]
        return not finding.is_new, _KINDS.index(finding.kind), -touched * results.is_split, -lateness

    return sorted(found, key=urgency)


def _changes(results: Results, kind: str) -> Iterator[Finding]:
    numbers: Counter[str] = Counter()
    for row in sorted(results.table(f"{kind}s").to_pylist(), key=lambda row: row["start_position"]):
        stream = row["stream"]
        numbers[stream] += 1
        when = _when(row, results.streams[stream])
        yield Finding(kind, numbers[stream], stream, when, row["summary"], bool(row["is_new"]), row)


def _silences(results: Results) -> Iterator[Finding]:
    for name, row in results.streams.items():
        if row["verdict"] == "silent":
            when = f"Since {minute(row['last_time'])}" if row["last_time"] else "Now"
            summary = "No event has arrived for longer than is usual."
            yield Finding("silence", 1, name, when, summary, bool(row["is_new"]), row)


def _when(row: Row, stream: Row) -> str:
    if row["start_time"] is None:
        start, end = row["start_position"], row["end_position"]
        return f"Position {start:,}" if start == end else f"Positions {start:,} to {end:,}"
    spell = minute if stream["last_time"] - stream["first_time"] < _SHORT else day
    return " to ".join(dict.fromkeys(spell(row[edge]) for edge in ("start_time", "end_time")))


def ranked_streams(results: Results, findings: Sequence[Finding]) -> list[Row]:
    """Those with findings in the findings' order, then the violated, then the largest."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(finding.stream for finding in findings))}
    return sorted(
        results.streams.values(),
        key=lambda row: (ranks.get(row["stream"], len(ranks)), row["verdict"] != "violated", -row["n_cases"]),
    )


def audit_verdict(results: Results, findings: Sequence[Finding]) -> Verdict:
    new = Counter(finding.kind for finding in findings if finding.is_new)
    known = Counter(finding.kind for finding in findings if not finding.is_new)
    notes = [*silence_note(results, new["silence"]), *_episode_note(new["episode"]), *_known(known)]
    notes += caveats(results)
    if new["drift"]:
        hit = {finding.stream for finding in findings if finding.is_new and finding.kind == "drift"}
        where = f" in {len(hit):,} of {count(len(results.streams), 'stream')}" if results.is_split else ""
        return Verdict("alert", f"The process changed: {count(new['drift'], 'new drift')}{where}", notes)
    if new["silence"]:
        return Verdict("alert", notes[0], notes[1:])
    if known["drift"] or known["silence"]:
        return Verdict("notice", "No new drift", notes)
    if new["episode"]:
        return Verdict("notice", "No lasting change", notes)
    if any(row["verdict"] == "stable" for row in results.streams.values()):
        return Verdict("calm", "No drift: the process is stable", notes)
    return Verdict("unknown", "Too few cases to judge", notes)


def silence_note(results: Results, n: int) -> list[str]:
    return [f"{count(n, 'stream') if results.is_split else 'The log'} fell silent"] if n else []


def _episode_note(n: int) -> list[str]:
    return [f"{count(n, 'new episode')} of different behaviour that passed"] if n else []


def _known(known: Counter[str]) -> list[str]:
    nouns = {"drift": "drift", "silence": "silent stream", "episode": "episode"}
    parts = [count(known[kind], noun) for kind, noun in nouns.items() if known[kind]]
    return [f"Known from earlier runs: {', '.join(parts)}"] if parts else []


def caveats(results: Results) -> list[str]:
    """What limits the verdict."""
    notes = []
    n_small = sum(row["verdict"] == "too_few_cases" for row in results.streams.values())
    if 0 < n_small < len(results.streams):
        notes.append(f"{count(n_small, 'stream')} had too few cases to judge")
    if n_rejected := results.run["n_rejected"]:
        notes.append(f"{count(n_rejected, 'unusable row')} set aside")
    return notes

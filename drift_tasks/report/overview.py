"""What a run comes to: its verdict in a line, and its findings and streams by urgency."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_high
from typing import Literal, NamedTuple

from drift_tasks.measures.formats import count
from drift_tasks.report.finding import CHANGES, Finding, told_together
from drift_tasks.report.results import Results
from drift_tasks.store.statuses import KINDS, STATUSES
from drift_tasks.tables import Row

Tone = Literal["alert", "notice", "calm", "unknown"]
_LASTING = ("drift", "shift")


class Verdict(NamedTuple):
    tone: Tone
    headline: str
    notes: list[str]


def findings_of(results: Results) -> list[Finding]:
    """Those that the run saw, and those that it closed."""
    listed = {row["finding_id"]: row for row in results.rows("findings") if row["kind"] != "violation"}
    found = [Finding(kind, row) for kind in (*CHANGES, "fault") for row in results.rows(f"{kind}s")]
    for finding in found:
        finding.status = listed.pop(finding.id, {}).get("status") or _implied_status(finding)
    seen = set(found)
    found += _silences(results, listed.values())
    found += [
        Finding(row["kind"], row, row["status"])
        for row in listed.values()
        if row["kind"] == "unjudged" or row["status"] in ("ended", "withdrawn")
    ]
    for finding in found:
        stream = results.streams.get(finding.stream)
        if stream and stream["first_time"] and stream["last_time"]:
            finding.span = stream["last_time"] - stream["first_time"]
    causes, numbers = told_together(found), Counter[str]()
    for finding in sorted(causes, key=lambda finding: finding.lateness):
        if finding in seen and finding.kind in CHANGES:
            numbers[finding.stream] += 1
            finding.number = numbers[finding.stream]
    return causes


def _implied_status(finding: Finding) -> str:
    """`findings` lists what has ended only in the run that first sees its end."""
    return "ended" if finding.row.get("ended_at") or finding.kind == "episode" else "open"


def _silences(results: Results, listed: Iterable[Row]) -> Iterator[Finding]:
    statuses = {row["stream"]: row["status"] for row in listed if row["kind"] == "silence"}
    for name, stream in results.streams.items():
        if stream["verdict"] == "silent":
            summary = stream["reason"] or "No event has arrived since, which is longer than usual."
            row = {"stream": name, "changed_at": stream["last_time"], "is_new": stream["is_new"]}
            status = statuses[name] if statuses.get(name) in ("muted", "acknowledged") else "open"
            yield Finding("silence", row | {"summary": summary}, status)


def ranked_streams(results: Results, findings: Sequence[Finding]) -> list[Row]:
    """Those with findings in the findings' order, then the violated, then the largest."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(finding.stream for finding in findings))}
    return sorted(
        results.streams.values(),
        key=lambda row: (ranks.get(row["stream"], len(ranks)), row["verdict"] != "violated", -row["n_cases"]),
    )


def audit_verdict(results: Results, findings: Sequence[Finding]) -> Verdict:
    new = Counter(finding.kind for finding in findings if finding.is_new)
    lasting = {finding.kind for finding in findings if finding.status in ("open", "acknowledged")}
    feed, notes = silence_note(results, new["silence"]), [*_earlier_notes(findings), *caveats(results)]
    if new["fault"]:
        feed.append(f"The feed has {count(new['fault'], 'new fault')}")
    if new["episode"]:
        notes.insert(0, f"{count(new['episode'], 'new episode')} of different behaviour that passed")
    if changes := tallied(Counter({kind: new[kind] for kind in _LASTING}), "new "):
        hit = {finding.stream for finding in findings if finding.is_new and finding.kind in _LASTING}
        where = f" in {len(hit):,} of {count(len(results.streams), 'stream')}" if results.is_split else ""
        return Verdict("alert", f"The process changed: {' and '.join(changes)}{where}", feed + notes)
    if feed:
        return Verdict("alert", feed[0], feed[1:] + notes)
    verdicts = {row["verdict"] for row in results.streams.values()}
    if verdicts <= {"too_few_cases"} or "unjudged" in lasting:
        return Verdict("unknown", "Too few cases to judge", notes)
    if verdicts & {"drifted", "shifted", "silent"} or "fault" in lasting:
        return Verdict(
            "notice", "No new drift" + " or shift" * ("shifted" in verdicts or "shift" in lasting), notes
        )
    notes += sensitivity_note(row["detectable_share"] for row in results.streams.values())
    if new["episode"]:
        return Verdict("notice", "No lasting change", notes)
    return Verdict("calm", "No drift: the process is stable", notes)


def _earlier_notes(findings: Sequence[Finding]) -> Iterator[str]:
    for status in STATUSES:
        if kinds := Counter(f.kind for f in findings if f.status == status and not f.is_new):
            title = "Known from earlier runs" if status == "open" else status.capitalize()
            yield f"{title}: {', '.join(tallied(kinds))}"


def tallied(kinds: Counter[str], adjective: str = "") -> list[str]:
    return [count(kinds[kind], adjective + noun) for kind, noun in KINDS.items() if kinds[kind]]


def silence_note(results: Results, n: int) -> list[str]:
    return [f"{count(n, 'stream') if results.is_split else 'The log'} fell silent"] if n else []


def sensitivity_note(shares: Iterable[float | None]) -> list[str]:
    """Given each stream's `detectable_share`."""
    if not (known := [share for share in shares if share is not None]):
        return []
    where = " in the typical stream" * (len(known) > 1)
    return [f"A share that moved by {points(median_high(known))} or more would have been seen{where}"]


def points(share: float) -> str:
    return f"{100 * share:.1g} points" if share < 0.0095 else count(round(100 * share), "point")


def caveats(results: Results) -> list[str]:
    """What limits the verdict."""
    notes = []
    small = [row for row in results.streams.values() if row["verdict"] == "too_few_cases"]
    if 0 < len(small) < len(results.streams):
        notes.append(f"{count(len(small), 'stream')} had too few cases to judge")
    elif small and (reason := max(small, key=lambda row: row["n_cases"])["reason"]):
        notes.append("In the largest stream: " * (len(small) > 1) + reason.removesuffix("."))
    if n_rejected := results.run["n_rejected"]:
        notes.append(f"{count(n_rejected, 'unusable row')} set aside")
    return notes

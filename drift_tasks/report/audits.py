"""All audits of an output folder at a glance: each one's state, its open findings and its past nights."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from drift_tasks.measures.formats import count, minute
from drift_tasks.report.finding import Finding, told_together
from drift_tasks.report.overview import Tone, Verdict, tallied

_JUDGED = {"stable", "conforming"}


class Night(NamedTuple):
    run_id: str
    when: str
    n_cases: int
    verdicts: dict[str, int]
    news: str
    """What it was the first to see."""
    tone: Tone


class AuditState(NamedTuple):
    name: str
    is_screening: bool
    findings: list[Finding]
    nights: list[Night]
    """The latest first."""
    mutes: list[str]

    @property
    def n_open(self) -> int:
        return sum(any(f.status == "open" for f in (cause, *cause.effects)) for cause in self.findings)

    @property
    def verdict(self) -> Verdict:
        statuses = Counter(finding.status for finding in self.findings if finding.status != "open")
        notes = [f"{n:,} {status}" for status, n in statuses.items()]
        if self.n_open:
            return Verdict("alert", count(self.n_open, "open finding"), notes)
        if not self.nights or self.nights[0].tone == "unknown":
            return Verdict("unknown", "No verdict", notes)
        return Verdict("notice" if statuses["acknowledged"] else "calm", "Nothing is open", notes)


def audit_states(audits: Sequence[Mapping[str, Any]]) -> list[AuditState]:
    """Those that need attention first."""
    states = [
        AuditState(
            audit["audit"],
            audit["kind"] == "check",
            told_together([Finding(row["kind"], row, row["status"]) for row in audit["findings"]]),
            [_night(row) for row in reversed(audit["nights"])],
            [_mute(row) for row in audit["mutes"]],
        )
        for audit in audits
    ]
    return sorted(states, key=lambda state: (not state.n_open, state.verdict.tone != "unknown", state.name))


def _night(row: Mapping[str, Any]) -> Night:
    news, verdicts = tallied(Counter(row["n_new"]), "new "), {k: n for k, n in row["verdicts"].items() if n}
    judged = verdicts.keys() - {"too_few_cases"}
    tone: Tone = "alert" if news else "notice" if judged - _JUDGED else "calm" if judged else "unknown"
    when = minute(row["as_of"]) if row["as_of"] else "Undated"
    return Night(row["run_id"], when, row["n_cases"], verdicts, ", ".join(news), tone)


def _mute(row: Mapping[str, Any]) -> str:
    scopes = ("activities", "attributes", "streams", "perspectives")
    covered = (
        " and ".join(f"the {name} {', '.join(row[name])}" for name in scopes if row[name]) or "everything"
    )
    reason = f": {row['reason']}" if row["reason"] else "."
    return f"{row['mute_id']} covers {covered} from {minute(row['since'])} to {minute(row['until'])}{reason}"


def overall_verdict(states: Sequence[AuditState]) -> Verdict:
    tones = Counter(state.verdict.tone for state in states)
    notes = [f"{count(tones['unknown'], 'audit')} could not judge"] * bool(tones["unknown"])
    if n := tones["alert"]:
        return Verdict("alert", f"Open findings in {n:,} of {count(len(states), 'audit')}", notes)
    if not states:
        return Verdict("unknown", "No audit to show", notes)
    return Verdict("unknown" if notes else "calm", f"Nothing is open in {count(len(states), 'audit')}", notes)

"""A run in a few lines, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from drift_tasks.measures.formats import count
from drift_tasks.report.entry import findings_listing
from drift_tasks.report.listing import Listing, to_html
from drift_tasks.report.overview import Verdict, audit_verdict, findings_of
from drift_tasks.report.results import Results
from drift_tasks.report.screening import Violations, screening_verdict

_MAX_COLUMNS = 12
_MAX_VIOLATIONS = 10


class Digest(NamedTuple):
    verdict: Verdict
    listings: list[Listing]


def run_html(tables: Mapping[str, pa.Table], mask_case_ids: bool = False) -> str:
    """The digest as a fragment without scripts."""
    verdict, listings = run_digest(tables, mask_case_ids)
    return to_html(". ".join([verdict.headline, *verdict.notes]), listings)


def run_digest(tables: Mapping[str, pa.Table], mask_case_ids: bool) -> Digest:
    results = Results(tables, mask_case_ids=mask_case_ids)
    findings, violations = findings_of(results), Violations(results.table("violations"))
    if results.is_screening:
        verdict = screening_verdict(results, violations, findings)
    else:
        verdict = audit_verdict(results, findings)
    size = f"{count(results.run['n_cases'], 'case')} and {count(results.run['n_events'], 'event')}"
    labels = {name: results.label(name) for name in results.streams} if results.is_split else {}
    notes = [f"{size} in {results.run['audit']}", *verdict.notes]
    if unread := results.run["unread_columns"]:
        notes.append(f"Not watched, until `attributes` names them: {', '.join(unread[:_MAX_COLUMNS])}")
    return Digest(
        verdict._replace(notes=notes),
        [findings_listing(findings, labels), *violation_listings(violations, labels, masked=results.masked)],
    )


def violation_listings(violations: Violations, labels: Mapping[str, str], *, masked: bool) -> list[Listing]:
    """The rules that were broken most, and the cases that broke the most."""
    rules = (
        (f"{rule.n_cases:,}", rule.example["rule"], rule.example["description"])
        for rule in violations.rules(_MAX_VIOLATIONS)
    )
    cases = (
        (
            labels.get(row["stream"], ""),
            "" if masked else row["case_id"],
            f"{row['position']:,}",
            f"{n_rules:,}",
            row["rule"],
        )
        for (row, *_), n_rules, _ in violations.offenders(_MAX_VIOLATIONS)
    )
    return [
        Listing.of(("Cases", "Broken rule", "In words"), rules, violations.n_rules),
        Listing.of(("Stream", "Case", "Position", "Rules", "Such as"), cases, violations.n_cases),
    ]

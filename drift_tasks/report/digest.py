"""A run in a few lines, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from drift_tasks.measures.formats import count
from drift_tasks.report.finding import findings_listing
from drift_tasks.report.flagged_cases import Violations, screening_verdict
from drift_tasks.report.listing import Listing, to_html
from drift_tasks.report.overview import Verdict, audit_verdict, findings_of
from drift_tasks.report.results import Results

_MAX_COLUMNS = 12


class Digest(NamedTuple):
    verdict: Verdict
    listings: list[Listing]


def run_html(tables: Mapping[str, pa.Table], mask_case_ids: bool = False) -> str:
    """The digest as a fragment without scripts."""
    verdict, listings = run_digest(tables, mask_case_ids)
    return to_html(". ".join([verdict.headline, *verdict.notes]), listings)


def run_digest(tables: Mapping[str, pa.Table], mask_case_ids: bool) -> Digest:
    results = Results(tables, mask_case_ids=mask_case_ids)
    findings = findings_of(results)
    violations = Violations(results.table("violations"), results.table("scores"))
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
        [findings_listing(findings, labels), *violations.listings(labels, masked=results.masked)],
    )

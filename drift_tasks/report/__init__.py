"""What a person reads: the HTML report of a run, and the tables of the command line."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa


def render(tables: Mapping[str, pa.Table], mask_case_ids: bool = False) -> str:
    """One run's result tables, by name, as a page that needs no other file and no network."""
    # Imported on use, so that printing a table in a terminal does not load Jinja.
    from drift_tasks.report.page import report_page
    from drift_tasks.report.results import Results

    return report_page(Results(tables, mask_case_ids=mask_case_ids))


def render_index(audits: Sequence[Mapping[str, Any]], link: Callable[[str], str] = "{}.html".format) -> str:
    """The audits' states, findings and nights as a page. `link` gives the address of a run's report."""
    from drift_tasks.report.audits import audit_states
    from drift_tasks.report.page import index_page

    return index_page(audit_states(audits), link)

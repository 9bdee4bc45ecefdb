"""What a person reads: the HTML report of a run, and the tables of the command line."""

from collections.abc import Mapping

import pyarrow as pa


def render(tables: Mapping[str, pa.Table], mask_case_ids: bool = False) -> str:
    """One run's result tables, by name, as a page that needs no other file and no network."""
    # Imported on use, so that printing a table in a terminal does not load Jinja.
    from drift_tasks.report.page import page
    from drift_tasks.report.results import Results

    return page(Results(tables, mask_case_ids=mask_case_ids))

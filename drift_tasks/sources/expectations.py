"""Great Expectations, kept quiet and offline. Importing this module takes seconds."""

import logging
import os
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Any

os.environ["GX_ANALYTICS_ENABLED"] = "false"
logging.getLogger("great_expectations").setLevel(logging.WARNING)

import great_expectations as gx  # noqa: E402 (both settings are read while it is imported)
from great_expectations.data_context.types.base import (  # noqa: E402
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import (  # noqa: E402
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration  # noqa: E402

_LOCK = Lock()


def parse_suite(definition: dict[str, Any]) -> list[Any]:
    """One by one, since `ExpectationSuite` drops an invalid expectation with only a log line."""
    return [ExpectationConfiguration(**entry).to_domain_obj() for entry in definition["expectations"]]


def condition_of(expectation: Any) -> str:
    """Which rows an expectation is about, as a query of pandas; nothing for all."""
    if not (condition := getattr(expectation, "row_condition", None)):
        return ""
    query = getattr(condition, "pass_through_filter", None)
    return str(query or gx.execution_engine.PandasExecutionEngine().condition_to_filter_clause(condition))


def is_row_wise(expectation: Any) -> bool:
    """Whether each row passes or fails on its own, so that batches add up."""
    kinds = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
    name = expectation.expectation_type
    compares_rows = any(word in name for word in ("to_be_unique", "creasing", "z_scores", "type"))
    return isinstance(expectation, kinds) and not compares_rows


def validate(frame: Any, expectations: Sequence[Any]) -> list[Any]:
    """A result for each expectation, in their order."""
    numbered = [
        expectation.copy(update={"id": None, "meta": {"index": i}})
        for i, expectation in enumerate(expectations)
    ]
    with _LOCK:  # The context holds one current batch.
        batch = _frames().get_batch({"dataframe": frame})
        suite = gx.ExpectationSuite(name="suite", expectations=numbered)
        results = batch.validate(suite, result_format="SUMMARY").results
    return sorted(results, key=lambda result: result.expectation_config.meta["index"])


@cache
def _frames() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    return (
        context.data_sources.add_pandas("log")
        .add_dataframe_asset("rows")
        .add_batch_definition_whole_dataframe("all")
    )

"""Drafts a Great Expectations suite from the rows of a clean period."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Floats, to_micros
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import kept
from drift_tasks.sources.opening import open_source
from drift_tasks.sources.preview import first_sample
from drift_tasks.sources.rows import Rows, select_all
from drift_tasks.sources.source import Source
from drift_tasks.sources.vectors import as_text, decoded, filled, is_blank
from drift_tasks.sources.watched import WatchedColumn

_SLACK = 0.01
"""The share of rows that may be blank or out of range where the clean period had none."""


def draft_suite(source: object, **options: Any) -> dict[str, Any]:
    """Expectations about a log's columns, blanks, activities and ranges, as JSON for the setting `suite`.

    The options are those of `ReadSettings`. `as_of` and `lookback` choose the clean period.
    """
    settings = ReadSettings.parse(**options)
    if settings.lookback and not settings.as_of:
        raise InputError("Give the end of the clean period as `as_of`, or leave `lookback` out.")
    opened = open_source(source, settings)
    if opened.parts:
        raise InputError("A suite is about one table's columns. Draft it from one source, not from a list.")
    facts = _Facts(opened)
    for rows in _rows_of_period(opened):
        facts.add(rows)
    if not facts.n_rows:
        raise InputError(f"{opened} has no rows in this period. Widen `as_of` and `lookback`.")
    return {"name": opened.name, "expectations": list(facts.expectations())}


def _rows_of_period(source: Source) -> Iterator[Rows]:
    columns, settings = source.interpretation.columns, source.interpretation.settings
    if settings.as_of and (columns.milestones or not columns.time):
        raise InputError(f"A row of {source} has no single time, so leave `as_of` and `lookback` out.")
    for reader in source.readers:
        for batch in reader.read(select_all):
            rows = kept(batch, columns.keep)
            if settings.as_of and columns.time:
                times = source.interpretation.times.read(columns.arranged(rows, reader).columns[columns.time])
                is_within = times.is_read & (times.micros <= to_micros(settings.as_of))
                if settings.lookback:
                    is_within &= times.micros >= to_micros(settings.as_of - settings.lookback)
                rows = rows.take(np.flatnonzero(is_within))
            yield rows


class _Facts:
    def __init__(self, source: Source) -> None:
        _, sample = first_sample(source.readers)
        columns = source.interpretation.columns
        spellings = columns.spellings(list(sample.columns), source)
        self.names = list(sample.columns)
        self.n_rows = 0
        self.n_filled: Counter[str] = Counter()
        self.activities: dict[str, set[Any]] = {
            spellings[n]: set() for n in columns.activity if n in spellings
        }
        self.extremes: dict[str, list[float]] = defaultdict(list)
        others = {name: sample.columns[name] for name in self.names if name not in spellings.values()}
        self.quantities = [name for name, values in others.items() if _is_quantity(name, values)]

    def add(self, rows: Rows) -> None:
        self.n_rows += len(rows)
        for name in filter(rows.columns.__contains__, self.names):
            is_filled = ~is_blank(as_text(rows.columns[name]))
            self.n_filled[name] += int(is_filled.sum())
            if name in self.activities:
                self.activities[name].update(
                    decoded(rows.columns[name]).filter(is_filled).unique().to_pylist()
                )
            elif name in self.quantities:
                numbers = _numbers(rows.columns[name])
                if numbers is None:
                    self.quantities.remove(name)
                elif len(numbers):
                    self.extremes[name] += [float(numbers.min()), float(numbers.max())]

    def expectations(self) -> Iterator[dict[str, Any]]:
        yield _expect(
            "table_columns_to_match_set", "No column is missing", column_set=self.names, exact_match=False
        )
        for name in self.names:
            # Blanks may double. Where they are common, their share says little.
            mostly = math.floor(100 * (2 * self.n_filled[name] / self.n_rows - 1 - _SLACK) + 1e-9) / 100
            if mostly > 0:
                wording = f"{name} is filled in {mostly:.0%} of the rows"
                yield _expect("column_values_to_not_be_null", wording, column=name, mostly=mostly)
        for name, values in self.activities.items():
            wording = f"{name} holds only the {len(values)} known activities"
            yield _expect("column_values_to_be_in_set", wording, column=name, value_set=sorted(values))
        for name in filter(self.extremes.__contains__, self.quantities):
            low, high = _widened(min(self.extremes[name]), max(self.extremes[name]))
            bounds = {"min_value": low, "max_value": high, "mostly": 1 - _SLACK}
            yield _expect(
                "column_values_to_be_between", f"{name} is from {low:g} to {high:g}", column=name, **bounds
            )


def _expect(kind: str, description: str, **options: Any) -> dict[str, Any]:
    """A warning, since only the user knows what is worth stopping an audit for."""
    return {"type": f"expect_{kind}", "description": description, "kwargs": options, "severity": "warning"}


def _is_quantity(name: str, values: pa.Array) -> bool:
    """Neither a code nor a counter, which would outgrow any range."""
    numbers = _numbers(values)
    if numbers is None or WatchedColumn.of(name, values, is_resource=False).kind != "number":
        return False
    steps = np.diff(numbers)
    return len(steps) < 10 or not ((steps > 0).all() or (steps < 0).all())


def _numbers(values: pa.Array) -> Floats | None:
    try:
        numbers = pc.utf8_trim_whitespace(filled(values)).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.filter(pc.is_finite(numbers)))


def _widened(least: float, most: float) -> tuple[float, float]:
    """By half the range, outwards to two digits, and never across zero."""
    margin = (most - least) / 2 or abs(most) / 2 or 1
    digits = 1 - math.floor(math.log10(margin))
    low = round(math.floor((least - margin) * 10**digits) / 10**digits, digits)
    high = round(math.ceil((most + margin) * 10**digits) / 10**digits, digits)
    return max(low, 0) if least >= 0 else low, min(high, 0) if most < 0 else high

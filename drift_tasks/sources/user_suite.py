"""A user's own Great Expectations suite, run on the source's rows."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.sources.columns import Columns, kept
from drift_tasks.sources.expectations import condition_of, is_row_wise, parse_suite, validate
from drift_tasks.sources.preview import first_sample
from drift_tasks.sources.profile import N_EXAMPLES, CheckResult
from drift_tasks.sources.rows import Reader, Rows
from drift_tasks.sources.vectors import as_text, blanks_as_null, decoded

_COLUMN_OPTIONS = ("column", "column_A", "column_B", "column_list")
_VALUE_OPTIONS = ("min_value", "max_value", "value_set")
_ROLES = ("$case", "$activity")


def run_suite(path: str, readers: Sequence[Reader], columns: Columns) -> list[CheckResult]:
    """Expectations about single rows run batch by batch. The others need their columns whole, in memory."""
    suite, first_names = _load(path), list(first_sample(readers)[1].columns)
    tallies, names = _tally(suite, readers, columns, first_names)
    if names != first_names and any(tally.error for tally in tallies):
        # A condition may read a column that only later rows have, which is known by now.
        tallies, _ = _tally(suite, readers, columns, names)
    return [tally.verdict(path) for tally in tallies]


def _tally(
    suite: Sequence[Any], readers: Sequence[Reader], columns: Columns, known: list[str]
) -> tuple[list[_Tally], list[str]]:
    """Also returns the `known` columns, with those that turned up later."""
    tallies = [_Tally(expectation) for expectation in suite]
    whole = [tally for tally in tallies if not is_row_wise(tally.expectation)]
    named = [name for expectation in suite for name in _names(expectation)]
    held, names = [], list(known)
    for batch in (batch for reader in readers for batch in reader.read(partial(_select, suite, columns))):
        rows = kept(batch, columns.keep)
        # In JSON and XES, a batch lacks the columns for which none of its rows has a value.
        names += [name for name in _needed(suite, list(rows.columns)) if name not in names]
        frame = _frame(rows, columns)
        frame = frame.assign(**{name: None for name in _needed(suite, names + named) if name not in frame})
        for tally in tallies:
            if tally not in whole:
                tally.add(frame, rows)
        held.append(frame[_needed([tally.expectation for tally in whole], list(frame))])
    # Only now is it known which columns no batch had. Their expectations must fail for that reason.
    lacking = [tally for tally in tallies if set(_names(tally.expectation)).difference(names, _ROLES)]
    if held and (whole or lacking):
        frame = pd.concat(held, ignore_index=True)
        for tally in dict.fromkeys(whole + lacking):
            roles = [name for name in _names(tally.expectation) if name in _ROLES]
            # Expectations about the table see the name of every column.
            tally.add(frame.reindex(columns=names + roles), None)
    return tallies, names


@dataclass(eq=False)
class _Tally:
    expectation: Any
    n_judged: int = 0
    n_unexpected: int = 0
    success: bool = True
    examples: list[str] = field(default_factory=list)
    error: str | None = None

    def add(self, frame: pd.DataFrame, rows: Rows | None) -> None:
        """Judge a batch or, without `rows`, the whole source."""
        if self.error or (rows is not None and not len(rows)):
            return
        (outcome,) = validate(_with_numbers(frame, self.expectation), [self.expectation])
        if not outcome.success and not outcome.result and (causes := _errors(outcome.exception_info)):
            self.error = f"cannot run: {causes[0]}"
            return
        result = outcome.result
        self.n_judged += result.get("element_count", 0) - (result.get("missing_count") or 0)
        self.n_unexpected += result.get("unexpected_count", 0)
        mostly = getattr(self.expectation, "mostly", 1)
        self.success = (
            outcome.success if rows is None else self.n_judged - self.n_unexpected >= mostly * self.n_judged
        )
        if rows is not None:
            examples = [rows.place(index) for index in result.get("partial_unexpected_index_list") or []]
        elif "observed_value" in result:
            examples = [] if self.success else [f"observed {str(result['observed_value'])[:200]}"]
        else:
            examples = []
        self.examples = [*self.examples, *examples][:N_EXAMPLES]

    @property
    def description(self) -> str:
        expectation = self.expectation
        return str(
            expectation.description or f"{expectation.expectation_type}({', '.join(_names(expectation))})"
        )

    @property
    def is_critical(self) -> bool:
        return bool(self.expectation.severity.value == "critical")

    def verdict(self, path: str) -> CheckResult:
        if self.error and self.is_critical:
            raise InputError(
                f"In the suite {path}, {self.description} {self.error} Mend the suite or the log."
            )
        if self.error:
            return CheckResult(self.description, False, None, [f"It {self.error}"], self.is_critical)
        count = self.n_unexpected if self.n_judged else None
        return CheckResult(self.description, bool(self.success), count, self.examples, self.is_critical)


def _load(path: str) -> list[Any]:
    location = Location.of(path)
    try:
        return parse_suite(json.loads(location.read_bytes()))
    except Exception as error:  # Great Expectations raises errors of many unrelated classes.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"Cannot use {location} as a suite: {cause}. Give the JSON of a Great Expectations suite, "
            "as `suite.to_json_dict()` returns it."
        ) from None


def _select(suite: Sequence[Any], columns: Columns, names: Sequence[str]) -> dict[str, bool]:
    own = list(columns.spellings(names, "the source").values())
    return dict.fromkeys([*_needed(suite, names), *own], False)


def _needed(suite: Sequence[Any], names: Sequence[str]) -> list[str]:
    return [name for name in names if any(name in _names(e) or name in condition_of(e) for e in suite)]


def _roles(columns: Columns, names: Sequence[str]) -> dict[str, str]:
    own = columns.spellings(names, "the source")
    wanted = columns.keys[0], (*columns.activity, columns.message)[0]
    return {role: own[name] for role, name in zip(_ROLES, wanted, strict=True) if name in own}


def _names(expectation: Any) -> list[str]:
    given = (getattr(expectation, option, None) or [] for option in _COLUMN_OPTIONS)
    return [name for names in given for name in ([names] if isinstance(names, str) else names)]


def _frame(rows: Rows, columns: Columns) -> pd.DataFrame:
    arrays = {name: decoded(values) for name, values in rows.columns.items()}
    arrays |= {role: as_text(arrays[name]) for role, name in _roles(columns, list(arrays)).items()}
    texts = {
        name: blanks_as_null(values) for name, values in arrays.items() if pa.types.is_string(values.type)
    }
    return pa.table(arrays | texts).to_pandas()


def _with_numbers(frame: pd.DataFrame, expectation: Any) -> pd.DataFrame:
    """Text formats have no types, so a column that is compared with numbers is read as numbers."""
    given = [getattr(expectation, option, None) for option in _VALUE_OPTIONS]
    values = [value for option in given for value in (option if isinstance(option, list) else [option])]
    counts_text = any(word in expectation.expectation_type for word in ("length", "unique", "null"))
    has_numbers = not counts_text and any(type(value) in (int, float) for value in values)
    texts = [name for name in frame if pd.api.types.infer_dtype(frame[name], skipna=True) == "string"]
    judged = [name for name in texts if has_numbers and name in _names(expectation)]
    selecting = [name for name in texts if _meets_number(name, condition_of(expectation))]
    # Infinity is outside every set and below no maximum, and its negative is above no minimum.
    outside = float("inf") * (-1 if getattr(expectation, "max_value", None) is None else 1)
    numbers = {
        name: pd.to_numeric(frame[name].str.lower().replace({"true": "1", "false": "0"}), errors="coerce")
        for name in (*judged, *selecting)
    }
    for name in judged:
        numbers[name] = numbers[name].mask(numbers[name].isna() & frame[name].notna(), outside)
    return frame.assign(**numbers)


def _meets_number(name: str, condition: str) -> bool:
    """Whether a row condition compares this column with a number."""
    column = rf"(?<![\w'\"])`?{re.escape(name)}`?(?!\w)"
    relation = r"\s*([<>=!]=?|(not )?in|\.isin|\.between)[\s(\[]*"
    return bool(re.search(rf"{column}{relation}([-.\d]|True|False)|\b\d+{relation}{column}", condition))


def _errors(info: Any) -> list[str]:
    entries = [info] if "exception_message" in info else info.values()
    return [entry["exception_message"] for entry in entries if entry["raised_exception"]]

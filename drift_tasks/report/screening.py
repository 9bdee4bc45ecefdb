"""The violations of a screening, summed up by rule and by case. There may be millions of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Bools, Codes, Ints, factorize, to_arrow, to_numpy
from drift_tasks.measures.formats import count
from drift_tasks.report.chart import ALERT, Figure, chart_layout
from drift_tasks.report.overview import Finding, Verdict, caveats, silence_note
from drift_tasks.report.results import Results, Row

_N_BARS = 60
_RULES_PER_CASE = 2


class BrokenRule(NamedTuple):
    example: Row
    n_cases: int
    n_new: int


class Offender(NamedTuple):
    first: list[Row]
    """Its first few violations."""
    n_rules: int
    is_new: bool


class Violations:
    def __init__(self, table: pa.Table) -> None:
        """Take the `violations` table, or the rows of a check that was not stored, of which none is new."""
        self.table = table
        self._positions: Ints = to_numpy(table["position"])
        self._streams = _codes(table["stream"])
        self._new: Bools = np.zeros(len(table), np.bool_)
        if "is_new" in table.column_names and not table["is_new"].null_count:
            self._new = to_numpy(table["is_new"].cast(pa.int8())) > 0
        self._cases = factorize(self._streams.astype(np.int64) << 40 | self._positions)[1]
        self._rules = _codes(table["rule"])
        self._new_cases: Bools = np.bincount(self._cases, self._new) > 0
        self.n_cases = len(self._new_cases)
        self.n_new_cases = int(self._new_cases.sum())
        self.n_rules = int(self._rules.max(initial=-1)) + 1

    def rules(self, limit: int) -> list[BrokenRule]:
        """Those with the most new violations first, then those broken most."""
        n_cases, n_new = np.bincount(self._rules), np.bincount(self._rules, self._new).astype(np.int64)
        top = np.lexsort((-n_cases, -n_new))[:limit]
        examples = self._rows(_firsts(self._rules)[top])
        return list(map(BrokenRule, examples, n_cases[top].tolist(), n_new[top].tolist()))

    def offenders(self, limit: int) -> list[Offender]:
        """The new first, and of those the ones that broke the most rules."""
        n_rules = np.bincount(self._cases)
        top = np.lexsort((-self._positions[_firsts(self._cases)], -n_rules, ~self._new_cases))[:limit]
        shown = np.flatnonzero(np.isin(self._cases, top))
        # A rule that many break says the least about one case.
        shown = shown[np.lexsort((np.bincount(self._rules)[self._rules[shown]], ~self._new[shown]))]
        picks = [shown[self._cases[shown] == case][:_RULES_PER_CASE] for case in top]
        rows = iter(self._rows(np.concatenate([shown[:0], *picks])))
        return [
            Offender([next(rows) for _ in own], int(n_rules[case]), bool(self._new_cases[case]))
            for case, own in zip(top, picks, strict=True)
        ]

    def cases_per_stream(self) -> dict[str, int]:
        names = [row["stream"] for row in self._rows(_firsts(self._streams))]
        return dict(zip(names, np.bincount(self._streams[_firsts(self._cases)]).tolist(), strict=True))

    def figure(self) -> Figure | None:
        """How many cases broke a rule, over time or else by position."""
        if not self.n_cases:
            return None
        firsts = _firsts(self._cases)
        times = self.table["event_time"].take(to_arrow(firsts)).drop_null()
        by_time = len(times) > 0
        places = to_numpy(times.cast(pa.int64())) // 1000 if by_time else self._positions[firsts]
        step = max(-(-int(np.ptp(places) + 1) // _N_BARS), 60_000 if by_time else 1)
        heights = np.bincount((places - places.min()) // step)
        bars = {
            "type": "bar",
            "x": (places.min() + step // 2 + step * np.arange(len(heights))).tolist(),
            "y": heights.tolist(),
            "width": 0.85 * step,
            "marker": {"color": ALERT},
            "hovertemplate": "Around %{x}<br>Cases: %{y:,}<extra></extra>",
        }
        layout = chart_layout(by_time=by_time, height=190)
        layout["xaxis"]["range"] = [int(places.min()) - step, int(places.min()) + step * (_N_BARS + 1)]
        layout["yaxis"] |= {"tickformat": ",d", "dtick": 1 if heights.max() < 5 else None}
        return {"data": [bars], "layout": layout}

    def _rows(self, indices: Ints) -> list[Row]:
        rows: list[Row] = self.table.take(to_arrow(indices)).to_pylist()
        return rows


def _codes(column: pa.ChunkedArray) -> Codes:
    chunks = column.dictionary_encode().chunks
    return to_numpy(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()))


def _firsts(codes: Codes) -> Ints:
    """Where each code first occurs, for codes that are numbered by first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def screening_verdict(results: Results, violations: Violations, silences: Sequence[Finding]) -> Verdict:
    n_cases, n_new = results.run["n_cases"], violations.n_new_cases
    silent = silence_note(results, len(silences))
    notes = caveats(results)
    if n_known := violations.n_cases - n_new:
        notes.insert(0, f"Known from earlier runs: {count(n_known, 'case')} that broke a rule")
    if n_new:
        headline = f"{n_new:,} of {count(n_cases, 'case')} {'newly ' * bool(n_known)}broke a rule"
        return Verdict("alert", headline, [*silent, *notes])
    if any(silence.is_new for silence in silences):
        return Verdict("alert", silent[0], notes)
    if n_known or silent:
        return Verdict("notice", "No new violation", [*silent, *notes])
    if n_cases:
        return Verdict("calm", "No case broke a rule", notes)
    return Verdict("unknown", "No cases to check", notes)

"""The violations of a screening, summed up by rule and by case. There may be millions of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints, factorize, to_arrow, to_numpy
from drift_tasks.measures.formats import count
from drift_tasks.report.chart import ALERT, Figure, chart_layout
from drift_tasks.report.finding import Finding
from drift_tasks.report.listing import Listing
from drift_tasks.report.overview import Verdict, caveats, silence_note
from drift_tasks.report.results import Results
from drift_tasks.report.screening_words import blame, general_statement, statement
from drift_tasks.store.violations import NOVELTY, UNNAMED_NOVELTY
from drift_tasks.tables import Row

_N_BARS = 60
_RULES_PER_CASE = 100
_LISTED = 10
_UPHEAVALS = 3


class BrokenRule(NamedTuple):
    example: Row
    n_cases: int
    n_new: int

    @property
    def statement(self) -> str:
        return general_statement(self.example)


class Offender(NamedTuple):
    rows: list[Row]
    """Its violations, each with its `statement`, its `blame` and the case's `score`."""
    n_rules: int
    is_new: bool


class Violations:
    def __init__(self, table: pa.Table, scores: pa.Table | None = None) -> None:
        """Take the `violations` table, or the rows of a check that was not stored, of which none is new."""
        self.table = table = _with_unknown_named(table)
        self._scores = scores
        self.is_scored = bool(scores)
        self.noun = "reason" if self.is_scored else "rule"
        self._positions: Ints = to_numpy(table["position"])
        self._streams = _codes(table["stream"])
        self._new: Bools = np.zeros(len(table), np.bool_)
        if "is_new" in table.column_names and not table["is_new"].null_count:
            self._new = to_numpy(table["is_new"].cast(pa.int8())) > 0
        self._cases = factorize(self._streams.astype(np.int64) << 40 | self._positions)[1]
        self._rules = _codes(table["rule"])
        if NOVELTY in table["rule"].unique().to_pylist():  # Each unknown activity counts by itself.
            is_novelty = to_numpy(pc.equal(table["rule"], NOVELTY).cast(pa.int8())) > 0
            self._rules = factorize(np.where(is_novelty, ~_codes(table["description"]), self._rules))[1]
        self._new_cases: Bools = np.bincount(self._cases, self._new) > 0
        self.n_cases = len(self._new_cases)
        self.n_new_cases = int(self._new_cases.sum())
        self.n_rules = int(self._rules.max(initial=-1)) + 1

    def rules(self, limit: int) -> list[BrokenRule]:
        """Those with the most new violations first, then those broken most."""
        n_cases, n_new = np.bincount(self._rules), np.bincount(self._rules, self._new).astype(np.int64)
        top = np.lexsort((-n_cases, -n_new))[:limit]
        examples = self._rows(_firsts(self._rules)[top])
        return list(map(BrokenRule, examples, n_cases[top].tolist(), n_new[top].tolist(), strict=True))

    def offenders(self, limit: int, most_rules: int = _RULES_PER_CASE) -> list[Offender]:
        """The new first, and of those the ones with the highest score or the most broken rules."""
        n_rules, firsts = np.bincount(self._cases), _firsts(self._cases)
        scores = self._scores_of(firsts) if self.is_scored else n_rules
        top = np.lexsort((-self._positions[firsts], -scores, ~self._new_cases))[:limit]
        shown = np.flatnonzero(np.isin(self._cases, top))
        # A baseline gives its best reason first. A rule that many break says the least about one case.
        commonness = np.bincount(self._rules)[self._rules[shown]] * (not self.is_scored)
        shown = shown[np.lexsort((commonness, ~self._new[shown]))]
        picks = [shown[self._cases[shown] == case][:most_rules] for case in top]
        rows = iter(self._rows(np.concatenate([shown[:0], *picks])))
        return [
            Offender(
                [_worded(next(rows), float(scores[case])) for _ in own],
                int(n_rules[case]),
                bool(self._new_cases[case]),
            )
            for case, own in zip(top, picks, strict=True)
        ]

    def listings(self, labels: Mapping[str, str], *, masked: bool) -> list[Listing]:
        """For a terminal or a notebook: the commonest faults, and the worst cases."""
        rules = ((f"{rule.n_cases:,}", rule.example["rule"], rule.statement) for rule in self.rules(_LISTED))
        cases = (
            (
                labels.get(rows[0]["stream"], ""),
                "" if masked else rows[0]["case_id"],
                f"{rows[0]['position']:,}",
                f"{rows[0]['score']:.1f}" if self.is_scored else f"{n_rules:,}",
                " ".join(row["statement"] for row in rows),
            )
            for rows, n_rules, _ in self.offenders(_LISTED, 2)
        )
        measure = "Score" if self.is_scored else "Rules"
        listings = [
            Listing.of(("Cases", self.noun.capitalize(), "In words"), rules, self.n_rules),
            Listing.of(("Stream", "Case", "Position", measure, "Why"), cases, self.n_cases),
        ]
        return listings[::-1] if self.is_scored else listings

    def verb(self, n_cases: int, newly: bool = False) -> str:
        when = "newly " * newly
        return (
            f"{'was' if n_cases == 1 else 'were'} {when}flagged" if self.is_scored else f"{when}broke a rule"
        )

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

    def _scores_of(self, rows: Ints) -> Floats:
        assert self._scores is not None
        ours, theirs = (
            pc.binary_join_element_wise(t["position"].cast(pa.string()), t["stream"].cast(pa.string()), " ")
            for t in (self.table.select(["stream", "position"]).take(to_arrow(rows)), self._scores)
        )
        return to_numpy(pc.fill_null(self._scores["score"].take(pc.index_in(ours, theirs)), 0.0))

    def _rows(self, indices: Ints) -> list[Row]:
        rows: list[Row] = self.table.take(to_arrow(indices)).to_pylist()
        return rows


def _worded(row: Row, score: float) -> Row:
    return row | {"statement": statement(row), "blame": blame(row), "score": score}


def _with_unknown_named(table: pa.Table) -> pa.Table:
    """Format 1 did not name the unknown activity in its sentence."""
    is_unnamed = pc.equal(table["description"], UNNAMED_NOVELTY)
    if not pc.any(is_unnamed).as_py():
        return table
    named = pc.binary_join_element_wise("“", table["event_activity"], "” is not a known activity.", "")
    descriptions = pc.if_else(is_unnamed, named, table["description"])
    return table.drop_columns("description").append_column("description", descriptions)


def _codes(column: pa.ChunkedArray) -> Codes:
    chunks = column.dictionary_encode().chunks
    return to_numpy(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()))


def _firsts(codes: Codes) -> Ints:
    """Where each code first occurs, for codes that are numbered by first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def screening_verdict(results: Results, violations: Violations, findings: Sequence[Finding]) -> Verdict:
    streams, n_new = results.streams.values(), violations.n_new_cases
    n_judged = sum(row["n_cases"] if row["n_judged"] is None else row["n_judged"] for row in streams)
    new = Counter(finding.kind for finding in findings if finding.is_new)
    silent = silence_note(results, sum(finding.kind == "silence" for finding in findings))
    others = [
        count(new[kind], noun)
        for kind, noun in (("shift", "new burst"), ("fault", "new feed fault"))
        if new[kind]
    ]
    notes = caveats(results)
    if n_known := violations.n_cases - n_new:
        notes.insert(0, f"Known from earlier runs: {count(n_known, 'case')} that {violations.verb(n_known)}")
    if n_new:
        cases = count(max(n_judged, violations.n_cases), "case")
        headline = f"{n_new:,} of {cases} {violations.verb(n_new, newly=n_known > 0)}"
        if changed := [row for row in streams if row["upheaval"]]:
            causes = [_upheaval(results, row) for row in changed[:_UPHEAVALS]]
            return Verdict("alert", "The system changed", [*causes, *others, *silent, *notes])
        return Verdict("alert", headline, [*others, *silent, *notes])
    if others or new["silence"]:
        headline, *rest = [*others, *silent]
        return Verdict("alert", headline, [*rest, *notes])
    if n_known or silent or findings:
        return Verdict("notice", "No new violation", [*silent, *notes])
    if n_judged:
        return Verdict("calm", "No case broke a rule", notes)
    return Verdict("unknown", "No cases to check", notes)


def _upheaval(results: Results, stream: Row) -> str:
    where = f"In {results.label(stream['stream'])}: " * results.is_split
    return where + str(stream["upheaval"]).partition(": ")[2].removesuffix(".")

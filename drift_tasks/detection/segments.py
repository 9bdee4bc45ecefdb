"""The attribute values to which a change is confined."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Floats, Ints
from drift_tasks.log.attributes import BLANK
from drift_tasks.log.eventlog import EventLog
from drift_tasks.measures.formats import rounded
from drift_tasks.statistics.comparison import compare
from drift_tasks.statistics.counts import Sums

_VALUES_A_COLUMN, _MOST_VALUES = 16, 96
_FEWEST_CASES = 20
_MOST_TRIALS = 60_000
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_EXPLAINED = 1 / 3
"""A change that shrinks to this part of itself within a column's values comes from their mix."""


class Value(NamedTuple):
    column: str
    value: str | tuple[float, float]
    """A text, or the ends of a range of numbers."""


@dataclass(frozen=True, eq=False)
class Segment:
    values: tuple[Value, ...] = ()
    """None at all for a change that is everywhere."""
    cases: Bools | None = None
    mix_of: str | None = None
    """The column whose mix accounts for the change."""

    def to_json(self) -> str:
        if len(self.values) > 1 and self.values[0].column == self.values[1].column:
            return json.dumps(
                {self.values[0].column: sorted(v.value for v in self.values)}, ensure_ascii=False
            )
        return json.dumps(dict(self.values), ensure_ascii=False)

    def qualify(self, sentence: str, lead: str = "Where") -> str:
        if self.mix_of:
            return f"{sentence} This comes from another mix of {self.mix_of}, not from a change within it."
        if not self.values:
            return sentence
        first, *others = self.values
        clause = f"{first.column} is {_spelled(first.value)}"
        for column, value in others:
            clause += (
                f" or {_spelled(value)}" if column == first.column else f" and {column} is {_spelled(value)}"
            )
        return f"{lead} {clause}, {sentence[0].lower()}{sentence[1:]}"


class Outcomes(NamedTuple):
    """Per trial of one measure."""

    case: Ints
    is_after: Bools
    is_hit: Bools
    dispersion: float = 1.0
    exposures: tuple[float, float] | None = None
    """For a count rather than a share: how long each side was watched."""


@dataclass(frozen=True, eq=False)
class Segments:
    """The values that cases come with. What is filled in later, or says who worked on them, is no cause."""

    values: list[Value]
    members: Bools
    """Values by cases."""

    @classmethod
    def of(cls, log: EventLog) -> Segments | None:
        """None if no attributes were read."""
        if not log.attributes:
            return None
        found: list[tuple[Value, Bools]] = []
        for column, attribute in log.attributes.items():
            rows = attribute.values
            firsts = rows.values.take(rows.offsets[:-1], mode="clip")
            is_filled = (~np.isnan(firsts) if attribute.names is None else firsts != BLANK) & (
                rows.lengths > 0
            )
            if attribute.is_resource or 2 * is_filled.sum() < len(log):
                continue
            if attribute.names is None:
                found += [(Value(column, ends), cases) for ends, cases in _ranges(firsts, is_filled)]
            else:
                sizes = np.bincount(firsts[firsts >= 0], minlength=len(attribute.names))
                for code in np.argsort(-sizes, kind="stable")[:_VALUES_A_COLUMN].tolist():
                    found.append((Value(column, attribute.names[code]), firsts == code))
        found = [pair for pair in found if _FEWEST_CASES <= pair[1].sum() <= len(log) - _FEWEST_CASES]
        found = sorted(found, key=lambda pair: -pair[1].sum())[:_MOST_VALUES]
        return cls([value for value, _ in found], np.array([c for _, c in found], bool).reshape(-1, len(log)))

    def searched(self) -> list[Segment]:
        """Those within which changes are sought that the total may hide."""
        texts = [index for index, (_, value) in enumerate(self.values) if isinstance(value, str)]
        return [Segment((self.values[i],), self.members[i]) for i in texts[: tuning.MOST_SEARCHED]]

    def carrying(self, outcomes: Outcomes, but: str | None = None) -> Segment:
        """The one or two values that gain most, less a price for each. All cases win if none beats them."""
        rows = np.flatnonzero([column != but for column, _ in self.values])
        if not len(rows):
            return Segment()
        stride = len(outcomes.case) // _MOST_TRIALS + 1
        case, is_after, is_hit = (values[::stride] for values in outcomes[:3])
        members = np.vstack([self.members[rows][:, case], np.ones(len(case), np.bool_)])
        parts = (
            members[:, side & wanted].astype(np.float32)
            for side in (~is_after, is_after)
            for wanted in (is_hit, True)
        )
        # The last row is all cases, so that its pairs are the single values.
        sums = np.array([part @ part.T for part in parts], float)
        columns = np.array([*(self.values[row].column for row in rows), ""])
        is_text = np.array([*(isinstance(self.values[row].value, str) for row in rows), False])
        is_either = (columns[:, None] == columns) & is_text & ~np.eye(len(columns), dtype=bool)
        singles = sums[:, -1]
        if outcomes.exposures is None and (column := _mixed_column(singles, columns, is_text)):
            return Segment(mix_of=column)
        sums += is_either * (singles[:, :, None] + singles[:, None, :])
        is_value = np.arange(len(columns)) < len(rows)
        gains = _gains(sums, outcomes) - tuning.SEGMENT_PRICE * (1.0 * is_value[:, None] + is_value)
        chosen = [i for i in np.unravel_index(gains.argmax(), gains.shape) if is_value[i]]
        if not chosen:
            return Segment()
        join = np.any if is_either[chosen[0], chosen[-1]] else np.all
        values = [self.values[rows[i]] for i in chosen]
        if len(values) > 1 and values[0].column == values[1].column and join is np.all:
            lows, highs = zip(*(value for _, value in values), strict=True)
            values = [Value(values[0].column, (max(lows), min(highs)))]
        return Segment(tuple(values), join(self.members[rows[chosen]], axis=0))


def _gains(sums: Floats, outcomes: Outcomes) -> Floats:
    """The evidence for a change in each set of cases alone, on a scale that all sets share."""
    k, m, j, n = sums
    if outcomes.exposures:
        before, after = (np.full((1, k.size), exposure) for exposure in outcomes.exposures)
        found = compare(Sums(k.reshape(1, -1), before), Sums(j.reshape(1, -1), after))
        gains: Floats = (found.evidence * (found.rose == found.rose[-1])).reshape(k.shape)
        return gains / outcomes.dispersion
    p, q = k / np.maximum(m, 1), j / np.maximum(n, 1)
    squares = (p - q) ** 2 * m * n / np.maximum(m + n, 1)
    variances = (p * (1 - p) * n + q * (1 - q) * m + 1) / (m + n + 4)
    variance = max(variances.flat[squares.argmax()], variances[-1, -1])
    return np.asarray(squares / (2 * variance * outcomes.dispersion))


def _mixed_column(singles: Floats, columns: np.ndarray, is_text: Bools) -> str | None:
    """`singles` holds hits and trials, before and after, for each value and last for all cases."""
    total = singles[:, -1:]
    plain = compare(Sums(total[:1], total[1:2]), Sums(total[2:3], total[3:]))
    for column in dict.fromkeys(columns[is_text].tolist()):
        strata = singles[:, columns == column]
        k, m, j, n = np.hstack([strata, total - strata.sum(axis=1, keepdims=True)])[:, :, None].copy()
        within = compare(Sums(k, m), Sums(j, n))
        apart = compare(Sums(k.T.copy(), m.T.copy()), Sums(j.T.copy(), n.T.copy())).evidence.max()
        is_gone = within.size[0] < _EXPLAINED * plain.size[0] and apart < _EXPLAINED * plain.evidence[0]
        if is_gone and (m * n).any() and plain.evidence[0] > 2 * tuning.SETTLED_QUESTION:
            return str(column)
    return None


def _ranges(numbers: Floats, is_filled: Bools) -> list[tuple[tuple[float, float], Bools]]:
    low, high = float(numbers[is_filled].min()), float(numbers[is_filled].max())
    cuts = sorted({float(f"{cut:.2g}") for cut in np.quantile(numbers[is_filled], _QUANTILES)})
    ends = [pair for cut in cuts for pair in ((low, cut), (cut, high))]
    return [((a, b), (numbers >= a) & (numbers <= b)) for a, b in ends]


def _spelled(value: str | tuple[float, float]) -> str:
    return (
        f"“{value}”"
        if isinstance(value, str)
        else "from “{}” to “{}”".format(*(rounded(v, 6) for v in value))
    )

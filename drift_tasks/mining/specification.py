"""A sequence of rules, held as columns since thousands of activities give millions of rules."""

import html
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.errors import InputError
from drift_tasks.location import Place
from drift_tasks.log.arrays import Bools, Codes, offsets_of, text_array, to_arrow, with_nulls
from drift_tasks.log.eventlog import Span
from drift_tasks.mining.norms import Amendments, Norm
from drift_tasks.mining.rules import TEMPLATE_CODES, TEMPLATE_NAMES, TEMPLATES, Rule, without_count
from drift_tasks.tables import WHOLE_LOG

METRICS = ("support", "restrictive_support", "confidence")
ROW = np.dtype(
    [("template", np.int32), ("a", np.int32), ("b", np.int32), ("n", np.int32)]
    + [(metric, np.float64) for metric in METRICS]
)
"""`a` and `b` index the names, and the `n` of `OnlyKnown` the vocabularies. Unused fields are 0, or NaN."""
type Rows = NDArray[np.void]
ONLY_KNOWN = TEMPLATE_CODES["OnlyKnown"]

_TAKES = {name: np.array([name in t.arguments for t in TEMPLATES.values()]) for name in ("a", "b", "n")}
_SHOWN = 50
_UNUSUAL = re.compile(r"Unusual(Excess|Lack|Step|Start|End|Burst)\(.*\)", re.DOTALL)
"""The reasons that a baseline gives beside its rules."""
type Names = str | Iterable[str]


@dataclass(frozen=True, eq=False, repr=False)
class Specification(Sequence[Rule]):
    """Rules that hold together. They name their activities, so they apply to any log.

    >>> print(Specification.of([Rule("Init", "order"), Rule("Absence", "pay", n=2)]))
    Init(order): A case starts with “order”.
    Absence(pay, 2): “pay” occurs at most once.
    """

    names: tuple[str, ...]
    rows: Rows
    vocabularies: tuple[tuple[str, ...], ...] = ()
    streams: Mapping[str, Span] = field(default_factory=dict)
    """Where each stream's rules lie, if they were learned stream by stream."""
    norms: Mapping[str, Norm] = field(default_factory=dict)
    """Of a baseline, by stream. Its cases are scored against these, and its rules only give reasons."""
    amendments: Amendments = field(default_factory=Amendments)
    templates: tuple[str, ...] = ()
    """Those into which free text was sorted, if the activities come from messages."""
    origin: str | None = None
    """The file that it was loaded from."""

    @classmethod
    def of(cls, rules: Iterable[Rule]) -> Specification:
        if isinstance(rules, Specification):
            return rules
        names: dict[str, int] = {}
        vocabularies: list[tuple[str, ...]] = []
        rows = []
        for rule in rules:
            if not isinstance(rule, Rule):
                raise InputError(f"{rule!r} is no rule. Give a specification or a sequence of Rule.")
            a = names.setdefault(rule.a, len(names))
            b = 0 if rule.b is None else names.setdefault(rule.b, len(names))
            n = rule.n or 0
            if rule.known is not None:
                n = len(vocabularies)
                vocabularies.append(rule.known)
            metrics = rule.support, rule.restrictive_support, rule.confidence
            rows.append((TEMPLATE_CODES[rule.template], a, b, n, *metrics))
        return cls(tuple(names), np.array(rows, ROW), tuple(vocabularies))

    @classmethod
    def per_stream(cls, specifications: Mapping[str, Sequence[Rule]]) -> Specification:
        """One specification that holds each stream's own."""
        if list(specifications) == [WHOLE_LOG]:
            return cls.of(specifications[WHOLE_LOG])
        parts = [cls.of(rules) for rules in specifications.values()]
        names: dict[str, int] = {}
        vocabularies: list[tuple[str, ...]] = []
        blocks = [np.empty(0, ROW)]
        for part in parts:
            rows = part.rows.copy()
            codes = np.array([names.setdefault(name, len(names)) for name in part.names], np.int32)
            rows["a"], rows["b"] = codes[rows["a"]], codes[rows["b"]]
            rows["n"][rows["template"] == ONLY_KNOWN] += len(vocabularies)
            vocabularies += part.vocabularies
            blocks.append(rows)
        ends = offsets_of(np.array([len(part) for part in parts], np.int64)).tolist()
        streams = {name: Span(ends[i], ends[i + 1]) for i, name in enumerate(specifications)}
        norms = {
            name: norm for name, part in zip(streams, parts, strict=True) for norm in part.norms.values()
        }
        return cls(tuple(names), np.concatenate(blocks), tuple(vocabularies), streams, norms)

    def for_stream(self, name: str) -> Specification:
        """The rules that apply to a stream. All that an unknown stream does is unknown."""
        if not self.streams:
            return self
        if name in self.streams:
            norms = {WHOLE_LOG: self.norms[name]} if name in self.norms else {}
            return replace(self[slice(*self.streams[name])], norms=norms, templates=self.templates)
        if name == WHOLE_LOG:
            raise InputError(
                "This specification was learned stream by stream, but the log is not split. "
                "Split it by the same column with `by`, or choose one stream's rules with for_stream(name)."
            )
        return UNKNOWN_STREAM

    def amend(
        self, *, accept: Names = (), silence: Names = (), confirm_bad: Names = (), undo: bool = False
    ) -> Specification:
        """Accept activities, silence rules and confirm case ids as bad, or with `undo`, take that back."""
        accept, silence, confirm_bad = (
            [x] if isinstance(x, str) else x for x in (accept, silence, confirm_bad)
        )
        silenced = {without_count(rule) for rule in silence}
        if silenced and not undo:
            self._require_rules(silenced)
        changed = self.amendments.changed(undo, accepted=accept, silenced=silenced, confirmed_bad=confirm_bad)
        return replace(self, amendments=changed)

    def _require_rules(self, names: set[str]) -> None:
        own = {without_count(str(rule)) for rule in self}
        for name in sorted(names - own):
            if not (self.norms and _UNUSUAL.fullmatch(name)):
                raise InputError(
                    f"There is no rule {name!r}. Give it as the column `rule` of `violations` does."
                )

    @property
    def expected_false_alarms(self) -> float | None:
        """Of a baseline: the share of normal cases that it will flag while the system stays the same."""
        norms = self.norms.values()
        n_cases = sum(norm.n_cases for norm in norms)
        return sum(norm.expected_false_alarms * norm.n_cases for norm in norms) / n_cases if norms else None

    @property
    def set_aside(self) -> list[str]:
        """Of a baseline: the ids of the cases of its own period that it does not take for normal."""
        return [case_id for norm in self.norms.values() for case_id in norm.set_aside]

    def digest(self) -> str:
        """Equal for equal rules."""
        rules = self.rows[["template", "a", "b", "n"]].tolist()
        return sha256(repr((self.names, rules, self.vocabularies, self.streams)).encode()).hexdigest()[:16]

    @classmethod
    def load(cls, place: Place, *, skip_conditions: bool = False) -> Specification:
        """Read a `.json` or `.decl` file. `skip_conditions` leaves out constraints on data or time."""
        from drift_tasks.mining.exchange import load

        return load(place, skip_conditions)

    def save(self, place: Place) -> None:
        """Write a `.json` file, which loses nothing, or a `.decl` file for other Declare tools."""
        from drift_tasks.mining.exchange import save

        save(self, place)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Rule: ...

    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> Specification: ...

    def __getitem__(self, index: int | slice | NDArray[Any]) -> Rule | Specification:
        if isinstance(index, slice | np.ndarray):
            return replace(self, rows=self.rows[index], streams={}, norms={})
        return self._rule(*self.rows[index].item())

    def __iter__(self) -> Iterator[Rule]:
        return (self._rule(*row.item()) for row in self.rows)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Specification | list | tuple):
            return NotImplemented
        streams, norms = (other.streams, other.norms) if isinstance(other, Specification) else ({}, {})
        return self.streams == streams and self.norms == norms and list(self) == list(other)

    def __repr__(self) -> str:
        streams = f", {len(self.streams):,} streams" if self.streams else ""
        return f"Specification({len(self):,} rules{streams})"

    def __str__(self) -> str:
        return "\n".join(f"{rule}: {rule.sentence}" for rule in self)

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><td>{html.escape(str(rule))}</td><td>{html.escape(rule.sentence)}</td>"
            f"<td>{'' if rule.support is None else format(rule.support, '.1%')}</td></tr>"
            for rule in self[:_SHOWN]
        )
        caption = repr(self) + (f", the first {_SHOWN}" if len(self) > _SHOWN else "")
        head = "<tr><th>rule</th><th>meaning</th><th>support</th></tr>"
        return f"<table><caption>{caption}</caption>{head}{rows}</table>"

    def takes(self, argument: str) -> Bools:
        """Which rules have the argument `a`, `b` or `n`."""
        return _TAKES[argument].take(self.rows["template"])

    def to_arrow(self) -> pa.Table:
        """The columns of the `rules` table, after `stream` if there are several."""
        rows, names = self.rows, text_array(self.names)
        columns = {
            "template": text_array(TEMPLATE_NAMES).take(to_arrow(rows["template"])),
            "a": names.take(with_nulls(rows["a"], self.takes("a"))),
            "b": names.take(with_nulls(rows["b"], self.takes("b"))),
            "n": with_nulls(rows["n"].astype(np.int64), self.takes("n")),
        } | {metric: with_nulls(rows[metric], ~np.isnan(rows[metric])) for metric in METRICS}
        if self.streams:
            codes = np.repeat(np.arange(len(self.streams)), [span.size for span in self.streams.values()])
            columns = {"stream": text_array(list(self.streams)).take(to_arrow(codes))} | columns
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def _rule(self, code: int, a: int, b: int, n: int, *metrics: float) -> Rule:
        template = TEMPLATE_NAMES[code]
        arguments = TEMPLATES[template].arguments
        support, restrictive_support, confidence = (None if math.isnan(x) else x for x in metrics)
        return Rule(
            template,
            self.names[a] if "a" in arguments else "",
            self.names[b] if "b" in arguments else None,
            n if "n" in arguments else None,
            support,
            restrictive_support,
            confidence,
            self.vocabularies[n] if "known" in arguments else None,
        )


UNKNOWN_STREAM = Specification.of([Rule("OnlyKnown", "", known=())])


def codes_among(names: Sequence[str], activities: Sequence[str]) -> Codes:
    """Each name's code among a log's activities, or one past the last if the log lacks it."""
    code_of = {name: code for code, name in enumerate(activities)}
    return np.array([code_of.get(name, len(activities)) for name in names], np.int32)

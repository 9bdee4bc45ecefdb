"""What a specification finds in a log: its broken rules, or the cases that a baseline flags, with reasons."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.log.arrays import Bools, Floats, Ints, offsets_of, text_array, to_arrow
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining.specification import UNKNOWN_STREAM, Specification
from drift_tasks.screening.checking import (
    AT_ONCE,
    Breaches,
    Charge,
    find_breaches,
    is_silenced,
    violations_table,
)
from drift_tasks.screening.overdue import Patience, unfinished
from drift_tasks.screening.reasons import find_reasons, ranks_within
from drift_tasks.screening.scorer import Scorer, kinds_of

_MOST_REASONS = 5
_NO_RULES = Charge("OnlyKnown", "The specification has no rules for this stream.")


class Screened(NamedTuple):
    log: EventLog
    positions: Ints
    breaches: Breaches
    charges: list[Charge]
    scores: Floats | None = None
    """Per case, if the specification is a baseline."""

    def of_cases(self, wanted: Bools) -> Screened:
        """Without what was found in the others."""
        return self._replace(breaches=self.breaches.take(wanted[self.breaches.case]))

    @property
    def n_found(self) -> Ints:
        return np.bincount(self.breaches.case, minlength=len(self.log))

    def violations(self) -> pa.Table:
        """By position, or of a baseline by falling score."""
        breaches = self.breaches
        if self.scores is not None:
            breaches = breaches.take(np.argsort(-self.scores[breaches.case], kind="stable"))
        return violations_table(self.log, self.positions, breaches, self.charges)

    def score_table(self, cases: Ints) -> pa.Table:
        """A row for each of these cases, which include all that are flagged."""
        n_found, scores = self.n_found[cases], self.scores
        shown = self.breaches.charge[ranks_within(self.breaches.case) < _MOST_REASONS]
        ends = to_arrow(offsets_of(np.minimum(n_found, _MOST_REASONS)).astype(np.int32))
        columns = {
            "position": to_arrow(self.positions[cases]),
            "case_id": self.log.case_ids.take(to_arrow(cases)).cast(pa.string()),
            "score": to_arrow(n_found.astype(float) if scores is None else scores[cases]),
            "flagged": to_arrow(n_found).cast(pa.bool_()),
            "reasons": pa.ListArray.from_arrays(ends, text_array(self._reasons).take(to_arrow(shown))),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def count_reasons(self) -> Counter[str]:
        return Counter(dict(zip(self._reasons, np.bincount(self.breaches.charge).tolist(), strict=False)))

    @property
    def _reasons(self) -> list[str]:
        return [charge.reason or charge.description for charge in self.charges]


def screen_log(log: EventLog, specification: Specification, patience: Patience | None = None) -> Screened:
    """`specification` is one stream's. If it knows nothing of the stream, each case is a finding."""
    positions = np.arange(len(log)) + log.first_position
    # The length comes first, since comparing builds an object for each rule.
    if not specification.norms and len(specification) < 2 and specification in ([], UNKNOWN_STREAM):
        events = np.where(log.variants.lengths > 0, 0, -1).astype(np.int32)[log.case_variants]
        every_case = Breaches.at_once(np.arange(len(log)), np.zeros_like(events), events)
        return Screened(log, positions, every_case, [_NO_RULES])
    accepted = specification.amendments.accepted
    rules = replace(
        specification, vocabularies=tuple(known + accepted for known in specification.vocabularies)
    )
    if rules.norms:
        return Screened(log, positions, *_flagged(log, rules, patience))
    breaches, charges = find_breaches(log, rules, patience)
    return Screened(log, positions, breaches.take(~is_silenced(charges, rules)[breaches.charge]), charges)


def _flagged(
    log: EventLog, rules: Specification, patience: Patience | None
) -> tuple[Breaches, list[Charge], Floats]:
    """The reasons of the cases that a baseline flags, and the scores of all."""
    (norm,) = rules.norms.values()
    scorer, is_open = Scorer(norm, log.activities, rules.amendments.accepted), unfinished(log, patience)
    if is_open.any():
        variants, open_kinds, kinds = kinds_of(log.case_variants, is_open)
        scores = scorer.scores(log.variants.take(variants), open_kinds)[kinds]
    else:
        scores = scorer.scores_of_finished(log)
    flagged = np.flatnonzero(scores > norm.threshold)
    variants, open_kinds, kinds = kinds_of(log.case_variants[flagged], is_open[flagged])
    by_kind, charges = find_reasons(log.variants.take(variants), open_kinds, scorer, rules)
    reasons = by_kind.spread(kinds, len(variants))
    reasons = reasons._replace(case=flagged[reasons.case])
    if patience is not None:
        closing = patience.closing_times(log)[reasons.case]
        reasons = reasons._replace(deadline=np.where(is_open[reasons.case], AT_ONCE, closing))
    # A case whose reasons are all silenced is not flagged after all.
    is_silent = np.bincount(by_kind.case, minlength=len(variants))[kinds] == 0
    scores[flagged[is_silent]] = norm.threshold
    return reasons, charges, scores

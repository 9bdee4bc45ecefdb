"""Learning a baseline from a period that is mostly normal."""

import logging
import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Ints, to_arrow
from drift_tasks.log.eventlog import Cases, EventLog, Ragged, Span, cases_holding
from drift_tasks.measures.formats import count, percent, visible
from drift_tasks.mining.norms import Amendments
from drift_tasks.mining.specification import Specification
from drift_tasks.screening.bursts import has_id_in, usual_peaks
from drift_tasks.screening.calibrating import learn_norm
from drift_tasks.screening.invariants import learn_invariants
from drift_tasks.screening.overdue import Patience, unfinished
from drift_tasks.screening.scorer import Scorer
from drift_tasks.tables import WHOLE_LOG

_MOST_CASES, _MOST_EVENTS = 200_000, 5_000_000

_logger = logging.getLogger("drift_tasks")


class _Excerpt(NamedTuple):
    traces: Ragged
    case_ids: pa.Array
    used: Ints
    """The activities of all usable cases, also of those that were not drawn."""


def learn_baseline(
    cases: Cases, false_alarms: float, patience: Patience | None = None, amendments: Amendments | None = None
) -> Specification:
    """Cases that are unfinished or confirmed as bad are left out, and so are accepted activities."""
    amendments = amendments or Amendments()
    log, used = _sample(cases, patience, amendments)
    if not log.n_events:
        raise InputError(
            "A baseline needs finished cases with events, and there are none. Give a longer period."
        )
    norm = learn_norm(log, used, false_alarms)
    scores = Scorer(norm, log.activities).scores_of_finished(log)
    is_odd = scores > norm.threshold
    worst_first = np.argsort(-scores, kind="stable")[: np.count_nonzero(is_odd)]
    peaks = usual_peaks(cases, amendments.confirmed_bad)
    norm = norm.model_copy(
        update={
            "set_aside": tuple(log.case_ids.take(to_arrow(worst_first)).to_pylist()),
            "peaks": {name: peaks[name] for name in norm.activities if peaks},
        }
    )
    rules = learn_invariants(log.take(np.flatnonzero(~is_odd)))
    undrawn = (name for name, n_cases in zip(norm.activities, norm.cases_with, strict=True) if not n_cases)
    known = tuple(sorted([*rules.vocabularies[0], *undrawn]))
    return replace(rules, vocabularies=(known,), norms={WHOLE_LOG: norm}, amendments=amendments)


def describe_baseline(baseline: Specification, n_ids: int = 10) -> str:
    n_cases, set_aside = sum(norm.n_cases for norm in baseline.norms.values()), baseline.set_aside
    text = (
        f"Learned from {count(n_cases, 'case')}. While the system stays the same, expect "
        f"{percent(baseline.expected_false_alarms or 0)} of normal cases to be flagged."
    )
    if set_aside:
        text += f" Set aside as unusual: {count(len(set_aside), 'case')}."
    ids = [visible(case_id, 200) for case_id in set_aside[:n_ids]]
    return "\n  ".join([text, *ids, *["…"] * (0 < n_ids < len(set_aside))])


def warn_of_small_samples(baseline: Specification) -> None:
    small = {
        name: norm for name, norm in baseline.norms.items() if (norm.n_cases + 1) * norm.false_alarms < 1
    }
    if small:
        name, norm = min(small.items(), key=lambda item: item[1].n_cases)
        where = (
            f" in {len(small):,} of {len(baseline.norms):,} streams, such as {name!r}"
            if baseline.streams
            else ""
        )
        _logger.warning(
            f"The sample is too small for false_alarms={norm.false_alarms:g}{where}: "
            f"from {norm.n_cases:,} cases, expect {norm.expected_false_alarms:.1%}. "
            f"Learn from at least {math.ceil(1 / norm.false_alarms):,}."
        )


def _sample(cases: Cases, patience: Patience | None, amendments: Amendments) -> tuple[EventLog, Ints]:
    """Cases at even distances, so that learning takes bounded time and memory."""
    wanted = min(len(cases), _MOST_CASES, cases_holding(cases, _MOST_EVENTS))
    draw = partial(_excerpt, wanted, max(len(cases), 1), patience, amendments)
    parts = cases.map(draw, cases.split(Span(0, len(cases))))
    traces = Ragged.stacked([part.traces for part in parts])
    ids = pa.concat_arrays([part.case_ids for part in parts])
    return EventLog(cases.activities, *traces.factorize(), ids), np.concatenate([part.used for part in parts])


def _excerpt(
    wanted: int, n_cases: int, patience: Patience | None, amendments: Amendments, log: EventLog
) -> _Excerpt:
    ids = log.case_ids.cast(pa.string())
    usable = np.flatnonzero(~has_id_in(log, amendments.confirmed_bad) & ~unfinished(log, patience))
    is_kept = np.array([name not in amendments.accepted for name in log.activities], np.bool_)
    variants = log.variants.keep(is_kept[log.variants.values])
    drawn = usable[(usable + log.first_position) * wanted % n_cases < wanted]
    used = np.flatnonzero(np.bincount(variants.take(np.unique(log.case_variants[usable])).values))
    return _Excerpt(variants.take(log.case_variants[drawn]), ids.take(to_arrow(drawn)), used)

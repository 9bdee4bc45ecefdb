"""Which regimes bring back an earlier one."""

from functools import partial

import numpy as np

from drift_tasks.detection.blocks import columns_of
from drift_tasks.detection.evidence import FALSE_ALARMS, Floor, Sample, log_ratios
from drift_tasks.log.arrays import Ints
from drift_tasks.log.eventlog import Cases, EventLog, Span
from drift_tasks.measures.relations import relations_of

_MOST_CASES = 50_000
_MOST_RELATIONS = 8192
_MINOR = 0.05
"""A difference with at most this share of the evidence for the drift into a regime is put down to batches."""


def repeated_regimes(cases: Cases, regimes: list[Span], pending_since: int | None) -> list[int | None]:
    """For each regime, the first earlier one that it cannot be told from."""
    repeats: list[int | None] = [None] * len(regimes)
    filled = [index for index, regime in enumerate(regimes) if regime.size > 0]
    if len(filled) < 3:
        return repeats
    counted = cases.map(partial(_count, pending_since=pending_since), [_core(regimes[i]) for i in filled])
    keys = np.unique(np.concatenate([keys for keys, _, _ in counted]))
    samples = [_sample(keys, *counts) for counts in counted]
    bar = np.log(max(len(keys), 1) / FALSE_ALARMS)
    for later in range(2, len(samples)):
        *earlier, drift = (
            log_ratios(s, samples[later], Floor.of(None)).max(initial=0) for s in samples[:later]
        )
        limit = min(max(bar, _MINOR * drift), drift / 2)
        alike = (
            filled[i] for i, evidence in enumerate(earlier) if evidence < limit and samples[i].cases.any()
        )
        repeats[filled[later]] = next(alike, None)
    return repeats


def _core(regime: Span) -> Span:
    """A regime's middle, clear of the cases that were in flight at its drifts."""
    margin = max(regime.size // 10, (regime.size - _MOST_CASES) // 2)
    return Span(regime.start + margin, regime.end - margin)


def _count(log: EventLog, pending_since: int | None) -> tuple[Ints, Ints, int]:
    finished = log.case_variants[~log.pending(pending_since)]
    relations = relations_of(log)
    counts = relations.count(np.bincount(finished, minlength=len(log.variants)))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_RELATIONS]
    return relations.keys[commonest], counts[commonest], len(finished)


def _sample(all_keys: Ints, keys: Ints, counts: Ints, n_cases: int) -> Sample:
    """A relation past the limit is credited with the most cases that it can have had."""
    hits = np.full((1, len(all_keys)), counts[-1] if len(keys) == _MOST_RELATIONS else 0, float)
    hits[0, columns_of(keys, all_keys)] = counts
    return Sample(hits, np.array([n_cases], float))

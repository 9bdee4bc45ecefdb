"""The search in calendar time without its shortcuts."""

import numpy as np
from scipy.stats import entropy

from drift_tasks import tuning
from drift_tasks.statistics import swings


def has_rhythm(hits, trials, strata):
    """An analysis of variance of the periods' shares, each weighed by its trials."""
    hits, trials, strata = (values[trials > 0] for values in (hits, trials, strata))
    usual = (np.bincount(strata, hits) / np.maximum(np.bincount(strata, trials), 1))[strata]
    between, within = trials @ (usual - hits.sum() / trials.sum()) ** 2, trials @ (hits / trials - usual) ** 2
    n_strata = len(set(strata))
    return between > tuning.RHYTHM_F * within / max(len(hits) - n_strata, 1) * (n_strata - 1) + 1e-9


def candidates(hits, trials, first, last, lengths, least):
    kept, latest = [], {}
    for split in range(first + 2, last - least.periods + 1):
        tried = None
        for pair, (before, after) in enumerate(lengths):
            start, end = max(split - before, first), min(split + after, last)
            if (start, end) == tried or split % ((end - split) // 8 + 1) or end - split < least.periods:
                continue
            tried = start, end
            if not (trials[split] and trials[split + least.periods - 1 : end].any()):
                continue
            sums = [
                v[side].sum() for side in (slice(start, split), slice(split, end)) for v in (hits, trials)
            ]
            found = {"window": (start, split, end), "evidence": _plain_evidence(*sums, least)}
            rival = latest.get(pair)
            if rival and 2 * (split - rival["window"][1]) <= after:
                rival.update(found if found["evidence"] > rival["evidence"] else {})
            elif found["evidence"] > least.evidence:
                kept.append(found)
                latest[pair] = found
    return [found["window"] for found in kept]


def _plain_evidence(k, m, j, n, least):
    p, q, both = k / max(m, 1), j / n, (k + j) / (m + n)
    is_shown = min(max(k, j), max(m - k, n - j), j if q > p else n - j) >= least.showing
    is_large = abs(q - p) >= least.share and max(p, q) >= least.ratio * min(p, q)
    if not (m and is_shown and is_large) or (least.only_rises and q <= p):
        return 0
    return m * entropy([p, 1 - p], [both, 1 - both]) + n * entropy([q, 1 - q], [both, 1 - both])


def evidence(series, measure, window):
    """With every witness heard."""
    source, periods, tally, caution = series.source, series.periods, series.tally, series._swings[1]

    def swing(of, measure, window):
        return swings._swing(of.hits[measure], of.trials[measure], periods.strata, 7, 56, window, caution)

    def dispersion(correlation, persistence):
        return swings._dispersion(tally.trials[measure], window, correlation, persistence)

    before, _, plain = series._plain(np.array([measure]), np.array([window]), source.floor)[:, 0]
    if swings._precedent(tally, measure, periods.strata, window) >= tuning.PRECEDENT:
        return 0
    kin = np.mean([swing(tally, other, window) for other in source.kin[measure]], axis=0)
    correlation, persistence, n_pairs, z = np.max(
        [swing(tally, measure, window), kin, swing(source.whole, measure, window)], axis=0
    )
    witnesses = [swing(tally, other, (window[1],) * 3) for other in source.witnesses]
    telling = np.sort([witness[:2] for witness in witnesses if witness.n_pairs >= 8] or [(0, 0)], axis=0)
    usual, trust = telling[len(telling) // 2], n_pairs / (n_pairs + tuning.PRIOR_PERIODS)
    correlation = max(correlation, trust * correlation + (1 - trust) * usual[0])
    persistence, clarity = max(persistence, (1 - trust) * usual[1]), z**2 / (z**2 + 25)

    demand = source.kind.demand
    persistence = min(persistence, clarity * persistence + (1 - clarity) * demand.memory)
    jammed, spells = min(correlation / tuning.JAMMED, 1) * (demand.memory > 0), demand.spells**2 * before
    memory = (demand.memory + jammed * (tuning.MOST_PERSISTENCE - demand.memory)) * (
        z > tuning.SWING_Z or spells > 0
    )
    feared = max(dispersion(max(correlation, spells), max(persistence, memory)), source.least_dispersion)
    measured = dispersion(correlation, persistence)
    freedom = (n_pairs + tuning.PRIOR_PERIODS) * (1 - persistence**2) / (1 + persistence**2)
    freedom /= max(1 - 1 / measured, 1e-3) ** 2
    flattened = freedom / 2 * np.log1p(2 * plain / measured / freedom)
    return max(min(flattened, plain / feared) - demand.tails * np.log(feared), 0)
